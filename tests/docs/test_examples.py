"""Every shell and Python block in the manual runs unmodified, on small simulated data."""

import hashlib
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import particlelab
from particlelab.cli import app
from particlelab.io.downloads import DatasetFile, Download
from particlelab.pipeline.params import Params
from particlelab.registry import presets
from particlelab.simulate.holograms import Cloud, simulate_hologram
from particlelab.simulate.tows import Site, Tow
from tests.support.files import write_files, write_zip
from tests.support.images import OPTICS, draw_shape, encode_image, write_shapes
from tests.support.project_copy import ROOT, ProjectCopy

CLASSES = {"bar": "column", "disc": "droplet", "ring": "plate"}
DASK_PORT = "8786"


def list_code_blocks(language):
    blocks = []
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        for match in re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            line = text.count("\n", 0, match.start()) + 1
            blocks.append(pytest.param(match[1], id=f"{page.name}:{line}"))
    return blocks


def fill_labels(path):
    """Label every row, as a user does between two commands."""
    pd.read_csv(path, dtype=str).assign(
        label=lambda table: np.resize(list(CLASSES.values()), len(table))
    ).to_csv(path, index=False)


def write_flight(directory, seed):
    write_shapes(directory, 8, seed)
    for shape, name in CLASSES.items():
        (directory / shape).rename(directory / name)
    return sorted(path.relative_to(directory).as_posix() for path in directory.glob("*/*"))


@pytest.fixture(scope="module", name="inputs")
def write_example_inputs(tmp_path_factory, cloud):
    """Write the files that the manual's examples refer to."""
    directory, rng = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    names = ("flight-1", "flight-2", "flight-3", "labelled", "campaign", "images")
    for seed, name in enumerate(names):
        ids = write_flight(directory / name, seed)
    shutil.make_archive(directory / "flight-2", "zip", directory / "flight-2")
    labels = pd.DataFrame({"id": ids, "label": [name.split("/")[0] for name in ids]})
    for name in ("some-labels.csv", "labels.csv", "chosen.csv"):
        labels.to_csv(directory / name, index=False)
    columns = {
        "file": "flight-1/" + labels["id"],
        "label": labels["label"],
        "tow": labels.index % 4,
    }
    pd.DataFrame(columns).to_excel(directory / "labels.xlsx", index=False)
    ecotaxa = "object_id\timg_file_name\n[t]\t[t]\none\t1.png\n"
    write_zip(
        directory / "export.zip",
        {"ecotaxa_a.tsv": ecotaxa, "1.png": encode_image(draw_shape("bar", rng))},
    )
    hologram, _ = simulate_hologram(Cloud(**OPTICS), rng)
    frame = Tow(Site(seed=0, frames_per_tow=(1,)), 0).render_frame(0)
    raw = {
        "holograms/1.tif": encode_image(hologram, "TIFF"),
        "tow-1/1.tif": encode_image(frame, "TIFF"),
    }
    write_files(
        directory, raw | {"volumes.csv": "volume_m3\n1\n", "downloads/public.zip": "content"}
    )

    particlelab.save_particles(
        particlelab.read_particles(directory / "flight-1"), directory / "found"
    )
    particlelab.train(cloud, "tree", directory / "hologram-model")
    model = particlelab.train(directory / "flight-1", out=directory / "model", size="quick")
    particlelab.save_model(model, directory / "tuned")
    particlelab.classify(model, directory / "flight-3", directory / "predictions.csv", pixel_um=2)
    particlelab.audit(directory / "predictions.csv", 20, directory / "audit.csv")
    fill_labels(directory / "audit.csv")
    optics = {"pixel_um": 59.5, "depth_of_field_cm": 50}
    particlelab.classify(model, directory / "tow-1", directory / "tow-1.parquet", segment=optics)
    volumes = directory / "tow-1.volumes.csv"
    pd.read_csv(volumes).assign(depth=10).to_csv(volumes, index=False)
    return directory


@pytest.fixture(name="workspace")
def enter_workspace(inputs, tmp_path, monkeypatch):
    """Work in a copy of the inputs, with audits labelled at once and training shortened."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    audit, download, resolve_preset = (
        particlelab.audit,
        particlelab.download,
        presets.resolve_preset,
    )

    def draw_and_fill_audit(predictions, n, output_path, **options):
        Path(output_path).unlink(missing_ok=True)
        table = audit(predictions, n, output_path, **options)
        fill_labels(output_path)
        return table

    dataset = DatasetFile("public.zip", hashlib.sha256(b"content").hexdigest())
    downloads = [Download("public.zip", "", (dataset,))]
    monkeypatch.setattr(particlelab, "audit", draw_and_fill_audit)
    monkeypatch.setattr(particlelab, "download", partial(download, downloads=downloads))
    monkeypatch.setattr(presets, "resolve_preset", lambda _, *rest: resolve_preset("quick", *rest))
    yield
    plt.close("all")


def run_command_line(arguments, stack):
    if arguments[0] == "particlelab":
        output_path = (
            Path(arguments[arguments.index("--out") + 1]) if "--out" in arguments else None
        )
        if output_path:
            shutil.rmtree(output_path, ignore_errors=True)
            output_path.unlink(missing_ok=True)
        app(arguments[1:], standalone_mode=False)
        assert output_path is None or output_path.exists()
    elif arguments[0] == "make":  # A dry run, as `make test` would recurse.
        subprocess.run([*arguments, "--dry-run"], cwd=ROOT, check=True)
    else:
        assert arguments[-1] == "&", f"Nothing runs {arguments[0]}."
        process = stack.enter_context(subprocess.Popen(arguments[:-1]))
        stack.callback(process.terminate)


@pytest.mark.parametrize("block", list_code_blocks("sh"))
def test_shell_block_runs(block, workspace, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        block = block.replace(DASK_PORT, str(server.getsockname()[1]))
    block = block.replace("\\\n", "").replace("/path/or/url", str(tmp_path / "remote"))
    lines = [
        arguments for line in block.splitlines() if (arguments := shlex.split(line, comments=True))
    ]
    if lines[0][0] == "dvc":
        project = ProjectCopy(tmp_path / "project", ["tows"])
        shutil.copytree("flight-1", project.directory / "data" / "flight-1")
        overrides = {
            "collections": {"mine": {"models": ["tree"]}},
            "datasets": {"flight-1": {"collection": "mine", "path": "data/flight-1"}},
        }
        project.edit_yaml("params.yaml", lambda params: params.update(overrides))
        project.run_dvc("repro")
        for arguments in lines:
            project.run_dvc(*arguments[1:])
        assert any((tmp_path / "remote").rglob("*"))
        return
    with ExitStack() as stack:
        for arguments in lines:
            run_command_line(arguments, stack)


@pytest.mark.parametrize("block", list_code_blocks("python"))
def test_python_block_runs(block, workspace):
    exec(compile(block, "the manual", "exec"), {"particlelab": particlelab})


@pytest.mark.parametrize("block", list_code_blocks("yaml"))
def test_yaml_block_is_valid_in_params(block):
    load = YAML(typ="safe").load
    assert Params.parse_values(load(ROOT / "params.yaml") | load(block), "the manual").datasets


def test_every_command_has_an_example():
    commands = " ".join(block.values[0] for block in list_code_blocks("sh"))
    names = [command.name for command in app.registered_commands]
    assert [name for name in names if f"particlelab {name} " not in commands] == []
