"""Simulators of holograms, line-scan frames and particle sets with known ground truth."""
