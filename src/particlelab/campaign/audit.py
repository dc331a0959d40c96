"""Draw an audit: a probability sample of predictions, to be labelled manually."""

from pathlib import Path

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.counting.audit_design import DESIGN_VERSION, assign_strata
from particlelab.counting.audit_table import (
    AuditDesign,
    draw_audit_rows,
    hash_predictions,
    read_audit,
)
from particlelab.io.predictions import PredictionsInput, read_predictions
from particlelab.io.tables import validate_table_path, write_table


def audit(
    predictions: PredictionsInput, n: int, out: str | Path | None = None, *, seed: int = 0
) -> pd.DataFrame:
    """Draw a stratified random sample of predictions, whose labels `count` needs.

    The strata are defined by predicted class and confidence. Every prefix of the table is a valid
    sample, so labelling may stop at any row but must not skip one. The table omits the predicted
    labels, which would bias the annotator.

    Parameters
    ----------
    predictions : str, pathlib.Path or pandas.DataFrame
        The table that `classify` produced.
    n : int
        The sample size. If there are fewer particles, all are drawn.
    out : str or pathlib.Path, optional
        Where to write the table. An existing audit of these predictions is extended to `n` rows,
        and retains its rows, labels, added columns and seed.
    seed : int, default 0
        The seed of a new audit.

    Returns
    -------
    pandas.DataFrame
        A row for each sampled particle, with the columns ``id``, ``label`` (to be filled in),
        ``order``, ``stratum`` and ``design``.

    Raises
    ------
    InputError
        If `out` exists and isn't an audit of `predictions`. The file is not modified.

    Examples
    --------
    >>> import particlelab
    >>> model = particlelab.train(particlelab.simulate_particles(), "svm")
    >>> predictions = particlelab.classify(model, particlelab.simulate_particles(seed=1))
    >>> sample = particlelab.audit(predictions, 10, "audit.csv")
    >>> sample.columns.tolist()
    ['id', 'label', 'order', 'stratum', 'design']
    >>> extended = particlelab.audit(predictions, 15, "audit.csv")
    >>> extended["id"].tolist()[:10] == sample["id"].tolist()
    True
    """
    if n < 1:
        raise InputError(f"n={n} must be at least 1.")
    table = read_predictions(predictions)
    strata, existing_audit = assign_strata(table), pd.DataFrame()
    design = AuditDesign(DESIGN_VERSION, seed, hash_predictions(table, strata))
    if out is not None:
        validate_table_path(Path(out))
        if Path(out).exists():
            try:
                existing_audit, _, design = read_audit(out, table, strata)
            except InputError as error:
                raise InputError(f"out={out} exists, and was not modified: {error}") from None
    sampled_rows = draw_audit_rows(table, strata, max(n, len(existing_audit)), design)
    sample = pd.DataFrame(
        {
            "id": table["id"].iloc[sampled_rows].to_numpy(),
            "label": "",
            "order": np.arange(len(sampled_rows)) + 1,
            # Numbered by first appearance: the stratum index would reveal the predicted class.
            "stratum": pd.factorize(strata[sampled_rows])[0] + 1,
            "design": str(design),
        }
    )
    annotations = existing_audit.drop(columns=sample.columns.drop("label"), errors="ignore")
    sample = sample.assign(**annotations.reset_index(drop=True)).fillna({"label": ""})
    if out is not None:
        write_table(sample, out)
    return sample
