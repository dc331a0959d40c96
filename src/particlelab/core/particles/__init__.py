"""The particle set, its storage, splits, mask and features."""
