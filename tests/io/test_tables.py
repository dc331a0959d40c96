import csv

import pandas as pd
import pytest

from particlelab import InputError
from particlelab.io.tables import read_table, write_table


def test_write_table_escapes_formulas_and_read_table_restores_them(tmp_path):
    table = pd.DataFrame({"id": ["=1+1", "@x", "-5", "text"], "=name": [-1.5, 2, 3, 4]})
    write_table(table, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "'=name"]
    assert rows[:3] == [["'=1+1", "-1.5"], ["'@x", "2"], ["-5", "3"]]
    assert read_table(tmp_path / "out.csv")["id"].tolist() == table["id"].tolist()


def test_write_table_preserves_existing_file_on_failure(tmp_path):
    def iter_failing_chunks():
        yield pd.DataFrame({"a": [1]})
        raise InputError("stop")

    path = tmp_path / "table.csv"
    path.write_text("previous content")
    with pytest.raises(InputError):
        write_table(iter_failing_chunks(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["previous content"]
