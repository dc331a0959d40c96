"""Particle detection in raw data: hologram reconstruction and shadowgraph segmentation."""
