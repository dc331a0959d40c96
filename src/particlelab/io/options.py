"""The options that control how an input is read."""

from pydantic import Field

from particlelab.core.particles.feature_names import PAPER_FEATURES
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.core.settings import Settings
from particlelab.io.images import Polarity
from particlelab.io.label_tables import FILE_COLUMNS, LABEL_COLUMNS


class ReadOptions(Settings):
    """The options of `read_particles`, which documents them. None means unset."""

    polarity: Polarity | None = None
    pixel_um: float | None = Field(None, gt=0)
    features: tuple[str, ...] | None = None
    file_column: str | None = None
    label_column: str | None = None

    def add_size_um(self, particles: ParticleSet) -> ParticleSet:
        """Add the column `size_um` if it is missing and `pixel_um` is set."""
        if self.pixel_um and "size_px" in particles.table and "size_um" not in particles.table:
            return particles.assign_columns(size_um=particles.table["size_px"] * self.pixel_um)
        return particles

    @property
    def column_names(self) -> list[str]:
        """The column names that identify a table's header row."""
        requested = [name.lower() for name in (self.file_column, self.label_column) if name]
        return ["id", "object_id", *FILE_COLUMNS, *LABEL_COLUMNS, *PAPER_FEATURES, *requested]
