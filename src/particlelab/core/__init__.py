"""The particle set, training loop, models and metrics that both papers share."""
