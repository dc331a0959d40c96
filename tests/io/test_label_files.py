import pytest

from particlelab import InputError
from particlelab.io.label_files import read_label_file


def test_read_label_file_normalises_labels_and_omits_unsure_rows(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("ID;Label\na\\1.png;Ice\n2;ice \n3;Ice\n4;Unsure\n5;\n007;None\n")
    expected_labels = {"a/1.png": "Ice", "2": "Ice", "3": "Ice", "007": "None"}
    assert read_label_file(path).to_dict() == expected_labels


def test_read_label_file_rejects_conflicting_labels(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("id,label\n1,a\n1,b\n")
    with pytest.raises(InputError, match="line 3 assigns its id a second"):
        read_label_file(path)
