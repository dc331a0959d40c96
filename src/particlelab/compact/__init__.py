"""The `compact` model: a small network, which defers uncertain particles to a larger one."""
