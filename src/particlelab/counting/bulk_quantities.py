"""Estimate water content and biovolume as totals of per-particle masses and volumes."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError, create_unknown_name_error
from particlelab.counting.estimator import AuditedPredictions

log = logging.getLogger(__name__)

type MassLawOverrides = Mapping[str, Sequence[float | str]]

CONTENT_COLUMNS = {"water": "water_g_per_m3", "biovolume": "biovolume_mm3_per_m3"}
_WATER_KG_PER_M3 = 1000
_ICE_KG_PER_M3 = 917
_LIQUID_CLASS_NAMES = ("droplet", "drop", "water", "liquid", "drizzle", "rain")


class MassLaw(NamedTuple):
    """The relation ``mass_kg = factor * size_m**exponent``, capped at a solid sphere's mass."""

    factor: float
    exponent: float
    density_kg_per_m3: float = _WATER_KG_PER_M3
    """The density of the solid sphere."""


WATER_SPHERE = MassLaw(_WATER_KG_PER_M3 * np.pi / 6, 3)
UNRIMED_ICE = MassLaw(0.0121, 1.9, _ICE_KG_PER_M3)
"""As in the P3 scheme of Morrison and Milbrandt (2015)."""


def resolve_mass_laws(classes: Sequence[str], overrides: MassLawOverrides) -> dict[str, MassLaw]:
    """Return the mass law of each class that has one.

    Liquid classes and those named ``ice*`` have a default. `overrides` maps a class to its
    factor and exponent.
    """
    laws = {}
    for name in classes:
        if name.lower().removesuffix("s") in _LIQUID_CLASS_NAMES:
            laws[name] = WATER_SPHERE
        elif name.lower().startswith("ice"):
            laws[name] = UNRIMED_ICE
    for name, values in overrides.items():
        if name not in classes:
            raise create_unknown_name_error("class", name, classes)
        coefficients = pd.to_numeric(pd.Series(values), errors="coerce")
        if len(coefficients) != 2 or not (coefficients > 0).all() or not 1 <= coefficients[1] <= 3:
            raise InputError(
                f"mass_laws[{name!r}]={values} must be a positive factor and an exponent from "
                "1 to 3."
            )
        laws[name] = MassLaw(*coefficients)
    if not laws:
        raise InputError(
            f"None of the classes ({', '.join(classes)}) is named droplet or ice, so none has a "
            "default mass law. Provide mass_laws (--mass-law)."
        )
    return laws


def _get_sizes_um(predictions: pd.DataFrame) -> np.ndarray:
    if "size_um" not in predictions or predictions["size_um"].isna().any():
        raise InputError(
            "content needs each particle's size_um. Classify again with pixel_um (--pixel-um)."
        )
    return np.maximum(predictions["size_um"].to_numpy(float), 1e-3)


def compute_masses_g(predictions: pd.DataFrame, law: MassLaw) -> np.ndarray:
    """Return the mass of each particle under `law`, from its ``size_um``."""
    sizes_m = _get_sizes_um(predictions) * 1e-6
    sphere_masses_kg = law.density_kg_per_m3 * np.pi / 6 * sizes_m**3
    return np.asarray(1000 * np.minimum(law.factor * sizes_m**law.exponent, sphere_masses_kg))


def compute_biovolumes_mm3(predictions: pd.DataFrame) -> np.ndarray:
    """Return the volume of the prolate spheroid with each particle's length and projected area."""
    lengths_mm = _get_sizes_um(predictions) / 1000
    if "area_px" not in predictions:
        raise InputError(
            "content='biovolume' needs each particle's area_px. Classify the images again."
        )
    areas_px = predictions["area_px"].to_numpy(float).clip(1)
    lengths_px = predictions["size_px"].to_numpy(float).clip(1)
    axis_ratios = np.minimum(4 * areas_px / (np.pi * lengths_px**2), 1)
    return np.asarray(np.pi / 6 * lengths_mm**3 * axis_ratios**2)


class BulkQuantity:
    """An estimator of each class's total mass in g, or total biovolume in mm³.

    Parameters
    ----------
    content : {"water", "biovolume"}
    predictions : pandas.DataFrame
        With ``label`` and ``size_um``, and for a biovolume also ``size_px`` and ``area_px``.
    audited : AuditedPredictions
        The audit of `predictions`.
    mass_laws : mapping of str to (factor, exponent)
        See `resolve_mass_laws`.

    Attributes
    ----------
    column : str
        The quantity's column name in the table of counts.
    """

    def __init__(
        self,
        content: str,
        predictions: pd.DataFrame,
        audited: AuditedPredictions,
        mass_laws: MassLawOverrides,
    ) -> None:
        if content not in CONTENT_COLUMNS:
            raise create_unknown_name_error("content", content, CONTENT_COLUMNS)
        self.column, self._audited = CONTENT_COLUMNS[content], audited
        self._predicted_classes = audited.classes.get_indexer(predictions["label"])
        # Each entry has the indices of the classes that use one formula, and its value for every
        # particle: a particle's true class may differ from its predicted one.
        self._weightings: list[tuple[np.ndarray, np.ndarray]] = []
        if content == "biovolume":
            log.info("Each particle is modelled as a spheroid with its length and projected area.")
            all_classes = np.arange(len(audited.classes))
            self._weightings.append((all_classes, compute_biovolumes_mm3(predictions)))
            return
        class_laws = pd.Series(resolve_mass_laws(list(audited.classes), mass_laws))
        for law, names in class_laws.groupby(class_laws).groups.items():
            log.info("Mass of %s: %.4g × size^%g, in kg and m.", ", ".join(names), *law[:2])
            masses_g = compute_masses_g(predictions, MassLaw(*law))
            self._weightings.append((audited.classes.get_indexer(names), masses_g))

    def estimate_domain_total(
        self, rows: np.ndarray, reference_rows: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Estimate each class's total in a domain, with bounds that include Poisson noise.

        Parameters
        ----------
        rows : numpy.ndarray
            The indices of the domain's particles.
        reference_rows : numpy.ndarray
            The indices of comparable particles. Their largest weight is the assumed particle
            weight of a class that is never predicted in `rows`.
        rng : numpy.random.Generator

        Returns
        -------
        numpy.ndarray
            The estimate, lower bound and upper bound, of shape (3, class count). A class
            without a mass law has NaN.
        """
        class_count = len(self._audited.classes)
        result = np.full((3, class_count), np.nan)
        for class_indices, weights in self._weightings:
            typical_weights, max_weights = np.full((2, class_count), weights[reference_rows].max())
            for index in class_indices:
                class_weights = weights[rows[self._predicted_classes[rows] == index]]
                if len(class_weights):
                    typical_weights[index] = class_weights @ class_weights / class_weights.sum()
                    max_weights[index] = class_weights.max()
            estimate = self._audited.estimate_domain_total(rows, rng, weights)
            bounds = estimate.compute_poisson_interval(rng, typical_weights, max_weights)
            result[:, class_indices] = np.array([estimate.count, *bounds])[:, class_indices]
        return result
