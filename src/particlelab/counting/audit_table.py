"""Read an audit table, and validate it against the predictions that it was drawn from."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from particlelab.core.errors import InputError
from particlelab.core.particles.labels import normalise_labels
from particlelab.counting.audit_design import DESIGN_VERSION, assign_strata, draw_audit
from particlelab.io.label_files import UNSURE
from particlelab.io.tables import read_table

AUDIT_COLUMNS = ("id", "label", "order", "stratum", "design")
_ROWS_PER_HASH_CHUNK = 100_000
"""Chunks are hashed without a separator, so this value is part of the stored format."""


class AuditDesign(NamedTuple):
    """The parameters that reproduce a draw. Its string is the value of the ``design`` column."""

    version: int
    seed: int
    predictions_hash: str

    def __str__(self) -> str:
        return f"v{self.version}-seed{self.seed}-of-{self.predictions_hash}"


class AuditLabels(NamedTuple):
    """The labelled rows of an audit, in the order drawn."""

    strata: np.ndarray
    """The stratum of every prediction."""
    sampled_rows: np.ndarray
    """The index of each labelled particle in the predictions."""
    labels: pd.Series
    """Missing where the annotator was unsure."""


def hash_predictions(predictions: pd.DataFrame, strata: np.ndarray) -> str:
    """Return 12 hexadecimal digits of a SHA-256 of the strata, ids and predicted labels."""
    digest = hashlib.sha256(strata.astype("<i4").tobytes())
    for start in range(0, len(predictions), _ROWS_PER_HASH_CHUNK):
        chunk = predictions.iloc[start : start + _ROWS_PER_HASH_CHUNK]
        # Join in Arrow: creating a Python string for each row would dominate the run time.
        lines = pa.table({"": chunk["id"] + "\t" + chunk["label"]})[0].combine_chunks()
        line_list = pa.LargeListArray.from_arrays([0, len(lines)], lines)
        digest.update(pc.binary_join(line_list, pa.scalar("\n", lines.type))[0].as_buffer())
    return digest.hexdigest()[:12]


def draw_audit_rows(
    predictions: pd.DataFrame, strata: np.ndarray, sample_size: int, design: AuditDesign
) -> np.ndarray:
    """Return the row indices that `design` samples, in labelling order.

    From version 2, the seed includes the hash of the predictions. Otherwise a model that was
    fine-tuned on an earlier audit's labels would be audited on the same particles.
    """
    seed_offset = int(design.predictions_hash, 16) if design.version > 1 else 0
    return draw_audit(predictions, strata, sample_size, design.seed + seed_offset)


def _parse_design(column: pd.Series, source_name: str) -> AuditDesign:
    values = set(column.astype("str").fillna("").str.lower()) - {""}
    match = re.fullmatch(r"v(\d+)-seed(\d+)-of-(\w+)", values.pop()) if len(values) == 1 else None
    if match is None:
        raise InputError(
            f"{source_name}: the column 'design' must contain only the value that `audit` wrote. "
            "It has been edited, or combines several audits."
        )
    design = AuditDesign(int(match[1]), int(match[2]), match[3])
    if design.version > DESIGN_VERSION:
        raise InputError(
            f"{source_name} was drawn by a later release: its design version is {design.version}, "
            f"and the maximum is {DESIGN_VERSION}. Upgrade particlelab."
        )
    return design


def read_audit(
    source: str | Path | pd.DataFrame, predictions: pd.DataFrame, strata: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray, AuditDesign]:
    """Read an audit table, and validate its ids by repeating the draw.

    Returns
    -------
    table : pandas.DataFrame
        Sorted in the order drawn, and indexed by line number.
    sampled_rows : numpy.ndarray
        The index in `predictions` of each row of `table`.
    design : AuditDesign
    """
    if isinstance(source, pd.DataFrame):
        source_name, table = "The audit", source.set_axis(range(1, len(source) + 1))
    else:
        source_name, table = str(source), read_table(source, AUDIT_COLUMNS)
    if missing_columns := [name for name in ("id", "label", "design") if name not in table]:
        raise InputError(
            f"{source_name} has no column '{missing_columns[0]}'. Counts require the table that "
            "`audit` drew: labels that were sampled in another way, or used in training, would "
            "bias them."
        )
    design = _parse_design(table["design"], source_name)
    if design.predictions_hash != (actual_hash := hash_predictions(predictions, strata)):
        raise InputError(
            f"{source_name} was drawn from other predictions: their hash is "
            f"{design.predictions_hash}, and the hash of these is {actual_hash}."
        )

    sampled_rows = draw_audit_rows(predictions, strata, len(table), design)
    # macOS and spreadsheets use different Unicode normalisation forms.
    sampled_ids = pd.Index(predictions["id"].iloc[sampled_rows].str.normalize("NFC"))
    draw_indices = sampled_ids.get_indexer_for(table["id"].astype("str").str.normalize("NFC"))
    is_invalid = (draw_indices < 0) | pd.Index(draw_indices).duplicated()
    if is_invalid.any():
        line_number = table.index[is_invalid.argmax()]
        raise InputError(
            f"{source_name}, line {line_number}: id '{table.loc[line_number, 'id']}' isn't one of "
            f"the {len(table)} particles drawn, or is duplicated. Rows mustn't be added or "
            "removed, and ids must stay as text."
        )
    return table.iloc[np.argsort(draw_indices)], sampled_rows, design


def read_audit_labels(source: str | Path | pd.DataFrame, predictions: pd.DataFrame) -> AuditLabels:
    """Read an audit's labels. The labelled rows must be a non-empty prefix of the draw."""
    strata = assign_strata(predictions)
    table, sampled_rows, _ = read_audit(source, predictions, strata)
    labels = normalise_labels(
        table["label"].astype("str"), [*predictions["label"].unique(), UNSURE]
    )
    is_labelled = labels.notna().to_numpy()
    label_count = int(is_labelled.sum())
    if label_count == 0:
        raise InputError("The audit has no labels yet. Fill in its column 'label', from the top.")
    if not is_labelled[:label_count].all():
        line_number = table.index[is_labelled.argmin()]
        raise InputError(
            f"The audit skips id '{table.loc[line_number, 'id']}' (line {line_number}). Skipping "
            f"ambiguous particles biases the counts, so label it or write '{UNSURE}'."
        )
    labels = labels.mask(labels == UNSURE)
    return AuditLabels(strata, sampled_rows[:label_count], labels.iloc[:label_count])
