"""The predictions table: its column names, their order, and how to read them back."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

REQUIRED_COLUMNS = ("id", "label", "confidence")
"""The leading columns of every predictions table."""
SEEN_COLUMN = "seen"
"""Whether the particle is in the model's training or validation data."""
REVIEW_COLUMN = "review"
"""Whether the particle's novelty is above 1. Only a model that estimates novelty has it."""
GIVEN_LABEL_COLUMN = "given_label"
"""The source's label, beside the predicted ``label``."""
PROBABILITY_PREFIX = "p_"


def create_prediction_table(
    particle_table: pd.DataFrame,
    classes: Sequence[str],
    probabilities: np.ndarray,
    in_training_data: np.ndarray,
    novelty: np.ndarray | None = None,
) -> pd.DataFrame:
    """Join a model's outputs to the particles' columns, as docs/formats.md specifies.

    A source column whose name collides with an output column gets the prefix ``given_``.
    """
    source_columns = particle_table.drop(columns=["id", "content_hash"])
    size_names = [name for name in ("size_px", "size_um") if name in source_columns]
    output_columns = pd.DataFrame(
        {
            "id": particle_table["id"],
            "label": pd.array(classes, dtype="str")[probabilities.argmax(axis=1)],
            "confidence": probabilities.max(axis=1),
            **{PROBABILITY_PREFIX + name: probabilities[:, i] for i, name in enumerate(classes)},
            **source_columns[size_names],
            SEEN_COLUMN: in_training_data,
            **({} if novelty is None else {"novelty": novelty, REVIEW_COLUMN: novelty > 1}),
        }
    )
    source_columns = source_columns.drop(columns=size_names).rename(
        columns=lambda name: f"given_{name}" if name in output_columns else name
    )
    return pd.concat([output_columns, source_columns], axis=1)


def get_probabilities(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return a predictions table's probabilities, with one column named after each class."""
    # The source's columns follow SEEN_COLUMN, and may have names such as p_value.
    columns = predictions.loc[:, :SEEN_COLUMN].filter(regex=f"^{PROBABILITY_PREFIX}")
    return columns.rename(columns=lambda name: name.removeprefix(PROBABILITY_PREFIX))
