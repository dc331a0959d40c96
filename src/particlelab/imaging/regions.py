"""Find connected dark regions in a frame, and join them across the seams between frames."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


@dataclass
class Region:
    """A connected component of the dilated dark mask.

    Attributes
    ----------
    left, top : int
        The origin of its bounding box. In joined frames, row 0 is the top of the first frame.
    dilated_mask : ndarray of bool
        The component within its bounding box.
    mask : ndarray of bool
        The component's dark pixels before dilation, with the same shape.
    """

    left: int
    top: int
    dilated_mask: np.ndarray
    mask: np.ndarray

    @property
    def right(self) -> int:
        """The exclusive right edge of the bounding box."""
        return self.left + self.mask.shape[1]

    @property
    def bottom(self) -> int:
        """The exclusive bottom edge of the bounding box."""
        return self.top + self.mask.shape[0]

    def crop_to_mask(self) -> Region:
        """Return the region cropped to the bounding box of its undilated `mask`."""
        x, y, width, height = cv2.boundingRect(self.mask.view(np.uint8))
        box = np.s_[y : y + height, x : x + width]
        return Region(self.left + x, self.top + y, self.dilated_mask[box], self.mask[box])


def find_regions(dark_mask: np.ndarray, min_area_px: int, dilation_radius_px: int) -> list[Region]:
    """Find the 8-connected components of the dilated `dark_mask`.

    Parameters
    ----------
    dark_mask : ndarray of uint8
        1 at dark pixels, and 0 elsewhere.
    min_area_px : int
        A region with fewer dark pixels in its bounding box is omitted, unless it touches the top
        or bottom edge, where it may continue in another frame.
    dilation_radius_px : int
        The radius of the square structuring element.
    """
    dilated = cv2.dilate(dark_mask, np.ones((2 * dilation_radius_px + 1,) * 2, np.uint8))
    # A frame is nearly all background, so tracing contours is faster than labelling every pixel.
    contours, hierarchy = cv2.findContours(dilated, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer_indices = np.flatnonzero(hierarchy[0, :, 3] < 0).tolist() if contours else []
    regions = []
    for index in outer_indices:
        left, top, width, height = cv2.boundingRect(contours[index])
        is_on_seam = top == 0 or top + height == len(dark_mask)
        if not is_on_seam and width * height < min_area_px:
            continue
        box = np.s_[top : top + height, left : left + width]
        if not is_on_seam and cv2.countNonZero(dark_mask[box]) < min_area_px:
            continue
        patch = dilated[box].copy()
        x, y = contours[index].reshape(-1, 2)[0].tolist()
        cv2.floodFill(patch, None, (x - left, y - top), 2, flags=8)
        dilated_mask = patch == 2
        regions.append(Region(left, top, dilated_mask, dilated_mask & dark_mask[box].view(bool)))
    return regions


def _merge_regions(regions: list[Region]) -> Region:
    if len(regions) == 1:
        return regions[0]
    left, top = min(r.left for r in regions), min(r.top for r in regions)
    shape = (max(r.bottom for r in regions) - top, max(r.right for r in regions) - left)
    union = Region(left, top, np.zeros(shape, bool), np.zeros(shape, bool))
    for region in regions:
        rows = slice(region.top - top, region.bottom - top)
        columns = slice(region.left - left, region.right - left)
        union.dilated_mask[rows, columns] |= region.dilated_mask
        union.mask[rows, columns] |= region.mask
    return union


def join_at_seam(above: list[Region], below: list[Region], seam_row: int) -> list[Region]:
    """Merge the regions that are 8-connected across the seam between two frames.

    Parameters
    ----------
    above : list of Region
        The regions whose `bottom` is `seam_row`.
    below : list of Region
        All regions of the next frame.
    seam_row : int
        The first row of the next frame.
    """
    regions = above + below
    if not above:
        return regions
    # Offset by one column, so that every column has both diagonal neighbours.
    index_by_column = np.full(max(region.right for region in regions) + 2, -1)
    for index, region in enumerate(above):
        index_by_column[region.left + 1 + np.flatnonzero(region.dilated_mask[-1])] = index
    pairs = []
    for index, region in enumerate(below, start=len(above)):
        if region.top == seam_row:
            columns = region.left + np.flatnonzero(region.dilated_mask[0])
            neighbours = np.unique(index_by_column[columns[:, None] + np.arange(3)])
            pairs += [(index, neighbour) for neighbour in neighbours[neighbours >= 0]]
    edges = np.array(pairs, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs)), tuple(edges)), shape=(len(regions),) * 2)
    component_count, component_labels = connected_components(graph, directed=False)
    components: list[list[Region]] = [[] for _ in range(component_count)]
    for region, label in zip(regions, component_labels, strict=True):
        components[label].append(region)
    return [_merge_regions(component) for component in components]
