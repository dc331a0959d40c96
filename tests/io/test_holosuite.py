import matio
import numpy as np
import pandas as pd
import pytest
import scipy.io
from matio.utils.matclass import MatlabOpaque

from particlelab import InputError, read_particles
from particlelab.io import listing
from tests.support.complex_fields import FIELDS, RADIUS_PX

LABELS = ["Particle_round", "Ice_Plate  ", "Unsure"]


def create_cell_array(values):
    cells = np.empty((len(values), 1), object)
    for index, value in enumerate(values):
        cells[index, 0] = np.array([value]) if isinstance(value, str) else value
    return cells


def create_set_fields(label_fields):
    masked = np.where(RADIUS_PX < 8, FIELDS, np.nan)
    return {
        "prtclIm": create_cell_array([masked[0], masked[1, 1:], masked[2]]),
        "metricnames": create_cell_array(["zpos", "majsiz"]),
        "metricmat": np.array([[0.02, 18e-6], [0.03, 24e-6], [0.04, 36e-6]]),
        "prtclID": create_cell_array(["h1-1", "h1-2", "h2-1"]),
        **label_fields,
    }


@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.parametrize("is_object", [False, True])
@pytest.mark.parametrize(
    "label_fields",
    [
        {"class": pd.Categorical(LABELS)},
        {"cpType": create_cell_array(LABELS)},
        {"label": np.array(LABELS)},
    ],
    ids=["categorical", "cells", "characters"],
)
def test_read_particles_reads_holosuite_set(tmp_path, version, is_object, label_fields):
    fields = create_set_fields(label_fields)
    variable = MatlabOpaque(fields, "classificationData") if is_object else fields
    matio.save_to_mat(tmp_path / "a_cD.mat", {"temp1": variable}, version=version)
    particles = read_particles(tmp_path / "a_cD.mat")
    assert particles.table[["id", "label", "zpos"]].fillna("").to_numpy().tolist() == [
        ["h1-1", "droplet", 0.02],
        ["h1-2", "ice", 0.03],
        ["h2-1", "", 0.04],
    ]
    assert particles.table["size_um"].tolist() == pytest.approx([18, 24, 36])
    assert particles.info.features == ("majsiz",)
    assert particles.images[1] == pytest.approx(FIELDS[1, 1:], abs=1e-6)
    assert len(read_particles(tmp_path / "a_cD.mat", classes={"plate": ["ice_plate"]})) == 1


def test_read_particles_explains_invalid_mat_file(tmp_path, monkeypatch):
    path = tmp_path / "a.mat"
    for variables, message in (
        ({"tree": 1}, "Its variables are: tree"),
        ({"temp1": create_set_fields({"class": create_cell_array(["Ice"])})}, "3 images, 1 labels"),
    ):
        scipy.io.savemat(path, variables, do_compression=True)
        with pytest.raises(InputError, match=message):
            read_particles(path)
    monkeypatch.setattr(listing, "MAX_IN_MEMORY_BYTES", path.stat().st_size * 2)
    with pytest.raises(InputError, match="unpacks to over the limit"):
        read_particles(path)
    path.write_text("text")
    with pytest.raises(InputError, match="can't be read as a MAT file"):
        read_particles(path)
