"""Compare `audit` and `count` with a pandas script, on simulated predictions of nine classes."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from alternatives import tables
from timing import TimeComparison, measure_command, measure_min_time_s, measure_process

import particlelab
from particlelab.io.tables import write_table

CLASSES = np.array(["APP", "CHA", "COP", "CTE", "DIA", "HYD", "INV", "SHR", "SIP"])


def _simulate_predictions(row_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    alphas = np.linspace(0.01, 0.1, len(CLASSES))
    probabilities = rng.dirichlet(alphas, row_count).astype(np.float32)
    columns = {
        "id": [f"tow-{row // 2500}/{row % 2500}.jpg" for row in range(row_count)],
        "label": CLASSES[probabilities.argmax(axis=1)],
        "confidence": probabilities.max(axis=1),
        **{f"p_{name}": column for name, column in zip(CLASSES, probabilities.T, strict=True)},
        "size_px": rng.lognormal(4, 0.5, row_count),
        "area_px": rng.integers(100, 5000, row_count),
    }
    return pd.DataFrame(columns)


def _measure_min_process_time_s(
    measure: Callable[..., tuple[float, float]], *arguments: object
) -> float:
    return min(measure(*arguments)[0] for _ in range(3))


def _compare_at_size(directory: Path, row_count: int) -> Iterator[TimeComparison]:
    names = ("predictions", "audit", "alternative-audit", "counts")
    predictions, audit, alternative_audit, counts = (directory / f"{name}.csv" for name in names)
    write_table(table := _simulate_predictions(row_count), predictions)
    measure_script = partial(measure_process, sys.executable, tables.__file__)

    def run_without_audit[Result](function: Callable[..., Result], *arguments: object) -> Result:
        audit.unlink(missing_ok=True)  # An existing audit would be extended, not drawn.
        return function(*arguments)

    yield TimeComparison(
        f"`audit`, {row_count:,} rows",
        measure_min_time_s(partial(run_without_audit, particlelab.audit, predictions, 256, audit)),
        measure_min_time_s(partial(tables.draw_audit, predictions, alternative_audit)),
    )
    yield TimeComparison(
        f"`particlelab audit`, {row_count:,} rows",
        _measure_min_process_time_s(
            run_without_audit, measure_command, "audit", predictions, "-n", 256, "--out", audit
        ),
        _measure_min_process_time_s(measure_script, "audit", predictions, alternative_audit),
    )
    sample = pd.read_csv(audit)
    sample["label"] = sample["id"].map(table.set_index("id")["label"])
    sample.to_csv(audit, index=False)
    yield TimeComparison(
        f"`count`, {row_count:,} rows",
        measure_min_time_s(partial(particlelab.count, predictions, audit, counts)),
        measure_min_time_s(partial(tables.estimate_counts, predictions, alternative_audit, counts)),
    )
    yield TimeComparison(
        f"`particlelab count`, {row_count:,} rows",
        _measure_min_process_time_s(
            measure_command, "count", predictions, "--audit", audit, "--out", counts
        ),
        _measure_min_process_time_s(
            measure_script, "count", predictions, alternative_audit, counts
        ),
    )


def compare_counting() -> Iterator[TimeComparison]:
    """Time `audit` and `count`, as functions and as commands, at two table sizes."""
    for row_count in (10_000, 1_000_000):
        with tempfile.TemporaryDirectory() as directory:
            yield from _compare_at_size(Path(directory), row_count)
