"""Read CSV, Excel and Parquet tables, and write tables with spreadsheet formulas escaped."""

import csv
import io
import itertools
import os
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from particlelab.core.errors import InputError
from particlelab.core.files import require_path, write_file_atomically

TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
TABLE_SUFFIXES = {*TEXT_SUFFIXES, ".parquet", ".xlsx"}
MAX_TEXT_TABLE_BYTES = 256 * 2**20
MAX_PARQUET_CELLS = 100_000_000
_DELIMITERS = "\t;|,"
_HEADER_SEARCH_LINES = 30
_ROWS_PER_CHUNK = 5000
_FORMULA_START_PATTERN = r"[=+\-@\t\r]"

type _Row = tuple[int, list[str], str]
"""A row's line number, cells and delimiter."""


def unescape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Remove the apostrophes with which `write_table` escapes spreadsheet formulas."""
    pattern = f"^'({_FORMULA_START_PATTERN})"
    unescaped_columns = {
        name: table[name].str.replace(pattern, r"\1", regex=True)
        for name in table.select_dtypes("str")
        if table[name].str.startswith("'").any()
    }
    return table.assign(**unescaped_columns)


def _score_header(cells: Iterable[str], expected_columns: Collection[str]) -> tuple[int, int]:
    """Score a candidate header row by its number of expected names, then of all names."""
    names = [cell.strip().lower() for cell in cells if cell.strip()[:1].isalpha()]
    return len(set(names) & set(expected_columns)), len(names)


def _iter_text_rows(file: BinaryIO, expected_columns: Collection[str]) -> Iterator[_Row]:
    """Yield the header and subsequent rows, using the line and delimiter that score highest."""
    with io.TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
        first_lines = list(itertools.islice(text, _HEADER_SEARCH_LINES)) or [""]

        def score_candidate(candidate: tuple[int, str]) -> tuple[int, int]:
            line_index, delimiter = candidate
            cells = next(csv.reader([first_lines[line_index]], delimiter=delimiter), [])
            return _score_header(cells, expected_columns)

        candidates = itertools.product(range(len(first_lines)), _DELIMITERS)
        header_index, delimiter = max(candidates, key=score_candidate)
        lines = itertools.chain(first_lines[header_index:], text)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in reader:
            yield header_index + reader.line_num, list(map(str.strip, row)), delimiter


def _iter_sheet_cells(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()
    for row in sheet.iter_rows(values_only=True):
        yield ["" if cell is None else str(cell).strip() for cell in row]


def _iter_workbook_rows(file: BinaryIO, expected_columns: Collection[str]) -> Iterator[_Row]:
    """Yield the header and subsequent rows of the first sheet whose header scores highest."""
    import openpyxl

    try:
        _validate_table_size(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        with warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            scores = {
                (sheet, row_index): _score_header(cells, expected_columns)
                for sheet in sheets
                for row_index, cells in enumerate(
                    itertools.islice(_iter_sheet_cells(sheet), _HEADER_SEARCH_LINES)
                )
            }
            best_sheet, header_index = max(scores, key=scores.__getitem__)
            best_score = scores[best_sheet, header_index]
            is_tied = any(
                sheet is not best_sheet and score == best_score
                for (sheet, _), score in scores.items()
            )
            if best_score[0] and is_tied:
                raise InputError("several sheets have the expected columns; keep only one")
            rows = enumerate(_iter_sheet_cells(best_sheet), 1)
            for line_number, cells in itertools.islice(rows, header_index, None):
                yield line_number, cells, ","
    except Exception as error:  # openpyxl's exceptions have no common base class.
        raise csv.Error(error) from None


def _validate_table_size(size_bytes: int) -> None:
    if size_bytes > MAX_TEXT_TABLE_BYTES:
        raise csv.Error(f"it is over the limit of {MAX_TEXT_TABLE_BYTES // 2**20} MB; use Parquet")


def _validate_unique_columns(names: list[str], path: Path) -> None:
    for name, occurrence_count in Counter(names).items():
        if occurrence_count > 1:
            raise InputError(f"{path} has two columns named '{name}'.")


def _read_parquet(file: BinaryIO) -> pd.DataFrame:
    metadata = pq.read_metadata(file)
    if metadata.num_rows * metadata.num_columns > MAX_PARQUET_CELLS:
        raise csv.Error(f"it is over the limit of {MAX_PARQUET_CELLS:,} cells")
    table = pd.read_parquet(file)
    table = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
    return table.set_axis(table.index + 1)


def _read_cells(file: BinaryIO, path: Path, expected_columns: Collection[str]) -> pd.DataFrame:
    _validate_table_size(file.seek(0, io.SEEK_END))
    file.seek(0)
    iter_rows = _iter_workbook_rows if path.suffix.lower() == ".xlsx" else _iter_text_rows
    non_empty_rows = (row for row in iter_rows(file, expected_columns) if any(row[1]))
    _, header, delimiter = next(non_empty_rows, (0, [], ","))
    named_indices = [index for index, name in enumerate(header) if name]
    _validate_unique_columns([header[index] for index in named_indices], path)
    chunks: list[pd.DataFrame] = []
    while not chunks or len(chunks[-1]):
        line_numbers, rows = [], []
        for line_number, cells, _ in itertools.islice(non_empty_rows, _ROWS_PER_CHUNK):
            if any(cells[len(header) :]):
                raise InputError(
                    f"{path}, line {line_number}: {len(cells)} values for {len(header)} columns. "
                    f"Put quotes around values that contain '{delimiter}'."
                )
            if cells != header:
                cells += [""] * (len(header) - len(cells))
                line_numbers.append(line_number)
                rows.append(cells[: len(header)])
        columns = list(zip(*rows, strict=True)) or [()] * len(header)
        arrays = {header[i]: pa.array(columns[i], pa.large_string()) for i in named_indices}
        chunks.append(
            pa.table(arrays).to_pandas().set_axis(line_numbers) if arrays else pd.DataFrame()
        )
    table = unescape_formulas(pd.concat(chunks))
    table.attrs["decimal_comma"] = delimiter == ";"
    return table


def read_table(
    path: str | Path,
    expected_columns: Collection[str] = ("id", "label"),
    content: bytes | None = None,
) -> pd.DataFrame:
    """Read a delimited text, Excel or Parquet table.

    Parameters
    ----------
    path : str or Path
    expected_columns : collection of str
        Lower-case names that identify the header row. Matching columns are renamed to lower case.
    content : bytes, optional
        The file's content. If provided, `path` only determines the format and appears in messages.

    Returns
    -------
    DataFrame
        Indexed by line number. Except in Parquet, every cell is a string, and empty cells are "".
    """
    path = require_path(path) if content is None else Path(path)
    try:
        with path.open("rb") if content is None else io.BytesIO(content) as file:
            is_parquet = path.suffix.lower() == ".parquet"
            table = _read_parquet(file) if is_parquet else _read_cells(file, path, expected_columns)
    except UnicodeDecodeError:
        raise InputError(f"{path} isn't UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (csv.Error, pa.ArrowException) as error:
        raise InputError(f"{path} can't be read as a table: {error}") from None
    table = table.rename(
        columns=lambda name: name.lower() if name.lower() in expected_columns else name
    )
    _validate_unique_columns(list(table), path)
    if table.empty:
        raise InputError(f"{path} has no rows.")
    return table


def _escape_formulas(table: pa.Table) -> pa.Table:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    pattern, replacement = f"^({_FORMULA_START_PATTERN})", r"'\1"
    columns = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            is_number = pc.match_substring_regex(column, r"^[+-][\d.]+$")
            escaped = pc.replace_substring_regex(column, pattern, replacement)
            column = pc.if_else(is_number, column, escaped)
        columns.append(column)
    return pa.table(columns, [re.sub(pattern, replacement, name) for name in table.column_names])


def encode_csv(table: pd.DataFrame, **options: Any) -> bytes:
    """Encode `table` as CSV with formulas escaped. `options` are pyarrow's `WriteOptions`."""
    buffer = io.BytesIO()
    escaped = _escape_formulas(pa.Table.from_pandas(table, preserve_index=False))
    pyarrow.csv.write_csv(escaped, buffer, pyarrow.csv.WriteOptions(**options))
    return buffer.getvalue()


def append_rows(table: pd.DataFrame, path: Path) -> None:
    """Append rows to a CSV file in a single write, and flush them to disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) as file:
        file.write(encode_csv(table, include_header=file.tell() == 0))
        os.fsync(file.fileno())


def validate_table_path(path: Path, extra_suffixes: Sequence[str] = ()) -> None:
    """Raise `InputError` unless `path` can be a CSV or Parquet file, or has an extra suffix."""
    if path.is_dir():
        raise InputError(f"{path} is a directory. Specify an output file.")
    if path.suffix.lower() not in (suffixes := (".csv", ".parquet", *extra_suffixes)):
        raise InputError(f"Can't write {path}: the name must end in {' or '.join(suffixes)}.")


def write_table(chunks: pd.DataFrame | Iterable[pd.DataFrame], path: str | Path) -> None:
    """Write a table, or an iterable of its chunks, atomically as CSV or Parquet."""
    path = Path(path)
    validate_table_path(path)
    is_csv = path.suffix.lower() == ".csv"
    frames = [chunks] if isinstance(chunks, pd.DataFrame) else chunks
    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    stream = map(_escape_formulas, tables) if is_csv else tables
    with write_file_atomically(path) as temporary_path:
        first_table = next(stream)
        writer_type = pyarrow.csv.CSVWriter if is_csv else pq.ParquetWriter
        with writer_type(str(temporary_path), first_table.schema) as writer:
            for table in itertools.chain([first_table], stream):
                writer.write_table(table.cast(first_table.schema))
