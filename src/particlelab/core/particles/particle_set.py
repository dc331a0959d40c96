"""The particle set: images, a table with a row per particle, and ingest metadata."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.particles.crops import Crops
from particlelab.core.settings import Settings

Kind = Literal["grey", "complex", "features"]
KIND_NAMES = {
    "grey": "greyscale images",
    "complex": "holographic crops (amplitude and phase)",
    "features": "features without images",
}
_MAX_REPR_CLASSES = 5


class SetInfo(Settings):
    """The properties that all particles in a set have in common."""

    kind: Kind
    features: tuple[str, ...] = ()
    """The table's columns that are inputs to the tree and SVM."""
    features_by: Literal["particlelab", "source"] = "particlelab"
    simulated: bool = False


def create_reject_table(rejects: Sequence[tuple[str, str]] = ()) -> pd.DataFrame:
    """Create a `ParticleSet.rejects` table from (id, reason) pairs."""
    return pd.DataFrame(list(rejects), columns=["id", "reason"], dtype="str")


def compute_content_hash(values: np.ndarray) -> int:
    """Hash an array's shape and values to 64 bits. Splits depend on it: it must never change."""
    digest = hashlib.blake2b(str(values.shape).encode(), digest_size=8)
    digest.update(np.ascontiguousarray(values).tobytes())
    return int.from_bytes(digest.digest(), "big")


@dataclass(frozen=True, eq=False, repr=False)
class ParticleSet:
    """Particle images and their metadata. `particlelab.read_particles` returns one.

    Indexing by an integer, a slice, a list of indices or a boolean mask returns a `ParticleSet`
    that shares this one's pixels, and has no `rejects` or `volumes`. Indices are positional.
    Iteration yields a set of one for each particle; `images` and `table` are much faster.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per particle, with ``id``, ``label`` (missing if unlabelled), ``content_hash``
        and the source's columns. It has ``size_px`` if there are images, and ``size_um`` if
        the scale is known.
    images : sequence of numpy.ndarray
        A 2-D array per row of `table`: ``uint8``, dark on light, for greyscale images, and
        ``complex64`` for holographic crops. It can be indexed in the same ways as the set.
    crops : sequence of numpy.ndarray or None
        The same as `images`, but None if the set has only features.
    info : SetInfo
        The kind of data, the names of the features, and whether the data are simulated.
    rejects : pandas.DataFrame
        The ``id`` and ``reason`` of each input file that produced no particle.
    volumes : pandas.DataFrame or None
        A row for each hologram or frame that was searched, with ``volume_m3``.

    Examples
    --------
    >>> import particlelab
    >>> particles = particlelab.simulate_particles(5)
    >>> particles
    <ParticleSet: 15 simulated particles; greyscale images;
     classes: chaetognath (5), copepod (5), hydromedusa (5)>
    >>> particles[-1].table["id"].tolist()
    ['hydromedusa/4']
    >>> particles[4:6].classes
    ['chaetognath', 'copepod']
    >>> particles[[10, 0]].labels.tolist()
    ['hydromedusa', 'chaetognath']
    >>> len(particles[particles.table["label"] == "copepod"])
    5
    >>> particles.images[0].dtype
    dtype('uint8')
    >>> particles.images[:3]
    <Crops: 3 uint8 images of ... to ... px>
    """

    table: pd.DataFrame
    crops: Crops | None
    info: SetInfo
    rejects: pd.DataFrame = field(default_factory=create_reject_table)
    volumes: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[Self]:
        return self.iter_chunks(1)

    def __repr__(self) -> str:
        noun = "particle" if len(self) == 1 else "particles"
        origin = "simulated " if self.info.simulated else ""
        fields = [f"{len(self):,} {origin}{noun}", KIND_NAMES[self.info.kind]]
        counts = self.table["label"].value_counts().sort_index()
        largest = counts.sort_values(ascending=False, kind="stable").head(_MAX_REPR_CLASSES)
        classes = [f"{name} ({count:,})" for name, count in largest.items()]
        if omitted_count := len(counts) - len(largest):
            classes.append(f"and {omitted_count:,} more")
        if classes:
            fields.append(f"classes: {', '.join(classes)}")
        if unlabelled_count := len(self) - counts.sum():
            fields.append(f"{unlabelled_count:,} unlabelled")
        return f"<ParticleSet: {'; '.join(fields)}>"

    @property
    def images(self) -> Crops:
        """The images. Raises `InputError` if the set has only features."""
        if self.crops is None:
            raise InputError("This operation requires images, and the input is a feature table.")
        return self.crops

    @property
    def labels(self) -> np.ndarray:
        """Each particle's label, or NaN if it is unlabelled."""
        return self.table["label"].to_numpy(dtype=object)

    @property
    def finest_labels(self) -> np.ndarray:
        """Each particle's label before a class map merged it: `source_label`, else `label`."""
        finest = self.table.get("source_label", self.table["label"])
        return finest.fillna(self.table["label"]).to_numpy(dtype=object)

    @property
    def hashes(self) -> np.ndarray:
        """Each particle's ``uint64`` content hash."""
        return self.table["content_hash"].to_numpy(dtype=np.uint64)

    @property
    def classes(self) -> list[str]:
        """The distinct labels, sorted."""
        return sorted(self.table["label"].dropna().unique())

    def __getitem__(self, selection: int | slice | np.ndarray | pd.Series | Sequence[int]) -> Self:
        """Return the subset at an index, slice, list of indices or boolean mask."""
        if isinstance(selection, slice):
            selection = np.arange(*selection.indices(len(self)))
        elif isinstance(selection, pd.Series) and selection.dtype == bool:
            selection = selection.sort_index()  # A mask from a sorted table keeps its row numbers.
        indices = np.atleast_1d(selection)
        if indices.dtype == bool and indices.shape != (len(self),):
            raise IndexError(f"The mask has shape {indices.shape}, for {len(self)} particles.")
        if indices.size and indices.dtype.kind not in "biu":
            raise TypeError(
                f"A ParticleSet is indexed by integers or a boolean mask, not {indices.dtype} "
                "values. Its columns are in `table`."
            )
        indices = np.flatnonzero(indices) if indices.dtype == bool else indices.astype(int)
        return type(self)(
            self.table.iloc[indices].reset_index(drop=True),
            None if self.crops is None else self.crops[indices],
            self.info,
        )

    def copy_pixels(self) -> Self:
        """Return the set with a copy of only its pixels, so that a larger set's can be freed."""
        return replace(
            self, crops=None if self.crops is None else Crops(self.crops.convert_to_arrow())
        )

    def sample_rows(self, max_count: int, seed: int = 0) -> Self:
        """Return a random subset of at most `max_count` particles, preserving their order."""
        return self[np.sort(np.random.default_rng(seed).permutation(len(self))[:max_count])]

    def iter_chunks(self, size: int) -> Iterator[Self]:
        """Yield consecutive subsets of at most `size` particles."""
        for start in range(0, len(self), size):
            yield self[np.arange(start, min(start + size, len(self)))]

    def assign_columns(self, **columns: object) -> Self:
        """Return the set with `columns` added to, or replaced in, its table."""
        return replace(self, table=self.table.assign(**columns))

    def compute_digest(self) -> str:
        """Return a SHA-256 of the set's content hashes, labels, features, order and `info`."""
        columns = self.table[["content_hash", "label", *self.info.features]]
        rows = pd.util.hash_pandas_object(columns, index=False).to_numpy()
        return hashlib.sha256(self.info.model_dump_json().encode() + rows.tobytes()).hexdigest()


def create_particle_set(
    images: Sequence[np.ndarray], table: pd.DataFrame, info: SetInfo, **metadata: pd.DataFrame
) -> ParticleSet:
    """Create a set. `table` requires only `id`; `metadata` may be `rejects` and `volumes`."""
    table = table.reset_index(drop=True).assign(
        content_hash=np.array([compute_content_hash(image) for image in images], dtype=np.uint64)
    )
    if "label" not in table:
        table.insert(1, "label", None)
    table = table.astype({"id": "str", "label": "str"})
    return ParticleSet(table, Crops.pack_images(images), info, **metadata)


def concat_particles(sets: Sequence[ParticleSet]) -> ParticleSet:
    """Concatenate `sets`, which must have the same `kind` and `features_by`."""
    first = sets[0].info
    for other in (particles.info for particles in sets[1:]):
        if other.kind != first.kind:
            raise InputError(
                f"Can't combine {KIND_NAMES[first.kind]} with {KIND_NAMES[other.kind]}."
            )
        if other.features_by != first.features_by:
            raise InputError(
                "Can't combine a source's features with those computed by particlelab."
            )
    features = tuple(name for name in first.features if all(name in s.info.features for s in sets))
    is_simulated = any(particles.info.simulated for particles in sets)
    volumes = [particles.volumes for particles in sets if particles.volumes is not None]
    return ParticleSet(
        pd.concat([particles.table for particles in sets], ignore_index=True),
        None
        if first.kind == "features"
        else Crops.concat_parts([particles.images for particles in sets]),
        first.model_copy(update={"features": features, "simulated": is_simulated}),
        pd.concat([particles.rejects for particles in sets], ignore_index=True),
        pd.concat(volumes, ignore_index=True) if volumes else None,
    )
