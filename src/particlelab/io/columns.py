"""Convert the text columns of a user's table to numbers."""

import logging
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from particlelab.core.errors import InputError

log = logging.getLogger(__name__)

_MISSING_VALUE_MARKERS = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_TOTALS_ROW_PATTERN = r"(grand )?(totals?|sum|mean|average):?"
_THOUSANDS_PATTERN = r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"
_NUMBER_LIKE_PATTERN = r"\W?[\d.,\s']+([eE][+-]?\d+)?\W*"
_CODE_PATTERN = r"^(?:0\d|\d{16})"
"""Values that would lose a leading zero or trailing digits if converted to float."""


def validate_no_totals_row(table: pd.DataFrame, path: Path) -> None:
    """Raise `InputError` if `table` has a totals row, which would be read as data."""
    is_totals_row = table.iloc[:, 0].astype("str").str.fullmatch(_TOTALS_ROW_PATTERN, case=False)
    if is_totals_row.any():
        raise InputError(f"{path}, line {is_totals_row.idxmax()} is a totals row. Delete it.")


def parse_numbers(table: pd.DataFrame, column: str, path: Path) -> pd.Series | None:
    """Parse a column as floats, accepting decimal commas.

    Parameters
    ----------
    table : DataFrame
        A table from `read_table`, indexed by line number.
    column : str
    path : Path
        The table's path, for error messages.

    Returns
    -------
    Series or None
        None if the column is empty or mostly text.

    Raises
    ------
    InputError
        If a mostly numeric column contains an invalid or ambiguous number.
    """
    cells = table[column]
    if not pd.api.types.is_string_dtype(cells):
        return cells.astype(float) if pd.api.types.is_numeric_dtype(cells) else None
    cells = cells.mask(cells.str.lower().isin(_MISSING_VALUE_MARKERS)).str.replace("\u2212", "-")
    has_comma = cells.str.contains(",", regex=False)
    # "1,234" is valid in both notations; one "0,5" or "12,25" determines the whole column's.
    has_decimal_comma = (has_comma & ~cells.str.fullmatch(_THOUSANDS_PATTERN)).any()
    if has_comma.any() and (has_decimal_comma or table.attrs.get("decimal_comma")):
        # A point is ambiguous in such a column, so "?" makes the cell fail to parse.
        has_point = cells.str.contains(".", regex=False)
        cells = cells.mask(has_point, cells + "?").str.replace(",", ".")
    is_valid = pd.to_numeric(cells, errors="coerce").notna()
    is_invalid = cells.notna() & ~is_valid
    if not is_invalid.any():
        return cells.astype(float).replace([np.inf, -np.inf], np.nan) if is_valid.any() else None
    if cells.str.fullmatch(_NUMBER_LIKE_PATTERN).sum() * 2 < cells.count():
        return None
    line_number = is_invalid.idxmax()
    raise InputError(
        f"{path}, line {line_number}: '{table.loc[line_number, column]}' in column '{column}' "
        "isn't a valid number. Write numbers like 1234.5, without units or thousands separators."
    )


def _infer_column_dtype(table: pd.DataFrame, column: str, path: Path) -> pd.Series:
    cells = table[column].replace("", None)
    numbers = None
    if not column.lower().endswith("_id") and not cells.str.contains(_CODE_PATTERN).any():
        try:
            numbers = pd.Series(pc.cast(pa.array(cells), pa.float64()), cells.index, float)
        except pa.ArrowInvalid:
            if cells.dropna().head(100).str.match(r"\W?\d").any():
                try:
                    numbers = parse_numbers(table, column, path)
                except InputError as error:
                    log.warning("%s Until then, the column is read as text.", error)
    return cells if numbers is None or numbers.isna().all() else numbers


def infer_dtypes(
    table: pd.DataFrame, path: Path, text_columns: Collection[str] = ()
) -> pd.DataFrame:
    """Convert the columns that contain only numbers to floats.

    Ids, codes such as ``007``, and `text_columns` remain text.
    """
    candidates = [name for name in table.select_dtypes("str") if name not in text_columns]
    columns = {
        name: _infer_column_dtype(table, name, path) if name in candidates else table[name]
        for name in table
    }
    return pd.DataFrame(columns, table.index)
