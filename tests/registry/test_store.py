import json
import shutil
import subprocess
import sys
import zipfile

import pytest
from safetensors.numpy import load_file, save_file

import particlelab
from particlelab import InputError, load_model, save_model
from tests.support.project_copy import ROOT

RELEASED_MODELS = ROOT / "tests" / "fixtures" / "release-0.3.0" / "models"


def test_load_model_reports_damaged_newer_and_missing_models(cnn, tmp_path):
    directory = shutil.copytree(cnn, tmp_path / "model")
    (directory / "weights.safetensors").write_bytes(b"truncated")
    with pytest.raises(InputError, match="is damaged"):
        load_model(directory)
    (directory / "card.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade particlelab"):
        load_model(directory)
    with pytest.raises(InputError, match="isn't a model"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("key", "value"),
    [("children", 10**6), ("children", 0), ("split_features", 99), ("roots", -1), ("classes", 9)],
)
def test_load_model_rejects_invalid_tree_indices(shapes, tmp_path, key, value):
    particlelab.train(shapes, "tree", tmp_path)
    arrays = load_file(tmp_path / "weights.safetensors")
    arrays[key] = arrays[key].copy()
    arrays[key][0] = value
    save_file(arrays, tmp_path / "weights.safetensors")
    with pytest.raises(InputError, match="is damaged"):
        load_model(tmp_path)


def test_load_model_rejects_missing_svm_array(svm, tmp_path):
    path = shutil.copytree(svm, tmp_path / "model") / "weights.safetensors"
    save_file({k: v for k, v in load_file(path).items() if k != "intercepts"}, path)
    with pytest.raises(InputError, match="is damaged: 'intercepts' is missing"):
        load_model(path.parent)


def test_load_model_rejects_format_1_archive_that_names_a_function(tmp_path):
    directory = shutil.copytree(RELEASED_MODELS / "tree", tmp_path / "model")
    function = {"module_path": "shutil", "function": "which"}
    with zipfile.ZipFile(directory / "estimator.skops", "w") as archive:
        archive.writestr(
            "schema.json", json.dumps({"__loader__": "FunctionNode", "content": function})
        )
    with pytest.raises(InputError, match="is damaged"):
        load_model(directory)


@pytest.mark.parametrize("file_name", ["tree/estimator.skops", "compact/scout.onnx"])
def test_load_model_reports_truncated_format_1_file(tmp_path, file_name):
    path = shutil.copytree(RELEASED_MODELS, tmp_path / "models") / file_name
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(InputError, match="is damaged"):
        load_model(path.parent)


def test_tree_and_svm_load_without_scikit_learn(svm):
    code = (
        "import sys, particlelab; [*map(particlelab.load_model, sys.argv[1:])]; print(*sys.modules)"
    )
    directories = [svm, RELEASED_MODELS / "tree", RELEASED_MODELS / "svm"]
    modules = subprocess.check_output([sys.executable, "-c", code, *directories], text=True)
    assert "sklearn" not in modules.split()


def test_save_model_replaces_another_model_but_no_other_file(compact, svm, tmp_path):
    directory = shutil.copytree(compact, tmp_path / "model")
    save_model(load_model(svm), directory)
    assert not any(directory.glob("*.onnx"))
    (directory / "mine.onnx").write_text("user's file")
    with pytest.raises(InputError, match=r"mine\.onnx"):
        save_model(load_model(compact), directory)
    assert load_model(directory).card.model == "svm"
