"""Log-spaced bins of particle size."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from particlelab.core.particles.particle_set import ParticleSet

CLOUD_PAPER_RANGE_UM = (25, 600)
_BIN_COUNT = 5


@dataclass(frozen=True)
class SizeBins:
    """Size bins with `edges` in `unit`, which apply to the table column `column`."""

    column: str
    unit: str
    edges: np.ndarray

    @classmethod
    def fit_edges(cls, particles: ParticleSet) -> Self:
        """Create five bins: the cloud paper's for similar holograms, or over the data's range.

        The unit is µm if every particle has a `size_um`, and pixels otherwise.
        """
        table = particles.table
        has_size_um = "size_um" in table and bool(table["size_um"].notna().all())
        column, unit = ("size_um", "µm") if has_size_um else ("size_px", "px")
        low, high = np.maximum(table[column].quantile([0.001, 0.999]), 1)
        if particles.info.kind == "complex" and has_size_um and 20 <= low < 47:
            low, high = CLOUD_PAPER_RANGE_UM
        return cls(column, unit, np.geomspace(low, max(high, 2 * low), _BIN_COUNT + 1))

    @property
    def names(self) -> list[str]:
        """The label of each bin, such as "25 to 47"."""
        decimals = 0 if self.edges[0] >= 10 else 1
        return [
            f"{low:.{decimals}f} to {high:.{decimals}f}"
            for low, high in zip(self.edges, self.edges[1:], strict=False)
        ]

    def assign_bins(self, table: pd.DataFrame) -> pd.Series:
        """Assign each row to a bin. Sizes outside the edges go to the nearest bin."""
        edges = [-np.inf, *self.edges[1:-1], np.inf]
        return pd.cut(table[self.column], edges, right=False, labels=self.names)
