"""A stratified audit and its counts in pandas, as functions and as a script.

Usage: python tables.py audit PREDICTIONS OUT, or python tables.py count PREDICTIONS AUDIT OUT
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd


def _read_with_strata(predictions_path: str | Path) -> pd.DataFrame:
    table = pd.read_csv(predictions_path, usecols=["id", "label", "confidence"])
    rank = table.groupby("label")["confidence"].rank(method="first", pct=True)
    return table.assign(stratum=table.groupby(["label", np.digitize(rank, [0.1, 0.35])]).ngroup())


def draw_audit(predictions_path: str | Path, output_path: str | Path) -> None:
    """Write a stratified sample of about 256 rows, with proportional allocation."""
    table = _read_with_strata(predictions_path)
    sample = table.groupby("stratum").sample(frac=256 / len(table), random_state=0)
    sample[["id", "label", "stratum"]].to_csv(output_path, index=False)


def estimate_counts(
    predictions_path: str | Path, audit_path: str | Path, output_path: str | Path
) -> None:
    """Write each class's median count and 95 % interval, from a stratified bootstrap."""
    stratum_sizes = _read_with_strata(predictions_path)["stratum"].value_counts()
    sample, rng = pd.read_csv(audit_path), np.random.default_rng(0)
    contingency = pd.crosstab(sample["stratum"], sample["label"])
    replicates = sum(
        stratum_sizes[stratum] * rng.multinomial(row.sum(), row / row.sum(), 2000) / row.sum()
        for stratum, row in contingency.iterrows()
    )
    quantiles = pd.DataFrame(replicates, columns=contingency.columns).quantile([0.025, 0.5, 0.975])
    quantiles.T.to_csv(output_path)


COMMANDS: dict[str, Callable[..., None]] = {"audit": draw_audit, "count": estimate_counts}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](*sys.argv[2:])
