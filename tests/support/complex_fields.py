"""Three small holographic crops, of discs with radii of 3, 4 and 6 pixels."""

import numpy as np

RADIUS_PX = np.hypot(*np.ogrid[-8:9, -10:11])
AMPLITUDE = np.stack([np.where(radius_px > RADIUS_PX, 0.1, 0.5) for radius_px in (3, 4, 6)])
PHASE = AMPLITUDE * 2
FIELDS = AMPLITUDE * np.exp(1j * PHASE)
