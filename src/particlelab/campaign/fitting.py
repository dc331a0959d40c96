"""The steps before and after a fit that `train` and `fine_tune` share."""

import logging
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np

from particlelab.core.errors import InputError
from particlelab.core.files import open_partial_directory, validate_output_directory
from particlelab.core.metrics.intervals import compute_wilson_interval
from particlelab.core.particles.labels import normalise_labels
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.registry.store import MODEL_FILE_NAMES

log = logging.getLogger(__name__)

_MIN_CLASS_SIZE_WITHOUT_WARNING = 5


def select_labelled(particles: ParticleSet) -> ParticleSet:
    """Return the labelled particles, and warn of duplicates and very small classes."""
    particles = particles.assign_columns(label=normalise_labels(particles.table["label"]))
    labelled = particles[particles.table["label"].notna()]
    if len(labelled) == 0:
        raise InputError(
            f"None of the {len(particles):,} particle(s) has a label. "
            "Put each class in its own directory, or provide a label table."
        )
    if len(labelled) < len(particles):
        log.info("%d particle(s) have no label.", len(particles) - len(labelled))
    table = labelled.table
    if duplicate_count := table["content_hash"].duplicated().sum():
        conflict_count = (table.groupby("content_hash")["label"].nunique() > 1).sum()
        log.warning(
            "%d particle(s) are duplicates, and are assigned to the same split as their "
            "originals. %d have more than one label.",
            duplicate_count,
            conflict_count,
        )
    class_sizes = table["label"].value_counts()
    for name, class_size in class_sizes[class_sizes < _MIN_CLASS_SIZE_WITHOUT_WARNING].items():
        log.warning("Class '%s' has only %d example(s). The model keeps it.", name, class_size)
    return labelled


def open_checkpoint_directory(
    output_directory: str | Path | None,
) -> AbstractContextManager[Path | None]:
    """Validate a model's `output_directory`, and return a context for its checkpoint directory.

    Without an `output_directory`, the context yields None, which disables checkpoints.
    """
    if output_directory is None:
        return nullcontext()
    validate_output_directory(Path(output_directory), MODEL_FILE_NAMES)
    return open_partial_directory(Path(output_directory))


def format_accuracy(is_correct: np.ndarray) -> str:
    """Format the mean of `is_correct` as a percentage, with its 95 % Wilson interval."""
    low, high = compute_wilson_interval(is_correct.sum(), len(is_correct))
    return f"{is_correct.mean():.1%} (95 % interval {low:.1%} to {high:.1%})"
