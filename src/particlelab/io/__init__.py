"""Readers for each input format, tables, label files, exports and downloads."""
