"""Simulate a plankton cruise: segment simulated frames, and label them from ground truth."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd

from particlelab.core.particles.particle_set import ParticleSet, concat_particles
from particlelab.imaging.segment import SegmentationSettings, segment
from particlelab.simulate.tows import DEPTH_OF_FIELD_CM, PIXEL_UM, Site, Tow

_DEFAULT_SETTINGS = SegmentationSettings()
_MIN_OVERLAP_FRACTION = 0.1
"""A region matches an animal if it contains over this fraction of the animal's dark pixels."""


def _compute_animal_mask(transmission: np.ndarray) -> np.ndarray:
    return transmission * 255 <= _DEFAULT_SETTINGS.threshold


def _compute_region_mask(crop: np.ndarray, threshold: int) -> np.ndarray:
    """Return the dark pixels of the largest connected component in `crop`, after dilation."""
    is_dark = crop <= threshold
    kernel = np.ones((2 * _DEFAULT_SETTINGS.bridge_px + 1,) * 2, np.uint8)
    _, component_labels = cv2.connectedComponents(cv2.dilate(is_dark.view(np.uint8), kernel))
    return is_dark & (component_labels == np.bincount(component_labels[is_dark]).argmax())


def match_regions(regions: ParticleSet, tow: Tow, side_px: int, threshold: int) -> pd.DataFrame:
    """Match segmented regions to the animals that they overlap.

    Parameters
    ----------
    regions : ParticleSet
        The result of segmenting `tow` at `threshold`.
    tow : Tow
    side_px : int
        The height of a frame.
    threshold : int

    Returns
    -------
    DataFrame
        One row per match: the indices `region` and `animal`, and `overlap_px`, the number of
        dark pixels in both.
    """
    boxes = np.array([(a.top, a.left, *a.transmission.shape) for a in tow.animals], int)
    animal_origins, animal_shapes = np.hsplit(boxes.reshape(-1, 4), 2)
    row_offsets = regions.table["frame"].str.rsplit("/").str[-1].astype(int) * side_px
    origins = np.column_stack([row_offsets + regions.table["top_px"], regions.table["left_px"]])
    crop_origins = origins - _DEFAULT_SETTINGS.margin_px
    matches = []
    for region_index, (crop, origin) in enumerate(zip(regions.images, crop_origins, strict=True)):
        strip_coordinates = np.argwhere(_compute_region_mask(crop, threshold)) + origin
        is_near = (animal_origins < origin + crop.shape) & (origin < animal_origins + animal_shapes)
        for animal_index in np.flatnonzero(is_near.all(axis=1)):
            coordinates = strip_coordinates - animal_origins[animal_index]
            is_inside = (coordinates >= 0) & (coordinates < animal_shapes[animal_index])
            rows, columns = coordinates[is_inside.all(axis=1)].T
            animal_mask = _compute_animal_mask(tow.animals[animal_index].transmission)
            overlap_px = np.count_nonzero(animal_mask[rows, columns])
            if overlap_px > _MIN_OVERLAP_FRACTION * animal_mask.sum():
                matches.append((region_index, animal_index, overlap_px))
    return pd.DataFrame(matches, columns=["region", "animal", "overlap_px"], dtype=int)


def segment_tow(
    site: Site, tow: Tow, threshold: int = _DEFAULT_SETTINGS.threshold
) -> tuple[ParticleSet, pd.DataFrame]:
    """Segment a tow's frames, and return the regions and their `match_regions` table."""
    regions = segment(
        tow.list_frames(),
        threshold=threshold,
        min_area_px=site.min_area_px,
        pixel_um=PIXEL_UM,
        depth_of_field_cm=DEPTH_OF_FIELD_CM,
    )
    return regions, match_regions(regions, tow, site.side_px, threshold)


def score_recovery(
    site: Site, tow: Tow, threshold: int = _DEFAULT_SETTINGS.threshold
) -> dict[str, int]:
    """Score segmentation at `threshold` against the ground truth.

    Returns
    -------
    dict
        `animals` counts those that reach `site.min_area_px` at the paper's threshold. Of these,
        `found_once`, `split` and `missed` match one, several and no regions, and
        `sharing_a_region` match the same region as another animal. `empty_regions` counts the
        `regions` that match no animal.
    """
    regions, matches = segment_tow(site, tow, threshold)
    areas_px = np.array([_compute_animal_mask(animal.transmission).sum() for animal in tow.animals])
    detectable_animals = np.flatnonzero(areas_px >= site.min_area_px)
    match_counts = matches["animal"].value_counts().reindex(detectable_animals, fill_value=0)
    merged_animals = matches.loc[matches["region"].duplicated(keep=False), "animal"]
    return {
        "animals": len(detectable_animals),
        "found_once": int((match_counts == 1).sum()),
        "split": int((match_counts > 1).sum()),
        "missed": int((match_counts == 0).sum()),
        "sharing_a_region": int(np.isin(detectable_animals, merged_animals).sum()),
        "regions": len(regions),
        "empty_regions": len(regions) - matches["region"].nunique(),
    }


def simulate_cruise(site: Site) -> ParticleSet:
    """Simulate a labelled set of shadowgraph regions from every tow at `site`.

    Returns
    -------
    ParticleSet
        `label` is the group of the animal with the largest overlap, and `source_label` is its
        group and form. Both are missing if a region matches no animal. `tow` is the tow's name.
    """
    particle_sets = []
    for tow_index in range(len(site.frames_per_tow)):
        tow = Tow(site, tow_index)
        regions, matches = segment_tow(site, tow)
        animal_indices = matches.sort_values("overlap_px").groupby("region")["animal"].last()
        animals = animal_indices.map(tow.animals.__getitem__).reindex(regions.table.index)
        groups = animals.map(lambda animal: animal.group, na_action="ignore").astype("str")
        forms = animals.map(lambda animal: animal.form, na_action="ignore").astype("str")
        particle_sets.append(
            regions.assign_columns(label=groups, source_label=groups + " " + forms, tow=tow.name)
        )
    cruise = concat_particles(particle_sets)
    return replace(cruise, info=cruise.info.model_copy(update={"simulated": True}))
