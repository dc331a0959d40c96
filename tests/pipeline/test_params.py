"""Validation of params.yaml."""

import pytest

from particlelab import InputError
from particlelab.pipeline.params import load_params
from tests.support.project_copy import ROOT


def write_edited_params(tmp_path, old, new):
    text = (ROOT / "params.yaml").read_text()
    assert old in text
    (tmp_path / "params.yaml").write_text(text.replace(old, new, 1))
    return tmp_path / "params.yaml"


def test_load_params_parses_exponent_without_decimal_point(tmp_path):
    params = load_params(
        write_edited_params(tmp_path, " learning_rate: null", " learning_rate: 1e-4")
    )
    assert params.models["cloud-cnn"]["learning_rate"] == 1e-4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_epochs: null", "max_epoch: 3", "Unknown parameter 'max_epoch'"),
        ("  width: null", "  width: -1", "width: Input should be greater than 0"),
        ("tsne_points:", "tnse_points:", "Did you mean 'tsne_points'"),
        ("test_only:", "testonly:", "datasets.sea-far: Unknown parameter"),
        ("collection: plankton", "collection: plancton", "Did you mean 'plankton'"),
        ("focus: cloud-a", "focus: sea-far", "Unknown focus"),
        ("size: quick", "size: huge", "size: Input should be"),
        ("  cloud-b:", "  cloud b; ls:", "may contain only letters"),
        ("  cloud-b:", "  cloud-a:", "duplicate key"),
    ],
)
def test_load_params_names_invalid_parameter(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load_params(write_edited_params(tmp_path, old, new))


def test_public_params_set_plankton_split_and_classes():
    plankton = (
        load_params(ROOT / "public" / "params.yaml").collections["plankton-groups"].apply_defaults()
    )
    assert (plankton.split.test, len(plankton.classes)) == (0.2, 9)
