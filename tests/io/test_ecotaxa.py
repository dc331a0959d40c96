import re

import pytest

from particlelab import InputError, read_particles
from tests.support.ecotaxa_archives import TABLE, write_ecotaxa_archive
from tests.support.files import write_files


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig"])
@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        re.sub(r"\[t].*\n", "", TABLE),
        "Tow 3\n" + TABLE.replace("\t", ";").replace("1.5", "1,5"),
    ],
    ids=["exported", "without types", "from a spreadsheet"],
)
def test_read_particles_returns_one_row_per_object_with_validated_labels(tmp_path, encoding, text):
    particles = read_particles(write_ecotaxa_archive(tmp_path / "in.zip", text, encoding))
    columns = ["id", "label", "img_file_name", "object_time"]
    assert particles.table[columns].fillna("").to_numpy().tolist() == [
        ["one", "Hétéro<disc", "im/1.jpg", "042000"],
        ["=two", "", "im/2.png", "042000"],
        ["three", "", "im/3.png", "042000"],
    ]
    assert particles.table["object_depth_min"].tolist()[:2] == [1.5, 2]
    assert particles.rejects.to_numpy().tolist() == [["four", "its image 'im/gone.png' is missing"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE, "No images were found"),
        (TABLE.replace("dubious", "checked"), "line 6 has an object_annotation_status that"),
        (TABLE.replace("Hétéro<disc", "bar", 1), "'one' is validated under two categories"),
    ],
    ids=["missing images", "unknown status", "conflicting categories"],
)
def test_read_particles_explains_invalid_ecotaxa_table(tmp_path, text, message):
    write_files(tmp_path, {"export.tsv": text.encode("latin-1")})
    with pytest.raises(InputError, match=message):
        read_particles(tmp_path / "export.tsv")
