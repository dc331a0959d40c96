import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.main import get_command

from particlelab import load_model, read_particles
from particlelab.cli import app
from particlelab.simulate.holograms import Cloud, simulate_hologram
from particlelab.simulate.tows import Site, Tow
from tests.support.commands import run_cli
from tests.support.images import OPTICS
from tests.support.models import compute_accuracy

READ_FLAGS = "--polarity --file-column --label-column"
RELEASED_FLAGS = {
    "download": "--out --mirror",
    "reconstruct": "--out --wavelength-nm --pixel-um --z-min-mm --z-max-mm --step-um --threshold "
    "--min-size-um --set",
    "segment": "--out --pixel-um --depth-of-field-cm --threshold --min-area-px --join-frames "
    "--no-join-frames --set",
    "train": f"--out --model --size --seed --labels --keep-together --set {READ_FLAGS}",
    "fine-tune": f"--out --labels --keep-classes --replace-classes --seed {READ_FLAGS}",
    "select": f"--out -n --predictions --seed {READ_FLAGS}",
    "inspect": f"--sheet --pixel-um {READ_FLAGS}",
    "classify": f"--out --pixel-um --frames --holograms --set --scheduler {READ_FLAGS}",
    "audit": "--out -n --seed",
    "count": "--audit --out --by --size-bins --volumes --content --mass-law --plot --precision",
}
OPTICS_FLAGS = " ".join(f"--{name.replace('_', '-')}={value}" for name, value in OPTICS.items())


@pytest.mark.parametrize("command_name", RELEASED_FLAGS)
def test_command_keeps_released_flags(command_name):
    parameters = get_command(app).commands[command_name].params
    flags = {flag for p in parameters for flag in (*p.opts, *p.secondary_opts)}
    assert set(RELEASED_FLAGS[command_name].split()) - flags == set()


def test_help_imports_neither_pandas_nor_torch():
    command = [sys.executable, "-X", "importtime", "-m", "particlelab.cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in modules
    assert modules & {"pandas", "torch"} == set()


def test_train_fine_tune_and_classify_run_in_any_directory(shapes, new_shapes, tmp_path):
    overrides = ["--set", "learning_rate=2e-3", "--set", "batch_size=16"]
    for arguments in (
        ["train", shapes, "--model", "cloud-cnn", "--size", "quick", *overrides, "--out", "first"],
        ["fine-tune", "first", new_shapes, "--out", "tuned"],
        ["classify", "tuned", new_shapes, "--out", "predictions.csv"],
    ):
        result = run_cli(*arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert load_model(tmp_path / "first").hyperparameters.learning_rate == 0.002
    assert compute_accuracy(pd.read_csv(tmp_path / "predictions.csv")) >= 0.9
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "predictions.csv", "tuned"]


def test_reconstruct_saves_detected_particles(tmp_path):
    hologram, ground_truth = simulate_hologram(Cloud(**OPTICS), np.random.default_rng(2))
    Image.fromarray(hologram).save(tmp_path / "h.bmp")
    result = run_cli("reconstruct", "h.bmp", "--out", "set", *OPTICS_FLAGS.split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert len(read_particles(tmp_path / "set")) == pytest.approx(len(ground_truth), rel=0.4)


def test_segment_saves_detected_objects(tmp_path):
    tow = Tow(Site(seed=3, frames_per_tow=[1]), 0)
    Image.fromarray(tow.render_frame(0)).save(tmp_path / "f.jpg")
    result = run_cli(
        "segment", "f.jpg", "--out", "set", "--min-area-px", 300, "--pixel-um", 59.5, cwd=tmp_path
    )
    assert "in 1 frame(s)" in result.stdout
    assert len(read_particles(tmp_path / "set")) == pytest.approx(len(tow.animals), abs=2)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("train missing --out model", "missing doesn't exist"),
        ("train empty --out model", "no usable images"),
        ("train broken --out model", "a.png: not a readable image"),
        ("train empty --model cloud_cnn --out model", "Did you mean 'cloud-cnn'"),
        ("train empty --size huge --out model", "Unknown size 'huge'"),
        ("train empty --set max_epoch=2 --out model", "Did you mean 'max_epochs'"),
        ("train empty --out broken", "other files"),
        ("classify empty broken --out a.csv", "isn't a model"),
        ("classify empty broken --out a.doc", "must end in .csv or .parquet"),
        ("segment broken --out set", "a.png: not a readable image"),
        ("segment broken --set min_area=5 --out set", "Did you mean 'min_area_px'"),
        ("segment broken --set out=other --out set", "Unknown parameter 'out'"),
        ("segment broken --set threshold --out set", "--set takes NAME=VALUE"),
        (f"reconstruct broken {OPTICS_FLAGS} --set step=5 --out set", "Did you mean 'step_um'"),
        ("download --mirror empty", "doesn't exist"),
    ],
)
def test_invalid_input_prints_error_and_changes_no_files(tmp_path, arguments, expected_message):
    for name in ("empty", "broken"):
        (tmp_path / name).mkdir()
    (tmp_path / "broken" / "a.png").write_text("text")
    result = run_cli(*arguments.split(), cwd=tmp_path)
    assert result.returncode == 1
    assert expected_message in result.stderr
    assert "Traceback" not in result.stderr
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.png", "broken", "empty"]
