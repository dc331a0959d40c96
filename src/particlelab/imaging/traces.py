"""Link dark regions in successive planes into traces, and find each particle's focal plane.

A trace is a connected set of regions whose bounding boxes overlap in adjacent planes.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from particlelab.core.errors import InputError
from particlelab.core.particles.features import compute_squared_gradient

MAX_REGIONS_PER_PLANE = 10_000
_GRADIENT_MARGIN_PX = 2
_MIN_BOX_AREA_PX = 4
_SUPPRESSION_DEPTH_FACTOR = 2


class Focus(NamedTuple):
    """The region in which a particle is sharpest.

    Attributes
    ----------
    plane_index : int
    box : ndarray of shape (4,)
        Left, top, right and bottom, in pixels. The last two are exclusive.
    plane_count : int
        The number of planes in which the particle's trace overlaps `box`.
    phase_range_rad : float
        The range of the phase at the centres of those overlapping regions.
    """

    plane_index: int
    box: np.ndarray
    plane_count: int
    phase_range_rad: float


def _find_dark_boxes(amplitude: np.ndarray, threshold: float) -> np.ndarray:
    """Return the left, top, right and bottom of each region below `threshold`."""
    dark_mask = (amplitude < threshold).view(np.uint8)
    contours, _ = cv2.findContours(dark_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = np.array([cv2.boundingRect(contour) for contour in contours], int).reshape(-1, 4)
    boxes = boxes[boxes[:, 2] * boxes[:, 3] >= _MIN_BOX_AREA_PX]
    if len(boxes) > MAX_REGIONS_PER_PLANE:
        raise InputError(
            f"threshold={threshold} produces over {MAX_REGIONS_PER_PLANE:,} dark regions in a "
            "plane; lower the threshold"
        )
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def _measure_sharpness(amplitude: np.ndarray, box: list[int]) -> tuple[float, float]:
    """Return the sum of the gradient's fourth power around `box`, and the maximum gradient.

    Defocus conserves the sum of the squared gradient, so only a higher power peaks at focus.
    """
    left, top, right, bottom = box
    margin = _GRADIENT_MARGIN_PX
    patch = amplitude[
        max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin
    ]
    squared = compute_squared_gradient(patch)
    return cv2.norm(squared, cv2.NORM_L2SQR), cv2.norm(squared, cv2.NORM_INF) ** 0.5


def _compute_overlap_matrix(row_boxes: np.ndarray, column_boxes: np.ndarray) -> np.ndarray:
    """Return whether each of `row_boxes` intersects each of `column_boxes`."""
    a, b = row_boxes.T[:, :, None], column_boxes.T[:, None, :]
    return (a[0] < b[2]) & (b[0] < a[2]) & (a[1] < b[3]) & (b[1] < a[3])


def suppress_non_maxima(foci: Sequence[Focus], planes_per_px2: float) -> list[int]:
    """Return the indices of the foci that don't duplicate a sharper one.

    Parameters
    ----------
    foci : sequence of Focus
        In order of decreasing sharpness.
    planes_per_px2 : float
        The shadow of a particle of `d` pixels extends over roughly ``d**2 * planes_per_px2``
        planes. A focus suppresses the later ones that overlap it within twice that distance.
    """
    indices: list[int] = []
    # Columns: the four box edges, the plane index, and the suppression depth in planes.
    maxima = np.empty((len(foci), 6))
    for index, focus in enumerate(foci):
        sharper = maxima[: len(indices)]
        is_near = np.abs(sharper[:, 4] - focus.plane_index) <= sharper[:, 5]
        if not (is_near & _compute_overlap_matrix(focus.box[None], sharper[:, :4])[0]).any():
            extent_px = (focus.box[2:] - focus.box[:2]).max()
            depth_planes = _SUPPRESSION_DEPTH_FACTOR * extent_px**2 * planes_per_px2
            maxima[len(indices)] = (*focus.box, focus.plane_index, depth_planes)
            indices.append(index)
    return indices


def find_foci(
    planes: Iterable[tuple[int, np.ndarray]], threshold: float, min_gradient: float
) -> list[Focus]:
    """Find the foci of every trace, in order of decreasing sharpness.

    Parameters
    ----------
    planes : iterable of (int, ndarray)
        The index and complex field of consecutive planes, with a background amplitude of 1.
    threshold : float
        Regions consist of the pixels with a lower amplitude.
    min_gradient : float
        The change in amplitude per pixel that a region must reach to be a focus.
    """
    boxes_by_plane, measurements, phases_by_plane = [], [], []
    region_planes: list[int] = []
    edges_by_plane = [np.empty((2, 0), int)]
    previous_boxes = np.empty((0, 4), int)
    for index, field in planes:
        amplitude = np.abs(field)
        boxes = _find_dark_boxes(amplitude, threshold)
        offset = len(region_planes)
        pairs = np.array(np.nonzero(_compute_overlap_matrix(previous_boxes, boxes)))
        edges_by_plane.append(pairs + np.array([[offset - len(previous_boxes)], [offset]]))
        boxes_by_plane.append(boxes)
        region_planes += [index] * len(boxes)
        measurements += [_measure_sharpness(amplitude, box) for box in boxes.tolist()]
        x, y = ((boxes[:, :2] + boxes[:, 2:]) // 2).T
        phases_by_plane.append(np.angle(field[y, x]))
        previous_boxes = boxes
    if not region_planes:
        return []

    boxes, plane_indices = np.concatenate(boxes_by_plane), np.array(region_planes)
    phases = np.concatenate(phases_by_plane)
    sharpness, max_gradients = np.array(measurements).T
    edges = np.concatenate(edges_by_plane, axis=1)
    graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(len(boxes),) * 2)
    _, trace_labels = connected_components(graph, directed=False)

    # Particles that are nearly aligned along z form one trace, so a trace can have several foci.
    order = np.lexsort((-sharpness, trace_labels))
    candidates = []
    for members in np.split(order, np.flatnonzero(np.diff(trace_labels[order])) + 1):
        while (has_edge := max_gradients[members] >= min_gradient).any():
            sharpest = members[np.argmax(has_edge)]
            is_overlapping = _compute_overlap_matrix(boxes[[sharpest]], boxes[members])[0]
            overlapping = members[is_overlapping]
            focus = Focus(
                int(plane_indices[sharpest]),
                boxes[sharpest],
                len(set(plane_indices[overlapping])),
                np.ptp(phases[overlapping]),
            )
            candidates.append((sharpness[sharpest], focus))
            members = members[~is_overlapping]

    return [focus for _, focus in sorted(candidates, key=lambda candidate: -candidate[0])]
