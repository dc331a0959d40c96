"""Compare `train` and `fine_tune` with training the same model in PyTorch or scikit-learn."""

import copy
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import override

import torch
from alternatives.estimators import run_grid_search
from alternatives.networks import AUGMENTATIONS, ImageFileDataset, train_network
from inputs import MODELS_DIRECTORY, extract_unmapped_images, link_by_class
from timing import TimeComparison, measure_min_time_s, time_call

import particlelab
from particlelab import Classifier
from particlelab.compact.classifier import Compact
from particlelab.compact.hyperparameters import PRIMARY
from particlelab.compact.network import CompactNetwork, NetworkShape
from particlelab.core.models.network import Network
from particlelab.core.particles.features import add_features

JOB_SIZES = {
    "compact": ((300, 100), (3000, 20)),
    "cloud-cnn": ((300, 15), (3000, 4)),
    "shadownet": ((200, 4), (1000, 2)),
    "vgg16": ((50, 20), (250, 20)),
    "resnet50": ((50, 15), (250, 15)),
}
"""The image and epoch counts of a small and a large job. A backbone has its preset's epochs."""
_TIMED_EPOCH_COUNTS = {"compact": 3, "cloud-cnn": 2}
"""The alternative's time is extrapolated from this many epochs, or from one for other networks."""


class ImageOnlyNetwork(CompactNetwork):
    """A `CompactNetwork` whose size input is always zero."""

    @override
    def forward(self, images: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        return super().forward((images, torch.zeros(len(images), 2)))


def create_alternative_network(model: Classifier) -> tuple[torch.nn.Module, int]:
    """Return a network like `model`'s in the default memory format, and its input size in px.

    For `compact`, it is an untrained primary stage.
    """
    if isinstance(model, Compact):
        shape = NetworkShape(1, model.hyperparameters.width, len(model.classes))
        return ImageOnlyNetwork(shape), model.cascade.stages[PRIMARY].side_px
    assert isinstance(model, Network)
    layers = copy.deepcopy(model.layers)
    layers.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return layers, model.hyperparameters.input_px


def _estimate_alternative_time_s(model: Classifier, paths: list[Path], batch_size: int) -> float:
    """Return the time for as many epochs as `model` ran, with the faster worker count."""
    name, (network, side_px) = model.card.model, create_alternative_network(model)
    dataset = ImageFileDataset(paths, side_px, AUGMENTATIONS.get(name, AUGMENTATIONS["ichthynet"]))
    timed_epoch_count = _TIMED_EPOCH_COUNTS.get(name, 1)
    worker_counts = (0, 2) if name in _TIMED_EPOCH_COUNTS else (0,)
    run_epochs = partial(train_network, network, dataset, batch_size, timed_epoch_count)
    time_s = min(time_call(partial(run_epochs, worker_count))[1] for worker_count in worker_counts)
    return time_s * len(model.history) / timed_epoch_count


def compare_network_training() -> Iterator[TimeComparison]:
    """Compare `train`, from JPEG files to a model, with a DataLoader loop."""
    with extract_unmapped_images() as (directory, files):
        # A first call imports the training modules, so that the timings exclude that.
        link_by_class(directory / "warm-up", files[:60])
        particlelab.train(directory / "warm-up", size="quick")
        for name, job_sizes in JOB_SIZES.items():
            for image_count, epoch_count in job_sizes:
                source = directory / f"{name}-{image_count}"
                paths = link_by_class(source, files[:image_count])
                settings = {"max_epochs": epoch_count}
                settings |= {"expert_width": 0} if name == "compact" else {"patience": epoch_count}
                model, time_s = time_call(
                    partial(particlelab.train, source, name, settings=settings)
                )
                yield TimeComparison(
                    f"`{name}`, {image_count:,} images, {epoch_count} epochs",
                    time_s,
                    _estimate_alternative_time_s(model, paths, model.hyperparameters.batch_size),
                )


def compare_fine_tuning() -> Iterator[TimeComparison]:
    """Compare `fine_tune` of `resnet50` with a DataLoader loop."""
    parent = particlelab.load_model(MODELS_DIRECTORY / "resnet50")
    with extract_unmapped_images() as (directory, files):
        for image_count in (32, 128):
            paths = link_by_class(source := directory / str(image_count), files[:image_count])
            model, time_s = time_call(partial(particlelab.fine_tune, parent, source))
            batch_size = model.hyperparameters.get_sample_overrides(image_count)["batch_size"]
            yield TimeComparison(
                f"Fine-tuning `resnet50`, {image_count} images, {len(model.history)} epochs",
                time_s,
                _estimate_alternative_time_s(model, paths, batch_size),
            )


def compare_baseline_training() -> Iterator[TimeComparison]:
    """Compare `train` of `tree` and `svm` with GridSearchCV, on precomputed features."""
    with extract_unmapped_images() as (directory, files):
        link_by_class(directory / "all", files)
        all_particles = add_features(particlelab.read_particles(directory / "all"))
    for name in ("tree", "svm"):
        for particles in (all_particles.sample_rows(500), all_particles):
            repeat_count = 1 if name == "svm" and particles is all_particles else 3
            hyperparameters = particlelab.train(
                all_particles.sample_rows(100), name
            ).hyperparameters
            features = particles.table[list(particles.info.features)].to_numpy()
            run_search = partial(run_grid_search, name, hyperparameters, features, particles.labels)
            yield TimeComparison(
                f"`{name}`, features of {len(particles):,} images",
                measure_min_time_s(partial(particlelab.train, particles, name), repeat_count),
                measure_min_time_s(run_search, repeat_count),
            )
