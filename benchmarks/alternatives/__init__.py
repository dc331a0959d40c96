"""Implementations that use only third-party libraries, against which particlelab is timed."""
