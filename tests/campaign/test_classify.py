import os
import shutil
import signal
import subprocess
import time
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from PIL import Image

import particlelab
from particlelab import InputError, classify
from particlelab.campaign.run_statistics import RunStatistics
from particlelab.io import particle_files
from particlelab.simulate.holograms import Cloud, simulate_hologram
from tests.support.commands import build_command, run_cli
from tests.support.images import OPTICS, draw_shape, write_shapes


def test_classify_writes_documented_columns(cnn, shapes, tmp_path):
    classify(cnn, shapes, tmp_path / "out.csv", pixel_um=2)
    table = pd.read_csv(tmp_path / "out.csv")
    probability_columns = ["p_bar", "p_disc", "p_ring"]
    assert list(table) == [
        "id",
        "label",
        "confidence",
        *probability_columns,
        "size_px",
        "size_um",
        "seen",
        "given_label",
        "area_px",
    ]
    assert table["id"][0] == "bar/0.png"
    assert table["seen"].all()
    assert table["confidence"].equals(table[probability_columns].max(axis=1))


def test_classify_returns_same_table_for_directory_zip_and_particle_set(cnn, new_shapes, tmp_path):
    expected = classify(cnn, new_shapes)
    assert not expected["seen"].any()
    particlelab.save_particles(particlelab.read_particles(new_shapes), tmp_path / "set")
    for source in (tmp_path / "set", shutil.make_archive(tmp_path / "images", "zip", new_shapes)):
        classify(cnn, source, tmp_path / "out.parquet")
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


@pytest.mark.parametrize("convert", [list, np.stack])
def test_train_select_and_classify_accept_arrays(tmp_path, convert):
    rng, labels = np.random.default_rng(0), ["bar", "disc"] * 10
    crops, new_crops = (convert([draw_shape(label, rng) for label in labels]) for _ in range(2))
    pd.DataFrame({"label": labels}).to_csv(tmp_path / "labels.csv", index_label="id")
    model = particlelab.train(crops, "tree", labels=tmp_path / "labels.csv")
    assert len(particlelab.select(model, new_crops, 4)) == 4
    predictions = classify(model, new_crops, pixel_um=2)
    assert predictions["label"].tolist() == labels
    assert predictions["size_um"].equals(2 * predictions["size_px"])
    with pytest.raises(InputError, match="require source to be a path"):
        classify(model, new_crops, segment={})


def test_classify_reports_unknown_classes_and_rejects(svm, tmp_path, caplog):
    source = write_shapes(tmp_path / "in", 2, shapes=["disc", "cross"])
    (source / "disc" / "bad.png").write_bytes(b"")
    classify(svm, source, tmp_path / "out.csv")
    assert "aren't the model's classes: cross" in caplog.text
    assert pd.read_csv(tmp_path / "out.rejects.csv").to_numpy().tolist() == [
        ["disc/bad.png", "empty file"]
    ]
    (source / "disc" / "bad.png").unlink()
    classify(svm, source, tmp_path / "out.csv")
    assert not (tmp_path / "out.rejects.csv").exists()


def test_classify_segments_raw_frames(svm, tmp_path):
    frame = np.full((256, 256), 255, np.uint8)
    (tmp_path / "tow").mkdir()
    Image.fromarray(frame).save(tmp_path / "tow" / "1.png")
    frame[100:164, 100:164] = draw_shape("disc", np.random.default_rng(0))
    Image.fromarray(frame).save(tmp_path / "tow" / "2.png")
    options = {"min_area_px": 100, "pixel_um": 50, "depth_of_field_cm": 10}
    classify(svm, tmp_path / "tow", tmp_path / "out.csv", segment=options)
    assert pd.read_csv(tmp_path / "out.csv")[["frame", "label"]].to_numpy().tolist() == [
        ["2.png", "disc"]
    ]
    volumes = pd.read_csv(tmp_path / "out.volumes.csv")
    assert volumes["particles"].tolist() == [0, 1]

    volumes.assign(depth_m=[5, 6]).to_csv(tmp_path / "out.volumes.csv", index=False)
    classify(svm, tmp_path / "tow", tmp_path / "out.csv", segment=options)
    assert "depth_m" in pd.read_csv(tmp_path / "out.volumes.csv")
    assert pd.read_csv(tmp_path / "out.volumes.new.csv").equals(volumes)


def test_classify_reconstructs_raw_holograms(cloud, tmp_path):
    model = particlelab.train(cloud, "svm", size="quick")
    hologram, _ = simulate_hologram(Cloud(**OPTICS), np.random.default_rng(1))
    Image.fromarray(hologram).save(tmp_path / "h.png")
    classify(model, tmp_path / "h.png", tmp_path / "out.parquet", reconstruct=OPTICS)
    expected = classify(model, particlelab.reconstruct(tmp_path / "h.png", **OPTICS))
    assert len(expected) > 5
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


def test_classify_rejects_input_as_output(svm, tmp_path):
    (tmp_path / "a.csv").write_text("area\n1\n")
    with pytest.raises(InputError, match="is the input"):
        classify(svm, tmp_path / "a.csv", tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("modified", "expected_load_count"), [(None, 0), ("image", 1), ("model", 3), ("cache", 1)]
)
def test_classify_reuses_only_valid_cached_shards(
    svm, cnn, new_shapes, tmp_path, monkeypatch, modified, expected_load_count
):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    source = shutil.copytree(new_shapes, tmp_path / "in")
    model = shutil.copytree(svm, tmp_path / "model")
    monkeypatch.setattr(particle_files, "_FILES_PER_SHARD", 20)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunStatistics, "write_sidecar_tables", raise_interrupt)
        classify(model, source, tmp_path / "out.parquet")
    if modified == "image":
        shutil.copy2(source / "ring" / "0.png", source / "bar" / "0.png")
    elif modified == "model":
        particlelab.save_model(particlelab.load_model(cnn), model)
    elif modified == "cache":
        next((tmp_path / ".out.parquet.partial").iterdir()).write_bytes(b"truncated")
    expected = classify(model, source)

    shard_type = particle_files.EncodedFiles
    with mock.patch.object(
        shard_type, "load_particles", autospec=True, side_effect=shard_type.load_particles
    ) as load_particles:
        classify(model, source, tmp_path / "out.parquet")
    assert load_particles.call_count == expected_load_count
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


@pytest.fixture(scope="module", name="campaign")
def write_large_campaign(compact, shapes, tmp_path_factory):
    """Return a source large enough to use worker processes, and an uninterrupted run's output."""
    directory = tmp_path_factory.mktemp("campaign")
    (directory / "in").mkdir()
    for index in range(70):
        (directory / "in" / str(index)).symlink_to(shapes)
    classify(compact, directory / "in", directory / "out.csv")
    return directory / "in", (directory / "out.csv").read_bytes()


def start_and_wait_for_first_shard(model, source, output_path, *options):
    command = build_command("classify", model, source, "--out", output_path, *options)
    process = subprocess.Popen(command)
    while not any(output_path.parent.glob(f".{output_path.name}.partial/[!.]*.arrow")):
        assert process.poll() is None
        time.sleep(0.01)
    return process


def test_classify_resumes_killed_run_with_identical_output(compact, campaign, tmp_path):
    source, expected = campaign
    process = start_and_wait_for_first_shard(compact, source, tmp_path / "out.csv")
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert not (tmp_path / "out.csv").exists()
    assert run_cli("classify", compact, source, "--out", tmp_path / "out.csv").returncode == 0
    assert (tmp_path / "out.csv").read_bytes() == expected
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


def test_classify_tolerates_killed_cluster_worker(compact, campaign, tmp_path):
    source, expected = campaign
    cluster_options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **cluster_options) as cluster, Client(cluster) as client:
        worker_pid = next(iter(cluster.workers.values())).pid
        process = start_and_wait_for_first_shard(
            compact, source, tmp_path / "out.csv", "--scheduler", client.scheduler.address
        )
        os.kill(worker_pid, signal.SIGKILL)
        assert process.wait(timeout=300) == 0
    assert (tmp_path / "out.csv").read_bytes() == expected
