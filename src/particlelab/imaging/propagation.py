"""Angular-spectrum propagation, for reconstruction and for the hologram simulator."""

from collections.abc import Container, Iterator

import cv2
import numpy as np


def _compute_dft(field: np.ndarray, flags: int) -> np.ndarray:
    # OpenCV's DFT takes half the time of SciPy's here, and releases the GIL.
    channels = np.ascontiguousarray(field, np.complex64).view(np.float32).reshape(*field.shape, 2)
    return np.asarray(cv2.dft(channels, flags=flags)).view(np.complex64)[..., 0]


class Propagator:
    """Propagates a complex field along the optical axis by the angular-spectrum method.

    The transfer function is ``exp(2πi z (cos θ - 1) / λ)``, so phases are relative to the
    unscattered plane wave. Evanescent components are set to 0.

    Parameters
    ----------
    shape : tuple of int
        The height and width of the fields to propagate.
    pixel_um, wavelength_um : float
    """

    def __init__(self, shape: tuple[int, ...], pixel_um: float, wavelength_um: float) -> None:
        sine_y, sine_x = (np.fft.fftfreq(side, pixel_um) * wavelength_um for side in shape)
        sine_squared = np.add.outer(sine_y**2, sine_x**2)
        self._is_propagating = sine_squared < 1
        # This form avoids cancellation at small angles.
        cosine_minus_one = -sine_squared / (1 + np.sqrt(np.maximum(1 - sine_squared, 0)))
        self._radians_per_um = (2 * np.pi / wavelength_um * cosine_minus_one).astype(np.float32)

    def _compute_transfer_function(self, distance_um: float) -> np.ndarray:
        phase = self._radians_per_um * np.float32(distance_um)
        transfer = np.empty(phase.shape, np.complex64)
        transfer.real, transfer.imag = np.cos(phase), np.sin(phase)
        return transfer if self._is_propagating.all() else transfer * self._is_propagating

    def __call__(self, field: np.ndarray, distance_um: float) -> np.ndarray:
        """Propagate `field` by `distance_um`. A negative distance is towards the laser."""
        spectrum = _compute_dft(field, 0) * self._compute_transfer_function(distance_um)
        return _compute_dft(spectrum, cv2.DFT_INVERSE | cv2.DFT_SCALE)

    def iter_planes(
        self,
        field: np.ndarray,
        start_um: float,
        step_um: float,
        plane_count: int,
        indices: Container[int] | None = None,
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Propagate `field` to evenly spaced planes, one at a time.

        Parameters
        ----------
        field : ndarray of shape (height, width)
        start_um, step_um : float
            Plane `index` is at the distance ``start_um + index * step_um``.
        plane_count : int
        indices : container of int, optional
            The planes to compute. By default, all.

        Yields
        ------
        index : int
        field : ndarray of complex64
        """
        spectrum = _compute_dft(field, cv2.DFT_SCALE) * self._compute_transfer_function(start_um)
        step_transfer = self._compute_transfer_function(step_um)
        for index in range(plane_count):
            if indices is None or index in indices:
                yield index, _compute_dft(spectrum, cv2.DFT_INVERSE)
            spectrum *= step_transfer
