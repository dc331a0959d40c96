import numpy as np
import pandas as pd
import pytest

from particlelab import InputError, read_particles, train
from particlelab.core.particles.splits import SplitFractions, split_particles


def test_split_particles_keeps_groups_and_duplicates_together(shapes):
    particles = read_particles(shapes)[[*range(210), 0]]
    particles = particles.assign_columns(tow=np.arange(211) % 11)
    fractions = SplitFractions(keep_together="tow")
    splits = split_particles(particles, fractions)
    table = pd.concat(split.table.assign(split=name) for name, split in splits._asdict().items())
    assert table.groupby("content_hash")["split"].nunique().max() == 1
    unique_rows = table.drop_duplicates("content_hash", keep=False)
    assert unique_rows.groupby("tow")["split"].nunique().max() == 1
    assert [len(split) for split in splits] == pytest.approx([127, 42, 0, 42], abs=20)
    with pytest.raises(InputError, match="too few to fill"):
        split_particles(particles.assign_columns(tow=1), fractions)
    with pytest.raises(InputError, match="Did you mean 'tow'"):
        train(particles, keep_together="tows")
