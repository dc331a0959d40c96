"""The labelling widget, and the append-only log of its labels."""
