"""Estimate counts and concentrations with 95 % intervals, by class, size and any column."""

import itertools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.files import validate_output_path
from particlelab.core.parallel import create_progress_bar
from particlelab.counting.audit_table import read_audit_labels
from particlelab.counting.bulk_quantities import BulkQuantity
from particlelab.counting.estimator import AuditedPredictions
from particlelab.counting.grouping import (
    TableInput,
    assign_size_bins,
    compute_group_keys,
    format_group_keys,
    read_volumes,
)
from particlelab.io.predictions import PredictionsInput, read_predictions
from particlelab.io.tables import validate_table_path, write_table

log = logging.getLogger(__name__)

MAX_GROUPS = 10_000


def _estimate_additional_labels(
    counts: pd.DataFrame, precision: float, label_count: int, particle_count: int
) -> pd.Series:
    """Return the additional labels that reduce each row's margin to ``precision * count``.

    The squared margin is assumed proportional to ``1 / label_count - 1 / particle_count``, like
    the variance of sampling without replacement.
    """
    margin = np.maximum(counts["high"] - counts["count"], counts["count"] - counts["low"])
    variance_ratio = (margin / (precision * counts["count"]).clip(lower=1e-9)) ** 2
    denominator = variance_ratio * label_count + max(particle_count - label_count, 1)
    required_count = particle_count * variance_ratio * label_count / denominator
    return np.ceil(required_count - label_count).clip(lower=0).astype(int)


def _create_interval_columns(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Name the three rows of `values`: the estimate, its lower bound and its upper bound."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def count(
    predictions: PredictionsInput,
    audit: TableInput,
    out: str | Path | None = None,
    *,
    by: str | Sequence[str] = (),
    size_bins_um: Sequence[float | str] = (),
    volumes: TableInput | None = None,
    content: str | None = None,
    mass_laws: Mapping[str, Sequence[float | str]] | None = None,
    precision: float | None = None,
) -> pd.DataFrame:
    """Estimate each class's true count, with a 95 % interval, from a labelled audit.

    Parameters
    ----------
    predictions : str, pathlib.Path or pandas.DataFrame
        The table that `classify` produced.
    audit : str, pathlib.Path or pandas.DataFrame
        The table that `particlelab.audit` drew from `predictions`, labelled from the top without
        gaps. The label ``unsure`` widens the intervals.
    out : str or pathlib.Path, optional
        Where to write the result.
    by : str or sequence of str, optional
        Columns to group by, of `predictions` or of `volumes`.
    size_bins_um : sequence of float, optional
        Increasing bin edges. Particles below or above their range get an additional bin.
    volumes : str, pathlib.Path or pandas.DataFrame, optional
        A table with ``volume_m3``, or a saved particle set. Adds concentrations, whose intervals
        include Poisson counting noise.
    content : {"water", "biovolume"}, optional
        Adds the water content in g/m³, or the biovolume in mm³/m³. Requires `volumes`.
    mass_laws : mapping of str to (factor, exponent), optional
        For ``content="water"``, a class's relation ``mass_kg = factor * size_m**exponent``.
        Liquid classes and those named ``ice*`` have a default.
    precision : float, optional
        A target margin of error, as a fraction of the count. Adds ``more_labels``, the approximate
        number of additional audit labels that it requires.

    Returns
    -------
    pandas.DataFrame
        A row for each group, size bin and class. ``count`` is the estimate, ``low`` and ``high``
        are its bounds, and ``predicted`` is the uncorrected count. docs/formats.md lists all
        columns.

    Raises
    ------
    InputError
        If `audit` wasn't drawn from `predictions`, has no labels, or skips a row.

    Notes
    -----
    The estimate is the sum over strata of the stratum's size times the class's proportion among
    its audit labels. `particlelab.counting.estimator` has the equations of the intervals.

    Examples
    --------
    >>> import particlelab
    >>> model = particlelab.train(particlelab.simulate_particles(), "svm")
    >>> predictions = particlelab.classify(model, particlelab.simulate_particles(seed=1))
    >>> audit = particlelab.audit(predictions, 30)
    >>> audit["label"] = audit["id"].str.split("/").str[0]  # Simulated ids contain the class.
    >>> counts = particlelab.count(predictions, audit)
    >>> counts["label"].tolist()
    ['chaetognath', 'copepod', 'hydromedusa']
    >>> ((counts["low"] <= 20) & (20 <= counts["high"])).tolist()  # Each class has 20 particles.
    [True, True, True]
    """
    by = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    if out is not None:
        validate_table_path(Path(out))
        validate_output_path(Path(out), predictions, audit, volumes)
    if precision is not None and not 0 < precision < 1:
        raise InputError(
            f"precision={precision} must be a fraction of the count between 0 and 1, such as 0.1."
        )
    if "label" in by:
        raise InputError(f"by={by} must not contain 'label': counts are always grouped by label.")
    if content and volumes is None:
        raise InputError(f"content={content!r} requires volumes.")
    if mass_laws and content != "water":
        raise InputError(f"mass_laws requires content='water', not content={content!r}.")
    has_size_bins = len(size_bins_um) > 0
    size_columns = ["size_um", "size_px", "area_px"] if content or has_size_bins else []
    table = read_predictions(predictions, [*by, *size_columns, "frame"])
    strata, sampled_rows, labels = read_audit_labels(audit, table)
    audited = AuditedPredictions(table["label"], strata, sampled_rows, labels)
    if unpredicted_classes := audited.classes[audited.count_predictions(slice(None)) == 0].tolist():
        log.warning(
            "The audit has classes that were never predicted: %s. Check their spelling.",
            ", ".join(unpredicted_classes),
        )
    log.info("The audit has %d labels, of which %d are unsure.", len(labels), labels.isna().sum())

    volume_table = None if volumes is None else read_volumes(volumes, by, table)
    # The constant last column makes every key a non-empty tuple, even if `by` is empty.
    keys = compute_group_keys(table, volume_table, by).assign(_all=0)
    edges_um, bin_indices = assign_size_bins(table, size_bins_um)
    bin_count = len(edges_um) - 1
    domain_rows = keys.assign(_bin=bin_indices).groupby([*keys, "_bin"], sort=False).indices
    ordered_keys = keys.iloc[sorted(rows[0] for rows in domain_rows.values())]
    group_volumes_m3 = dict.fromkeys(ordered_keys.itertuples(index=False, name=None), 0.0)
    if volume_table is not None:
        # This adds the groups that have a volume but no particles: their count is zero.
        key_columns = [format_group_keys(volume_table[name]) for name in by]
        volume_keys = zip(*key_columns, [0] * len(volume_table), strict=True)
        for key, volume_m3 in zip(volume_keys, volume_table["volume_m3"], strict=True):
            group_volumes_m3[key] = group_volumes_m3.get(key, 0) + volume_m3
    if (group_count := len(group_volumes_m3) * bin_count) > MAX_GROUPS:
        raise InputError(
            f"by={by} and {bin_count} size bin(s) produce {group_count:,} groups; the maximum is "
            f"{MAX_GROUPS:,}. Group by a column with fewer distinct values."
        )

    rng, domain_tables = np.random.default_rng(0), []
    bulk_quantity = BulkQuantity(content, table, audited, mass_laws or {}) if content else None
    bin_rows = table.groupby(bin_indices).indices if bulk_quantity else {}
    domains = list(itertools.product(group_volumes_m3, range(bin_count)))
    for key, bin_index in create_progress_bar(domains, "Counting", " groups"):
        rows = domain_rows.get((*key, bin_index), np.empty(0, int))
        from_um, to_um = edges_um[bin_index : bin_index + 2]
        estimate = audited.estimate_domain_total(rows, rng)
        low, high = estimate.compute_interval()
        columns = dict(zip(by, key, strict=False))
        if has_size_bins:
            columns |= {"size_from_um": from_um, "size_to_um": to_um}
        columns |= {
            "label": audited.classes,
            "count": estimate.count,
            "low": low,
            "high": high,
            "predicted": audited.count_predictions(rows),
            "audited": estimate.audited_count,
            "unsure": estimate.unsure_count,
        }
        if volume_table is not None:
            volume_m3 = group_volumes_m3[key]
            if volume_m3 == 0 and len(rows):
                raise InputError(
                    f"volumes has no positive volume_m3 for the particles of "
                    f"{', '.join(key[:-1]) or 'the predictions'}."
                )
            divisor_m3 = volume_m3 or np.nan
            bounds = estimate.compute_poisson_interval(rng)
            per_m3 = np.array([estimate.count, *bounds]) / divisor_m3
            columns |= {"volume_m3": volume_m3, **_create_interval_columns("per_m3", per_m3)}
            if has_size_bins:
                width_um = np.nan_to_num(to_um - from_um, posinf=np.nan)
                columns |= _create_interval_columns("per_m3_um", per_m3 / width_um)
            if bulk_quantity:
                reference_rows = bin_rows.get(bin_index, np.arange(len(table)))
                totals = bulk_quantity.estimate_domain_total(rows, reference_rows, rng)
                columns |= _create_interval_columns(bulk_quantity.column, totals / divisor_m3)
        domain_tables.append(pd.DataFrame(columns))
    counts = pd.concat(domain_tables, ignore_index=True).round({"count": 1, "low": 1, "high": 1})
    if precision is not None:
        counts["more_labels"] = _estimate_additional_labels(
            counts, precision, len(labels), len(table)
        )
    if out is not None:
        write_table(counts, out)
    return counts
