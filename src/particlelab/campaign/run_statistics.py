"""Statistics of a `classify` run, accumulated while its results are streamed."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from particlelab.campaign.shard_job import ShardResult
from particlelab.core.metrics.intervals import compute_wilson_interval
from particlelab.core.models.classifier import Classifier
from particlelab.core.models.predictions import GIVEN_LABEL_COLUMN, REVIEW_COLUMN, SEEN_COLUMN
from particlelab.core.parallel import create_progress_bar
from particlelab.core.particles.particle_set import create_reject_table
from particlelab.io.reader import report_rejects
from particlelab.io.tables import write_table

log = logging.getLogger(__name__)

_MAX_FLAGGED_FRACTION = 0.2
"""A significantly larger fraction of flagged particles indicates a distribution shift."""
_MAX_LISTED_CLASSES = 12
_SIDECAR_HEADERS = {
    "rejects": b'"id","reason"\n',
    "volumes": b'"frame","particles","volume_m3","status"\n',
}


def _format_truncated_list(items: Sequence[str]) -> str:
    suffix = ", ..." if len(items) > _MAX_LISTED_CLASSES else ""
    return ", ".join(items[:_MAX_LISTED_CLASSES]) + suffix


class RunStatistics:
    """The class counts, rejected files and sampled volumes of one run.

    Parameters
    ----------
    source_name : str
        The input's name in messages.
    model : Classifier
    allow_empty : bool
        Whether an input without particles or usable frames is valid.
    """

    def __init__(self, source_name: str, model: Classifier, allow_empty: bool) -> None:
        self._source_name, self._allow_empty = source_name, allow_empty
        self._classes = model.classes
        self._reject_tables = [create_reject_table()]
        self._volume_tables: list[pd.DataFrame] = []
        self._predicted_label_counts: Counter[str] = Counter()
        self._given_label_counts: Counter[str] = Counter()
        self._scored_count = self._correct_count = self._seen_count = self._flagged_count = 0

    def _add_result(self, result: ShardResult) -> None:
        table, rejects, volumes = result
        if len(rejects):
            self._reject_tables.append(rejects)
        if volumes is not None:
            self._volume_tables.append(volumes)
        self._predicted_label_counts.update(table["label"].value_counts().to_dict())
        self._given_label_counts.update(table[GIVEN_LABEL_COLUMN].value_counts().to_dict())
        is_scored = table[GIVEN_LABEL_COLUMN].isin(self._classes) & ~table[SEEN_COLUMN]
        self._scored_count += is_scored.sum()
        self._correct_count += (is_scored & (table["label"] == table[GIVEN_LABEL_COLUMN])).sum()
        self._seen_count += table[SEEN_COLUMN].sum()
        if REVIEW_COLUMN in table:
            self._flagged_count += table[REVIEW_COLUMN].sum()

    def iter_predictions(self, results: Iterable[ShardResult]) -> Iterator[pd.DataFrame]:
        """Accumulate each result and yield its predictions, then report the rejected files."""
        with create_progress_bar(None, "Classifying", " particles") as progress_bar:
            for result in results:
                self._add_result(result)
                progress_bar.update(len(result.predictions))
                yield result.predictions
        frame_count = sum((volumes["status"] == "ok").sum() for volumes in self._volume_tables)
        usable_count = self._predicted_label_counts.total() + frame_count + int(self._allow_empty)
        report_rejects(self._source_name, usable_count, pd.concat(self._reject_tables))

    def log_summary(self) -> None:
        """Log the class counts, the agreement with any given labels, and the flagged particles."""
        particle_count = self._predicted_label_counts.total()
        class_counts = [
            f"{name} {count:,}" for name, count in self._predicted_label_counts.most_common()
        ]
        log.info(
            "Classified %s particles: %s.",
            f"{particle_count:,}",
            _format_truncated_list(class_counts) or "none",
        )
        if self._seen_count:
            log.info(
                "The model was trained on %s of them; see the column 'seen'.",
                f"{self._seen_count:,}",
            )
        if self._scored_count:
            log.info(
                "The predictions match %.1f%% of the %d given labels outside the training data.",
                100 * self._correct_count / self._scored_count,
                self._scored_count,
            )
        if unknown_labels := sorted(set(self._given_label_counts) - set(self._classes)):
            log.warning(
                "The input has directories or labels that aren't the model's classes: %s.",
                _format_truncated_list(unknown_labels),
            )
        if not self._flagged_count:
            return
        min_flagged_fraction, _ = compute_wilson_interval(self._flagged_count, particle_count)
        if min_flagged_fraction > _MAX_FLAGGED_FRACTION:
            log.warning(
                "This input is unlike the training data: %.0f%% of it is flagged in the column "
                "'review', and 5%% is expected. Run select, label its particles and fine-tune "
                "before relying on these predictions.",
                100 * self._flagged_count / particle_count,
            )
        else:
            log.info(
                "%s particle(s) are flagged as outliers; see the column 'review'.",
                f"{self._flagged_count:,}",
            )

    def write_sidecar_tables(self, output_path: Path) -> None:
        """Write ``<stem>.rejects.csv`` and ``<stem>.volumes.csv`` beside `output_path`.

        If a user has changed an existing table's header, ``.new.csv`` is written instead.
        """
        rejects = pd.concat(self._reject_tables)
        for name, tables in (
            ("rejects", [rejects] if len(rejects) else []),
            ("volumes", self._volume_tables),
        ):
            path = output_path.with_name(f"{output_path.stem}.{name}.csv")
            if path.exists() and not path.read_bytes().startswith(_SIDECAR_HEADERS[name]):
                log.warning("%s has been edited, so it is not overwritten.", path)
                path = path.with_suffix(".new.csv")
            if tables:
                write_table(tables, path)
                log.info("The %s are in %s.", name, path)
            else:  # A stale table from an earlier run would be mistaken for this run's.
                path.unlink(missing_ok=True)
