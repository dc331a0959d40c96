"""Read a table of measured features, without images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError, create_unknown_name_error
from particlelab.core.particles.feature_names import PAPER_FEATURES
from particlelab.core.particles.particle_set import ParticleSet, SetInfo, compute_content_hash
from particlelab.io.columns import parse_numbers, validate_no_totals_row


def parse_feature_table(
    table: pd.DataFrame, path: Path, features: Sequence[str] | None
) -> ParticleSet:
    """Convert a table of features to a particle set without images.

    Parameters
    ----------
    table : DataFrame
        A table from `read_table`.
    path : Path
        The table's path, for default ids and error messages.
    features : sequence of str or None
        The feature columns. If None, `PAPER_FEATURES` if the table has all of them, and
        otherwise every numeric column.
    """
    features = None if features is None else [name.lower() for name in features]
    if table.columns.str.lower().is_unique:
        table = table.rename(columns=str.lower)
    validate_no_totals_row(table, path)
    if features is None and set(PAPER_FEATURES) <= set(table):
        features = PAPER_FEATURES
    for name in features or ():
        if name not in table:
            raise create_unknown_name_error(f"column of {path}", name, table.columns)
    candidates = features or sorted(set(table) - {"id", "label", "content_hash"})
    parsed = {name: parse_numbers(table, name, path) for name in candidates}
    numeric_columns = {name: column for name, column in parsed.items() if column is not None}
    if features and (non_numeric := set(parsed) - set(numeric_columns)):
        raise InputError(f"{path}: column '{min(non_numeric)}' contains no numbers.")
    if not numeric_columns:
        raise InputError(f"{path} has no numeric columns to use as features.")

    # A row without any number, such as a comment, isn't a particle.
    table = table.assign(**numeric_columns).dropna(subset=list(numeric_columns), how="all")
    table = table.reset_index(drop=True)
    if "id" not in table:
        table.insert(0, "id", [f"{path.name}:{index + 1}" for index in range(len(table))])
    if "label" not in table:
        table.insert(1, "label", None)
    table = table.astype({"id": "str", "label": "str"})
    # Hash in single precision, so that a spreadsheet's rounding to 15 digits changes no hash.
    values = table[sorted(numeric_columns)].to_numpy(np.float32)
    table = table.assign(
        label=table["label"].mask(table["label"] == ""),
        content_hash=np.array([compute_content_hash(row) for row in values], dtype=np.uint64),
    )
    info = SetInfo(kind="features", features=tuple(numeric_columns), features_by="source")
    return ParticleSet(table, None, info)
