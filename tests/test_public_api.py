"""The top-level package: its exports, their documentation, and its import side effects."""

import doctest
import inspect
import os
import subprocess
import sys
from importlib.metadata import version

import matplotlib.pyplot as plt
import pytest

import particlelab

FUNCTION_NAMES = [n for n in particlelab.__all__ if inspect.isfunction(getattr(particlelab, n))]


@pytest.mark.parametrize("name", particlelab.__all__)
def test_docstring_example_runs_in_empty_directory(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(getattr(particlelab, name), name, globs={}):
        runner.run(example)
    plt.close("all")
    assert runner.failures == 0
    assert runner.tries > runner.skips


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_function_declares_and_documents_each_parameter(name):
    function = getattr(particlelab, name)
    parameters = inspect.signature(function).parameters
    assert [p for p in parameters.values() if p.kind == p.VAR_KEYWORD] == []
    lines = inspect.getdoc(function).splitlines()
    documented = {n for line in lines if " : " in line for n in line.split(" : ")[0].split(", ")}
    assert set(parameters) - documented == set()


def test_version_matches_installed_metadata():
    assert particlelab.__version__ == version("particlelab")


def test_type_checker_sees_lazy_exports(tmp_path):
    path = tmp_path / "example.py"
    path.write_text("import particlelab\nreveal_type(particlelab.load_model('m').score)")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "ParticleSet" in result.stdout
    assert "float" in result.stdout


def test_import_disables_onnx_runtime_telemetry_before_loading_it():
    code = "import os, sys, particlelab; print(os.environ['ORT_DISABLE_TELEMETRY'], *sys.modules)"
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    value, *modules = output.split()
    assert value == "1"
    assert "onnxruntime" not in modules
