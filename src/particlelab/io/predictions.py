"""Read the predictions table that `classify` writes."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from particlelab.core.errors import InputError
from particlelab.core.files import require_path
from particlelab.core.models.predictions import REQUIRED_COLUMNS
from particlelab.io.tables import encode_csv, unescape_formulas

type PredictionsInput = str | Path | pd.DataFrame
_NUMERIC_COLUMN_TYPES = {
    "confidence": pa.float32(),
    **dict.fromkeys(("size_um", "size_px", "area_px", "novelty"), pa.float64()),
}


def has_prediction_header(content: bytes) -> bool:
    """Return whether CSV `content` starts with the header that `classify` writes."""
    header = encode_csv(pd.DataFrame(columns=list(REQUIRED_COLUMNS), dtype="str"))
    return content.startswith(header.rstrip())


def _read_columns(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    if path.suffix.lower() == ".parquet":
        names = [name for name in pq.read_schema(path).names if name in columns]
        return pd.read_parquet(path, columns=names)
    parse_options = pyarrow.csv.ParseOptions(newlines_in_values=True)
    with pyarrow.csv.open_csv(path, parse_options=parse_options) as reader:
        names = [name for name in reader.schema.names if name in columns]
    types = {name: _NUMERIC_COLUMN_TYPES.get(name, pa.string()) for name in names}
    convert_options = pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types))
    table = pyarrow.csv.read_csv(path, parse_options=parse_options, convert_options=convert_options)
    return unescape_formulas(table.to_pandas())


def read_predictions(
    source: PredictionsInput, optional_columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Read and validate `id`, `label`, `confidence`, and the `optional_columns` that exist."""
    columns = list(dict.fromkeys([*REQUIRED_COLUMNS, *optional_columns]))
    name = "The table" if isinstance(source, pd.DataFrame) else str(source)
    hint = "Pass the unmodified output of `classify`."
    try:
        table = (
            source
            if isinstance(source, pd.DataFrame)
            else _read_columns(require_path(source), columns)
        )
    except pa.ArrowException as error:
        raise InputError(f"{name} can't be read as predictions ({error}). {hint}") from None
    for column in REQUIRED_COLUMNS:
        if column not in table or table[column].isna().any():
            raise InputError(f"{name} must have a value for '{column}' in every row. {hint}")
    if table.empty:
        raise InputError(f"{name} contains no particles.")
    table = table.filter(columns).astype({"id": "str", "label": "str", "confidence": "float32"})
    if not table["id"].is_unique:
        duplicate_id = table["id"][table["id"].duplicated()].iloc[0]
        raise InputError(
            f"{name} has the duplicate id '{duplicate_id}', so labels can't be matched to its rows."
        )
    return table.reset_index(drop=True)
