import numpy as np
import pandas as pd
import pytest

from particlelab import InputError, read_particles
from particlelab.core.particles.feature_names import PAPER_FEATURES
from tests.support.files import write_files

CSV_TEXT = "label,area,depth\nIce,1.5,20\nIce,2.25,30\nNA,1e-9,40\n"
VARIANTS = {
    "standard": CSV_TEXT,
    "semicolons and decimal commas": CSV_TEXT.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'label,area,depth\nIce,"1,5",20\nIce,"2,25",30\nNA,1e-9,40\n',
    "tabs": CSV_TEXT.replace(",", "\t"),
    "Windows": "\ufeff" + CSV_TEXT.replace("\n", "\r\n"),
    "title and empty rows": "Flight 3, second leg\n\n" + CSV_TEXT.replace("20\n", "20\n,,\n\n"),
    "extra spaces and commas": "Label , area,depth,\nIce, 1.5 ,20,\nIce ,2.25,30,\nNA,1E-9,40,\n",
    "capitals and a comment row": CSV_TEXT.replace("area,depth", "Area,DEPTH") + "checked,,\n",
    "pandas index": ",label,area,depth\n0,Ice,1.5,20\n1,Ice,2.25,30\n2,NA,1e-9,40\n",
}


def write_csv(directory, content):
    return write_files(directory, {"table.csv": content}) / "table.csv"


@pytest.mark.parametrize("name", VARIANTS)
def test_read_particles_returns_same_rows_for_every_feature_table_variant(tmp_path, name):
    particles = read_particles(write_csv(tmp_path, VARIANTS[name]))
    assert list(particles.labels) == ["Ice", "Ice", "NA"]
    assert particles.info.features == ("area", "depth")
    assert particles.table["area"].tolist() == [1.5, 2.25, 1e-9]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('label,area\na,"1,234"\nb,"2,345"\n', "line 2: '1,234' in column 'area'"),
        ("label,area\na,1\nb,2\nc,3 mm\n", "line 4: '3 mm'"),
        ("label,area\na,1,5\n", "line 2: 3 values for 2 columns"),
        ("label,area,area\na,1,2\n", "two columns named 'area'"),
        ("label,area\na,1\nTotal,1\n", "line 3 is a totals row"),
        ("label,area\n", "no rows"),
        ("", "no rows"),
        ("label,note\na,b\n", "no numeric columns"),
        ("label,area\né,1\n".encode("utf-16"), "isn't UTF-8"),
    ],
)
def test_read_particles_explains_invalid_feature_table(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_particles(write_csv(tmp_path, content))


def test_read_particles_selects_paper_features_from_wider_table(tmp_path):
    columns = [*PAPER_FEATURES, "time"]
    table = pd.DataFrame(np.ones((2, len(columns))), columns=columns).assign(label="a")
    info = read_particles(write_csv(tmp_path, table.to_csv(index=False))).info
    assert (len(info.features), info.features_by) == (32, "source")


def test_read_particles_selects_requested_features(tmp_path):
    particles = read_particles(write_csv(tmp_path, CSV_TEXT), features=["depth"])
    assert particles.info.features == ("depth",)
