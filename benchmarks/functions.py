"""Time the Python functions that read, measure, classify, select and plot."""

from collections.abc import Iterator
from functools import partial

import matplotlib.pyplot as plt
import pandas as pd
from alternatives.images import compute_features, read_images
from alternatives.networks import classify_images, select_images
from inputs import COMPACT_MODEL, MODELS_DIRECTORY, extract_unmapped_images, link_by_class
from timing import Measurement, TimeComparison, measure_min_time_s
from training import create_alternative_network

import particlelab
from particlelab import ParticleSet
from particlelab.core.particles.features import add_features

_FILE_COUNTS = {"shadownet": (50, 1000), "vgg16": (20, 150), "resnet50": (20, 300)}
"""The sizes of the small and the large classification job of each model."""


def _compute_alternative_features(particles: ParticleSet) -> None:
    for image in particles.images:
        compute_features(image)


def compare_reading_and_features() -> Iterator[TimeComparison]:
    """Compare `read_particles` and feature extraction with Pillow and scikit-image."""
    with extract_unmapped_images() as (directory, files):
        for file_count in (200, len(files)):
            link_by_class(source := directory / str(file_count), files[:file_count])
            yield TimeComparison(
                f"`read_particles`, {file_count:,} files",
                measure_min_time_s(partial(particlelab.read_particles, source)),
                measure_min_time_s(partial(read_images, source)),
            )
            particles = particlelab.read_particles(source)
            yield TimeComparison(
                f"Features of {file_count:,} images",
                measure_min_time_s(partial(add_features, particles)),
                measure_min_time_s(partial(_compute_alternative_features, particles), 1),
            )


def compare_prediction() -> Iterator[TimeComparison]:
    """Compare `classify` and `select` with the same network in standard PyTorch."""
    with extract_unmapped_images() as (directory, files):
        for name, file_counts in {"compact": (100, len(files)), **_FILE_COUNTS}.items():
            model = particlelab.load_model(MODELS_DIRECTORY / name)
            network, side_px = create_alternative_network(model)
            for file_count in file_counts:
                source = directory / f"{name}-{file_count}"
                paths = link_by_class(source, files[:file_count])
                model_input = MODELS_DIRECTORY / name if name == "compact" else model
                yield TimeComparison(
                    f"`classify` with `{name}`, {file_count:,} files",
                    measure_min_time_s(partial(particlelab.classify, model_input, source), 2),
                    measure_min_time_s(partial(classify_images, network, paths, side_px), 2),
                )
                if name == "compact":
                    yield TimeComparison(
                        f"`select` 64 of {file_count:,} files",
                        measure_min_time_s(partial(particlelab.select, model, source, 64), 2),
                        measure_min_time_s(partial(select_images, network, paths, side_px, 64), 2),
                    )


def measure_other_functions() -> Iterator[Measurement]:
    """Time the functions that have no alternative implementation."""
    with extract_unmapped_images() as (directory, files):
        for file_count in (200, len(files)):
            link_by_class(source := directory / str(file_count), files[:file_count])
            particles = particlelab.read_particles(source)
            predictions = particlelab.classify(COMPACT_MODEL, particles)
            assert isinstance(predictions, pd.DataFrame)
            labels_path = directory / f"labels-{file_count}.csv"
            audit_path = directory / f"audit-{file_count}.csv"
            particles.table[["id", "label"]].to_csv(labels_path, index=False)
            sample = particlelab.audit(predictions, 128, audit_path)
            sample["label"] = sample["id"].map(predictions.set_index("id")["label"])
            counts = particlelab.count(predictions, sample)
            calls = {
                "save_particles": (particles, directory / "set"),
                "attach_labels": (particles, labels_path),
                "inspect": (source,),
                "label": (audit_path, source, COMPACT_MODEL),
                "unfamiliar_gallery": (predictions, particles),
                "plot_counts": (counts,),
                "load_model": (COMPACT_MODEL,),
            }
            for name, arguments in calls.items():
                time_s = measure_min_time_s(partial(getattr(particlelab, name), *arguments), 2)
                plt.close("all")
                yield Measurement(f"`{name}`, {file_count:,} particles", time_s)
