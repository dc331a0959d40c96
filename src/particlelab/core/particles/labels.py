"""Normalisation of label spellings, and mapping of source labels to classes."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import pandas as pd

from particlelab.core.particles.particle_set import ParticleSet

LabelMap = Mapping[str, Sequence[str]]
"""For each class, the patterns of the source labels that belong to it. `*` is a wildcard."""


def _collapse_whitespace(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _compute_label_key(name: str) -> str:
    return unicodedata.normalize("NFKC", _collapse_whitespace(name)).casefold().removesuffix(".")


def normalise_labels(labels: pd.Series, known_labels: Iterable[str] = ()) -> pd.Series:
    """Unify labels that differ only in case or spacing, to a known or else the commonest form."""
    spellings = {_compute_label_key(name): name for name in known_labels}
    names = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    replacements = {
        name: spellings.setdefault(_compute_label_key(name), _collapse_whitespace(name)) or None
        for name in names
    }
    return labels.map(replacements).astype("str")


def map_labels(particles: ParticleSet, label_map: LabelMap) -> ParticleSet:
    """Assign each particle the first class that matches its label, and drop unmatched particles.

    The original label is stored in the `source_label` column.
    """

    def find_class(label: str) -> str | None:
        key = _compute_label_key(label)
        for name, patterns in label_map.items():
            for pattern in (name, *patterns):
                if fnmatchcase(key, _compute_label_key(pattern).replace("[", "[[]")):
                    return name
        return None

    def find_classes(names: pd.Series) -> pd.Series:
        return names.map({name: find_class(name) for name in names.dropna().unique()}).astype("str")

    labels = particles.table["label"]
    source_labels = particles.table.get("source_label", labels)
    classes = find_classes(labels).fillna(find_classes(source_labels))
    matched = particles.assign_columns(label=classes, source_label=source_labels)[classes.notna()]
    return replace(matched, rejects=particles.rejects, volumes=particles.volumes)
