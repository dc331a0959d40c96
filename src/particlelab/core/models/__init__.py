"""The classifier interface, and the papers' models."""
