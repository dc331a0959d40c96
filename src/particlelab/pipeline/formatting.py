"""Format values, tables and verdicts as Markdown, for the reports and their index."""

import re

import pandas as pd

VERDICTS = {True: "Held", False: "Didn't hold", None: "Couldn't be tested"}
"""The display name of each value of a claim's `held`."""


def escape_markdown(value: object) -> str:
    """Convert `value` to one line of text, with Markdown's special characters escaped."""
    return re.sub(r"([\\`*\[\]<>|$&#~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(value).split()))


def format_percentages(fractions: pd.Series) -> str:
    """Format `fractions` as in "tree 91.0%, svm 95.0%", omitting missing values."""
    return ", ".join(f"{name} {fraction:.1%}" for name, fraction in fractions.dropna().items())


def _format_cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 or value.is_integer() else f"{value:.3g}"
    return escape_markdown(value)


def format_markdown_table(table: pd.DataFrame) -> str:
    """Format `table` as a Markdown table, without its index."""
    rows = [map(escape_markdown, table.columns), ["---"] * table.shape[1]]
    rows += [map(_format_cell, row) for row in table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
