"""Time whole commands, including start-up and output, mostly on Plankton 1.0's JPEG files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from alternatives.networks import classify_images
from imaging import OPTICS
from inputs import (
    COMPACT_MODEL,
    MODELS_DIRECTORY,
    ROOT,
    extract_test_images,
    extract_unmapped_images,
    link_by_class,
    replicate_images,
)
from PIL import Image
from timing import Measurement, ThroughputComparison, measure_command, measure_min_time_s

import particlelab
from particlelab.core.models.classifier import ModelCard
from particlelab.core.models.network import Network
from particlelab.pipeline.params import load_params
from particlelab.registry.specs import create_model, resolve_hyperparameters
from particlelab.simulate.cloud_campaign import CloudCampaign, simulate_campaign
from particlelab.simulate.holograms import Cloud, simulate_hologram
from particlelab.simulate.tows import Site, Tow


def measure_small_commands() -> Iterator[Measurement]:
    """Time each command on an input so small that start-up dominates."""
    with extract_unmapped_images() as (directory, files):
        link_by_class(images := directory / "images", files[:100])
        hologram, frame = directory / "hologram.tif", directory / "frame.tif"
        cloud = Cloud(**OPTICS, side_px=512, particles_per_hologram=12)
        Image.fromarray(simulate_hologram(cloud, np.random.default_rng(0))[0]).save(hologram)
        Image.fromarray(Tow(Site(seed=70, frames_per_tow=(1,)), 0).render_frame(0)).save(frame)
        optics_flags = [f"--{name.replace('_', '-')}={value}" for name, value in OPTICS.items()]
        yield Measurement("`--help`", *measure_command("--help"))
        # The last two items are the output flag and its path, which is joined to `directory`.
        commands: list[tuple[str, str, list[Any], str, str | Path]] = [
            ("download", "with the files in place", [], "--out", ROOT / "data"),
            ("reconstruct", "one hologram", [hologram, *optics_flags], "--out", "reconstructed"),
            ("segment", "one frame", [frame], "--out", "segmented"),
            ("inspect", "100 files", [images], "--sheet", "sheet.png"),
            ("train", "100 files", [images], "--out", "model"),
            ("select", "100 files", [COMPACT_MODEL, images, "-n", 32], "--out", "selected.csv"),
            ("fine-tune", "100 files", [COMPACT_MODEL, images], "--out", "tuned"),
            ("classify", "100 files", [COMPACT_MODEL, images], "--out", "out.csv"),
        ]
        for command, description, arguments, output_flag, output_name in commands:
            usage = measure_command(command, *arguments, output_flag, directory / output_name)
            yield Measurement(f"`{command}`, {description}", *usage)


def _measure_classify(directory: Path, files: list[Path], image_count: int) -> tuple[float, float]:
    images = replicate_images(directory / "images", files, image_count)
    return measure_command("classify", COMPACT_MODEL, images, "--out", directory / "out.csv")


def compare_image_classification() -> Iterator[ThroughputComparison | Measurement]:
    """Compare `classify` using `compact` with the papers' plankton networks."""
    pytorch_name = "`shadownet` in standard PyTorch"
    with extract_test_images() as (directory, files):
        sample_directory = replicate_images(directory / "sample", files, 100)
        time_s, peak_mb = _measure_classify(directory, files, 300_000)
        yield Measurement("`classify`, 300,000 JPEG files", time_s, peak_mb)

        shadownet = particlelab.load_model(MODELS_DIRECTORY / "shadownet")
        ichthynet = particlelab.load_model(MODELS_DIRECTORY / "ichthynet")
        assert isinstance(shadownet, Network)
        layers, side_px = shadownet.layers, shadownet.hyperparameters.input_px
        small_sample = particlelab.read_particles(sample_directory)
        large_sample = particlelab.read_particles(directory / "images" / "0").sample_rows(1024)
        pytorch_s = measure_min_time_s(lambda: classify_images(layers, files[:1024], side_px), 2)
        shadownet_s = measure_min_time_s(lambda: shadownet.predict_proba(large_sample), 2)
        ichthynet_s = measure_min_time_s(lambda: ichthynet.predict_proba(small_sample), 2)
        rates_per_s = {
            pytorch_name: 1024 / pytorch_s,
            "particlelab's `shadownet`, from memory": 1024 / shadownet_s,
            "`ichthynet`": len(small_sample) / ichthynet_s,
        }
        for name, rate_per_s in rates_per_s.items():
            description = "`classify` with `compact`, JPEG files"
            yield ThroughputComparison(description, "images", 300_000 / time_s, rate_per_s, name)
    with extract_test_images("unmapped") as (directory, files):
        time_s, _ = _measure_classify(directory, files, 100_000)
        yield ThroughputComparison(
            "`classify` with `compact`, JPEG files of unknown classes",
            "images",
            100_000 / time_s,
            rates_per_s[pytorch_name],
            pytorch_name,
        )


def measure_large_classification() -> Iterator[Measurement]:
    """Measure the time and peak memory of `classify` on 3 million files."""
    with extract_test_images() as (directory, files):
        usage = _measure_classify(directory, files, 3_000_000)
        yield Measurement("`classify`, 3 million JPEG files", *usage)


def compare_hologram_classification() -> Iterator[ThroughputComparison]:
    """Compare `classify` using `compact` with the full-width `cloud-cnn`, on simulated crops."""
    settings = load_params(ROOT / "params.yaml").datasets["cloud-a"].simulate_holograms
    assert settings is not None
    crops = simulate_campaign(CloudCampaign(**settings))
    card = ModelCard(
        model="cloud-cnn",
        classes=tuple(crops.classes),
        kind="complex",
        recipe=resolve_hyperparameters("cloud-cnn", "paper").model_dump(),
        seed=0,
        run_key="",
    )
    cnn = create_model(card)  # Untrained: its speed doesn't depend on its weights.
    with tempfile.TemporaryDirectory() as directory:
        model_path, crops_path = Path(directory, "model"), Path(directory, "crops")
        particlelab.train(crops, out=model_path, settings={"max_epochs": 20})
        particlelab.save_particles(crops[np.arange(500_000) % len(crops)], crops_path)
        output_path = Path(directory, "out.parquet")
        time_s, _ = measure_command("classify", model_path, crops_path, "--out", output_path)
    yield ThroughputComparison(
        "`classify` with `compact`, holographic crops",
        "crops",
        500_000 / time_s,
        len(crops) / measure_min_time_s(lambda: cnn.predict_proba(crops), 2),
        "full-width `cloud-cnn`",
    )


def measure_interactive_commands() -> Iterator[Measurement]:
    """Time the commands that run between labelling sessions, for a million images."""
    image_count = 1_000_000
    with extract_test_images() as (directory, files):
        images = replicate_images(directory / "images", files, image_count)
        unique_predictions = particlelab.classify(COMPACT_MODEL, images / "0")
        assert isinstance(unique_predictions, pd.DataFrame)
        unique_count = len(unique_predictions)
        # Predictions substitute for true labels, since the values don't affect the times.
        labels = unique_predictions.set_index("id")["label"]
        table = unique_predictions.iloc[np.arange(image_count) % unique_count]
        table["id"] = [f"{row // unique_count}/{name}" for row, name in enumerate(table["id"])]
        table.to_csv(predictions := directory / "predictions.csv", index=False)

        def fill_labels(path: Path) -> None:
            rows = pd.read_csv(path)
            file_names = rows["id"].str.partition("/")[2]
            rows.assign(label=file_names.map(labels)).to_csv(path, index=False)

        selection, audit = directory / "selected.csv", directory / "audit.csv"
        options = ("-n", 256, "--predictions", predictions, "--out", selection)
        usage = measure_command("select", COMPACT_MODEL, images, *options)
        yield Measurement("`select` 256 of a million files", *usage)

        fill_labels(selection)
        usage = measure_command(
            "fine-tune", COMPACT_MODEL, images, "--labels", selection, "--out", directory / "tuned"
        )
        yield Measurement("`fine-tune` on those 256", *usage)

        usage = measure_command("audit", predictions, "-n", 256, "--out", audit)
        yield Measurement("`audit` of a million predictions", *usage)

        fill_labels(audit)
        usage = measure_command(
            "count", predictions, "--audit", audit, "--out", directory / "counts.csv"
        )
        yield Measurement("`count` of a million predictions", *usage)
