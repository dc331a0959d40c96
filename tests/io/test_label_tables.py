import io

import numpy as np
import pandas as pd
import pytest

from particlelab import InputError, classify, read_particles
from particlelab.io import tables
from tests.support.files import write_files, write_zip
from tests.support.images import draw_shape, encode_image

RNG = np.random.default_rng(0)
IMAGES = {f"images/{name}.png": encode_image(draw_shape("disc", RNG)) for name in ("a", "b é", "c")}
CSV_TEXT = """\
file,label,depth,tow
images/a.png,NA,1.5,007
images/b é.png,Ice,2,007
images/c.png,Ice,3,8
"""
TABLE = pd.read_csv(io.StringIO(CSV_TEXT), dtype={"tow": str}, na_filter=False)


def encode_workbook(table, title_row_count):
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        pd.DataFrame({"Notes": ["calm sea"]}).to_excel(writer, sheet_name="notes")
        table.to_excel(writer, sheet_name="labels", index=False, startrow=title_row_count)
    return file.getvalue()


VARIANTS = {
    "standard.csv": CSV_TEXT,
    "tabs.tsv": CSV_TEXT.replace(",", "\t"),
    "semicolons.csv": "Cruise 3\n\n" + CSV_TEXT.replace(",", ";").replace("1.5", "1,5") + ";;;\n",
    "windows.csv": "\ufeff" + CSV_TEXT.replace("/", "\\").replace("\n", "\r\n"),
    "absolute paths.csv": CSV_TEXT.replace("images/", "D:\\cruise\\images\\"),
    "stems.csv": CSV_TEXT.replace("images/", "").replace(".png", ""),
    "aliases.csv": CSV_TEXT.replace("file,label", "FileName,Class").replace("Ice,3", "ice ,3"),
    "non-standard name.csv": CSV_TEXT.replace("file,", "roi,"),
    "sheet.xlsx": encode_workbook(TABLE, title_row_count=2),
    "table.parquet": TABLE.to_parquet(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_read_particles_returns_same_rows_for_every_label_table_variant(tmp_path, name):
    table = read_particles(write_files(tmp_path, IMAGES | {name: VARIANTS[name]}) / name).table
    assert table[["id", "label", "depth", "tow"]].to_numpy().tolist() == [
        ["images/a.png", "NA", 1.5, "007"],
        ["images/b é.png", "Ice", 2, "007"],
        ["images/c.png", "Ice", 3, "8"],
    ]


@pytest.mark.parametrize("is_zip", [False, True])
def test_read_particles_finds_label_table_in_directory_or_zip(tmp_path, is_zip, svm):
    files = IMAGES | {"labels.csv": CSV_TEXT.replace("c.png", "gone.png")}
    members = {f"cruise/{name}": content for name, content in files.items()}
    source = write_zip(tmp_path / "a.zip", members) if is_zip else write_files(tmp_path, files)
    particles = read_particles(source)
    assert particles.table["label"].fillna("none").tolist() == ["NA", "Ice", "none"]
    assert particles.rejects.to_numpy().tolist() == [["images/gone.png", "no such file (line 4)"]]
    assert classify(svm, source)["depth"].tolist()[:2] == [1.5, 2]


def test_read_particles_ignores_predictions_in_source_directory(tmp_path, svm):
    classify(svm, write_files(tmp_path, IMAGES), tmp_path / "out.csv")
    assert read_particles(tmp_path).classes == ["images"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV_TEXT.replace("images/", "elsewhere/"), "No images were found"),
        (CSV_TEXT + "images/c.png,Snow,3,8\n", "line 5 assigns 'images/c.png' a second"),
        (CSV_TEXT.replace("label,depth", "class,taxon"), "Select one with label_column"),
    ],
    ids=["missing images", "conflicting labels", "two label columns"],
)
def test_read_particles_explains_invalid_label_table(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_particles(write_files(tmp_path, IMAGES | {"t.csv": text}) / "t.csv")


def test_read_particles_reports_unreadable_label_table_in_directory(tmp_path):
    with pytest.raises(InputError, match="isn't UTF-8"):
        read_particles(write_files(tmp_path, IMAGES | {"labels.csv": CSV_TEXT.encode("cp1252")}))


def test_read_particles_uses_requested_columns_and_rejects_ambiguous_file_name(tmp_path):
    files = IMAGES | {"more/a.png": IMAGES["images/a.png"], "t.csv": "roi,kind\na,x\nc,y\n"}
    particles = read_particles(write_files(tmp_path, files), file_column="ROI", label_column="kind")
    assert particles.classes == ["y"]
    assert "matches several files" in particles.rejects["reason"][0]


@pytest.mark.parametrize("name", ["standard.csv", "sheet.xlsx", "table.parquet"])
def test_read_particles_rejects_oversized_label_table(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tables, "MAX_TEXT_TABLE_BYTES", 50)
    monkeypatch.setattr(tables, "MAX_PARQUET_CELLS", 5)
    with pytest.raises(InputError, match="over the limit"):
        read_particles(write_files(tmp_path, IMAGES | {name: VARIANTS[name]}) / name)
