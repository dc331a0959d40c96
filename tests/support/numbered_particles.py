"""Particle sets of distinct two-pixel images, for tests that don't depend on image content."""

import numpy as np
import pandas as pd

from particlelab.core.particles.particle_set import SetInfo, create_particle_set


def create_numbered_particles(labels, start=0):
    """Create a particle per label. Its id is its index, and its pixels encode `start` + index."""
    images = [np.array([divmod(n, 256)], np.uint8) for n in range(start, start + len(labels))]
    table = pd.DataFrame({"id": map(str, range(len(labels))), "label": labels})
    return create_particle_set(images, table, SetInfo(kind="grey"))
