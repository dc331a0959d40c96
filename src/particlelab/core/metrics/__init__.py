"""Classification scores and their confidence intervals."""
