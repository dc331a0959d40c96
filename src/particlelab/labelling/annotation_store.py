"""Persist one annotator's labels, in an append-only log and in a table's ``label`` column."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from particlelab.core.errors import InputError
from particlelab.io.label_files import LABELLED_AT, LOG_VERSION, select_latest_labels
from particlelab.io.tables import append_rows, read_table, validate_table_path, write_table


class AnnotationStore:
    """A table of particles to label, with a write-ahead log of one annotator's labels.

    On opening, empty labels in the table are restored from the log.

    Parameters
    ----------
    table_path : pathlib.Path
        A table with the columns ``id`` and ``label``.
    annotator : str
        The value of the log's ``labeller`` column.
    log_path : pathlib.Path, optional
        Defaults to ``<table stem>.<annotator>.log.csv``, in the table's directory.

    Attributes
    ----------
    table : pandas.DataFrame
        The table's contents. An unlabelled row has an empty string as its label.
    """

    def __init__(self, table_path: Path, annotator: str, log_path: Path | None = None) -> None:
        validate_table_path(table_path)
        self._table_path, self._annotator = table_path, annotator
        safe_name = re.sub(r"[^\w-]+", "_", annotator)
        self._log_path = log_path or table_path.with_name(f"{table_path.stem}.{safe_name}.log.csv")
        self.table = self._read_table()
        if self._log_path.exists():
            self._restore_logged_labels()

    def _read_table(self) -> pd.DataFrame:
        table = read_table(self._table_path, ("id", "label", "design", "order", "suggestion"))
        if "id" not in table or "label" not in table or not table["id"].is_unique:
            raise InputError(
                f"table={self._table_path} needs a column 'id' of unique values, and a column "
                "'label'."
            )
        return table.astype({"id": "str", "label": "str"}).fillna({"label": ""})

    def _restore_logged_labels(self) -> None:
        """Fill in labels that reached the log but not the table, as after a crash."""
        entries = read_table(self._log_path)
        if not {LABELLED_AT, "format_version"} <= set(entries):
            raise InputError(
                f"log={self._log_path} exists, and isn't a label log: one has the columns "
                f"'{LABELLED_AT}' and 'format_version'."
            )
        latest_labels = select_latest_labels(entries).set_index("id")["label"]
        logged_labels = self.table["id"].map(latest_labels).fillna("")
        is_missing = (self.table["label"] == "") & (logged_labels != "")
        if is_missing.any():
            self.table.loc[is_missing, "label"] = logged_labels
            write_table(self.table, self._table_path)

    def write_label(self, particle_id: str, label: str) -> None:
        """Write `label` to the log, and then to the table. An empty string clears the label."""
        entry = {
            "id": particle_id,
            "label": label,
            "labeller": self._annotator,
            LABELLED_AT: datetime.now(UTC).isoformat(timespec="milliseconds"),
            "format_version": LOG_VERSION,
        }
        append_rows(pd.DataFrame([entry]), self._log_path)
        # Reload, because the file may have been edited, or extended by `select` or `audit`.
        self.table = self._read_table()
        self.table.loc[self.table["id"] == particle_id, "label"] = label
        write_table(self.table, self._table_path)
