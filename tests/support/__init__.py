"""Utilities that tests in several packages share."""
