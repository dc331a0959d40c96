"""Splits by content hash: duplicates stay together, and every task has the same test images."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from particlelab.core.errors import InputError, create_unknown_name_error
from particlelab.core.particles.particle_set import ParticleSet, compute_content_hash
from particlelab.core.settings import Settings


class SplitFractions(Settings):
    """The fractions of a dataset that are held out. The remainder is the training split."""

    test: float = Field(0.2, ge=0, lt=1)
    evaluation: float = Field(0, ge=0, lt=1)
    """IchthyNet's second held-out split, which its Table 3 reports."""
    validation: float = Field(0.2, gt=0, lt=1)
    keep_together: str | None = None
    """A column, such as a tow, whose groups each stay in one split."""

    @model_validator(mode="after")
    def _validate_total(self) -> Self:
        if (total := self.test + self.evaluation + self.validation) >= 1:
            raise ValueError(
                f"test + evaluation + validation is {total:g}; it must be below 1 to leave "
                "training data"
            )
        return self


TRAINING_FRACTIONS = SplitFractions(test=0, validation=0.1)
FINE_TUNING_FRACTIONS = SplitFractions(test=0, validation=0.2)


class Splits(NamedTuple):
    """The disjoint subsets that `split_particles` returns."""

    train: ParticleSet
    validation: ParticleSet
    evaluation: ParticleSet
    test: ParticleSet


def _assign_group_splits(particles: ParticleSet, column: str, fractions: np.ndarray) -> np.ndarray:
    """Assign each group, in order of its name's hash, to the split furthest below its fraction."""
    table = particles.table
    if column not in table:
        raise create_unknown_name_error("keep_together column", column, table.columns)
    groups = table[column].astype("str").replace("", None)
    if groups.isna().any():
        particle_id = table["id"][groups.isna()].iloc[0]
        raise InputError(f"keep_together={column}: particle '{particle_id}' has no value.")
    # Duplicate images in different groups must still be in the same split.
    groups = groups.groupby(particles.hashes).transform("min")
    group_sizes = groups.value_counts()
    if len(group_sizes) < (split_count := np.count_nonzero(fractions)):
        raise InputError(
            f"keep_together={column} has {len(group_sizes)} distinct value(s): too few to fill "
            f"{split_count} splits."
        )
    split_sizes, split_by_group = np.where(fractions > 0, 0, np.inf), {}
    for name in sorted(
        group_sizes.index, key=lambda name: compute_content_hash(np.frombuffer(name.encode(), "u1"))
    ):
        split_by_group[name] = int(np.argmin(split_sizes / np.maximum(fractions, 1e-9)))
        split_sizes[split_by_group[name]] += group_sizes[name]
    return pd.Series(groups).map(split_by_group).to_numpy(int, copy=True)


def split_particles(particles: ParticleSet, fractions: SplitFractions) -> Splits:
    """Split labelled particles.

    Membership of the test split depends only on a particle's content, unless `keep_together`
    is set. A class with no training image takes one from validation, and an empty validation
    split takes one from the largest class.
    """
    hashes, labels = particles.hashes, particles.labels
    boundaries = np.cumsum([fractions.test, fractions.evaluation, fractions.validation])
    test, evaluation, validation, train = range(4)
    if fractions.test or fractions.evaluation:
        quantiles = hashes / 2.0**64
    else:  # With no test split to keep stable, ranks make the fractions exact.
        unique_hashes, ranks = np.unique(hashes, return_inverse=True)
        quantiles = (ranks + 0.5) / len(unique_hashes)
    split = np.searchsorted(boundaries, quantiles, side="right")
    if column := fractions.keep_together:
        split = _assign_group_splits(particles, column, np.diff([0, *boundaries, 1]))
    for name in sorted(set(labels[split == validation]) - set(labels[split == train])):
        split[hashes == hashes[(labels == name) & (split == validation)].max()] = train
    if not (split == validation).any() and (split == train).any():
        names, counts = np.unique(labels[split == train], return_counts=True)
        candidates = np.unique(hashes[(labels == names[counts.argmax()]) & (split == train)])
        if len(candidates) > 1:
            split[hashes == candidates[0]] = validation
    if not (split == validation).any():
        raise InputError(
            f"{len(particles)} labelled particle(s) are too few: training requires a class with "
            "at least two distinct particles, so that one can be held out for validation."
        )
    return Splits(*(particles[split == code] for code in (train, validation, evaluation, test)))


def draw_sample(particles: ParticleSet, size: int, seed: int) -> tuple[ParticleSet, ParticleSet]:
    """Return a random sample, and the remainder without duplicates of the sampled images."""
    sample = particles.sample_rows(size, seed)
    return sample, particles[~np.isin(particles.hashes, sample.hashes)]


def undersample_classes(particles: ParticleSet) -> ParticleSet:
    """Reduce every class to the size of the smallest, as IchthyNet does."""
    hashes_by_class = particles.table.groupby("label")["content_hash"]
    return particles[hashes_by_class.rank(method="first") <= hashes_by_class.size().min()]
