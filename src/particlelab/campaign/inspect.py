"""Summarise a dataset's classes, encodings, duplicates and rejected files."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.parallel import create_progress_bar
from particlelab.core.particles.labels import normalise_labels
from particlelab.core.particles.particle_set import KIND_NAMES, ParticleSet, concat_particles
from particlelab.io.images import Polarity
from particlelab.io.options import ReadOptions
from particlelab.io.particle_files import EncodedFiles
from particlelab.io.reader import Reader
from particlelab.io.shards import Shard

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type _EncodingCounts = Counter[tuple[Polarity | None, str]]

_UNLABELLED = "(unlabelled)"
_POLARITY_NAMES = {"dark": "dark on light", "light": "light on dark", None: "unclear"}
_EXAMPLES_PER_CLASS = 12
_MAX_PLOTTED_CLASSES = 40
_MAX_LISTED_DUPLICATES = 10


class _ShardSummary(NamedTuple):
    table: pd.DataFrame
    rejects: pd.DataFrame
    examples: ParticleSet
    encoding_counts: _EncodingCounts


@dataclass(frozen=True, repr=False)
class Inspection:
    """The result of `particlelab.inspect`. Its ``repr`` is a text report."""

    heading: str
    """The report's first line: the path, and the numbers of particles and labels."""
    classes: pd.DataFrame
    """Each class's particle count, and its minimum, median and maximum size."""
    encoding_counts: pd.Series
    """The number of image files of each polarity and bit depth."""
    duplicates: pd.DataFrame
    """Every particle that has a copy, with the first id of its group in ``copy_of``."""
    rejects: pd.DataFrame
    """The id of each rejected file, and the reason."""
    examples: ParticleSet
    """A random sample of each class."""
    params_entry: str
    """The YAML that adds the dataset to params.yaml."""

    def plot_contact_sheet(self) -> Figure:
        """Plot a row of `examples` for each of the largest classes."""
        from particlelab.plots.gallery import plot_gallery
        from particlelab.plots.theme import apply_theme

        apply_theme()
        names = self.classes["particles"].nlargest(_MAX_PLOTTED_CLASSES).sort_index().index
        return plot_gallery({name: self.examples[self.examples.labels == name] for name in names})

    def _format_duplicates(self) -> str:
        groups = self.duplicates.groupby("copy_of")
        conflict_count = (groups["label"].nunique() > 1).sum()
        heading = (
            f"{len(self.duplicates) - groups.ngroups:,} duplicate(s). "
            f"{conflict_count:,} image(s) have more than one label."
        )
        copies = self.duplicates.query("id != copy_of").head(_MAX_LISTED_DUPLICATES)
        return "\n".join([heading, *(f"  {row.id} = {row.copy_of}" for row in copies.itertuples())])

    def _format_rejects(self) -> str:
        lines = (f"  {row.id}: {row.reason}" for row in self.rejects.itertuples())
        return "\n".join([f"{len(self.rejects):,} file(s) rejected.", *lines])

    def __repr__(self) -> str:
        sections = [self.heading, self.classes.to_string(float_format="{:.1f}".format, na_rep="")]
        if len(self.encoding_counts):
            encodings = self.encoding_counts.to_frame("files").reset_index()
            sections.append(encodings.to_string(index=False))
        sections += [self._format_duplicates(), self._format_rejects()]
        return "\n\n".join([*sections, f"For params.yaml:\n\n{self.params_entry}"])


def _sample_examples(particles: ParticleSet) -> ParticleSet:
    """Select each class's lowest hashes: a random sample that doesn't depend on the sharding."""
    ranks = particles.table.groupby("label", dropna=False)["content_hash"].rank(method="first")
    return particles[ranks <= _EXAMPLES_PER_CLASS].copy_pixels()


def _summarise_shard(options: ReadOptions, shard: Shard) -> _ShardSummary:
    particles = options.add_size_um(shard.load_particles())
    encoding_counts = shard.encoding_counts if isinstance(shard, EncodedFiles) else Counter()
    table = particles.table.filter(["id", "label", "content_hash", "size_px", "size_um"])
    return _ShardSummary(table, particles.rejects, _sample_examples(particles), encoding_counts)


def _summarise_classes(table: pd.DataFrame) -> pd.DataFrame:
    groups = table.groupby(table["label"].fillna(_UNLABELLED).rename("class"))
    summary = groups.size().to_frame("particles")
    # The last float column is size_um if there is one, and otherwise size_px.
    for column in table.select_dtypes(np.floating).columns[-1:]:
        sizes = groups[column].agg(["min", "median", "max"])
        summary = summary.join(sizes.add_suffix(column.removeprefix("size")))
    return summary


def _tabulate_encodings(encoding_counts: _EncodingCounts) -> pd.Series:
    rows = [
        (_POLARITY_NAMES[polarity], bit_depth, file_count)
        for (polarity, bit_depth), file_count in encoding_counts.most_common()
    ]
    table = pd.DataFrame(rows, columns=["polarity", "depth", "files"])
    return table.set_index(["polarity", "depth"])["files"]


def _find_duplicates(table: pd.DataFrame) -> pd.DataFrame:
    duplicates = table[table["content_hash"].duplicated(keep=False)]
    first_ids = duplicates.groupby("content_hash")["id"].transform("first")
    return duplicates[["id", "label"]].assign(copy_of=first_ids).reset_index(drop=True)


def _format_params_entry(path: Path, options: ReadOptions, particles: ParticleSet) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "-", path.resolve().stem).strip("-") or "my-data"
    values = {"path": path.as_posix(), **options.model_dump(exclude_none=True)}
    fields = "".join(
        f", {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()
    )
    models = ", models: [tree, svm]" if particles.info.kind == "features" else ""
    return (
        f"collections:\n  mine: {{paper: cloud-cnn{models}}}\n"
        f'datasets:\n  "{name}": {{collection: mine{fields}}}'
    )


def inspect(
    source: str | Path,
    *,
    polarity: Polarity | None = None,
    pixel_um: float | None = None,
    features: Sequence[str] | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
) -> Inspection:
    """Read a dataset as the other commands do, and summarise its contents.

    Parameters
    ----------
    source : str or pathlib.Path
        A file or directory in any format that `read_particles` accepts.
    polarity, pixel_um, features, file_column, label_column : optional
        How to read `source`; see `read_particles`.

    Returns
    -------
    Inspection
        It prints as a report. Its attributes `classes`, `encoding_counts`, `duplicates` and
        `rejects` are the report's tables, and `plot_contact_sheet` plots examples of each class.

    Raises
    ------
    InputError
        If `source` isn't an existing path, or contains no files.

    Examples
    --------
    >>> import particlelab
    >>> _ = particlelab.save_particles(particlelab.simulate_particles(5), "example-set")
    >>> inspection = particlelab.inspect("example-set")
    >>> inspection.heading
    'example-set: 15 greyscale images, of which 15 are labelled.'
    >>> inspection.classes["particles"].to_dict()
    {'chaetognath': 5, 'copepod': 5, 'hydromedusa': 5}
    """
    read_options = {
        "polarity": polarity,
        "pixel_um": pixel_um,
        "features": features,
        "file_column": file_column,
        "label_column": label_column,
    }
    reader = Reader(source, read_options)
    path = reader.origin
    if not isinstance(path, Path):
        raise InputError(f"source must be the path of a file or directory, not {reader.name}.")
    tables, reject_tables = [], []
    encoding_counts: _EncodingCounts = Counter()
    merged_examples: list[ParticleSet] = []
    summaries = reader.map_shards(partial(_summarise_shard, reader.options))
    for summary in create_progress_bar(summaries, "Reading", " shards"):
        tables.append(summary.table)
        reject_tables.append(summary.rejects)
        encoding_counts += summary.encoding_counts
        merged_examples = [_sample_examples(concat_particles([*merged_examples, summary.examples]))]
    table = pd.concat(tables, ignore_index=True)
    rejects = pd.concat(reject_tables, ignore_index=True)
    if table.empty and rejects.empty:
        raise InputError(f"source={path} contains no files.")

    table["label"] = normalise_labels(table["label"])
    [examples] = merged_examples
    example_labels = normalise_labels(examples.table["label"], table["label"].dropna().unique())
    examples = examples.assign_columns(label=example_labels.fillna(_UNLABELLED))
    return Inspection(
        heading=f"{path}: {len(table):,} {KIND_NAMES[examples.info.kind]}, "
        f"of which {table['label'].count():,} are labelled.",
        classes=_summarise_classes(table),
        encoding_counts=_tabulate_encodings(encoding_counts),
        duplicates=_find_duplicates(table),
        rejects=rejects,
        examples=examples,
        params_entry=_format_params_entry(path, reader.options, examples),
    )
