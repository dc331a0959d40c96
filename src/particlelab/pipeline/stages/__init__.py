"""The DVC stages: one module per stage, run with `python -m`."""
