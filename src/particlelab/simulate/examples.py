"""A small simulated particle set, for examples and for trying out the API."""

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.particles.mask import measure_size
from particlelab.core.particles.particle_set import ParticleSet, SetInfo, create_particle_set
from particlelab.io.images import normalise_crop
from particlelab.simulate.plankton import draw_animal
from particlelab.simulate.tows import PIXEL_UM

_GROUP_CODES = {"chaetognath": "CHA", "copepod": "COP", "hydromedusa": "HYD"}
_SIZE_SCALE = 0.5


def simulate_particles(particles_per_class: int = 20, seed: int = 0) -> ParticleSet:
    """Simulate labelled shadowgraph images of three plankton groups.

    Parameters
    ----------
    particles_per_class : int, default 20
        The number of chaetognaths, of copepods and of hydromedusae.
    seed : int, default 0
        Different seeds give different particles.

    Returns
    -------
    ParticleSet
        Greyscale crops, marked as simulated, with ids such as ``copepod/3``.

    Examples
    --------
    >>> import particlelab
    >>> particles = particlelab.simulate_particles(5)
    >>> len(particles), particles.classes
    (15, ['chaetognath', 'copepod', 'hydromedusa'])
    """
    if particles_per_class < 1:
        raise InputError(f"particles_per_class={particles_per_class} must be at least 1.")
    rng, crops, rows = np.random.default_rng(seed), [], []
    for label, code in _GROUP_CODES.items():
        for index in range(particles_per_class):
            _, transmission = draw_animal(code, _SIZE_SCALE, rng)
            crops.append(normalise_crop(np.rint(255 * transmission).astype(np.uint8), "dark"))
            size_px, area_px = measure_size(crops[-1])
            rows.append((f"{label}/{index}", label, size_px, size_px * PIXEL_UM, int(area_px)))
    table = pd.DataFrame(rows, columns=["id", "label", "size_px", "size_um", "area_px"])
    return create_particle_set(crops, table, SetInfo(kind="grey", simulated=True))
