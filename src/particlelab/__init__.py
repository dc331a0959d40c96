"""Classify cloud-particle and plankton images, and reproduce two papers that do."""

import os

import lazy_loader

__version__ = "0.4.0"

# ONNX Runtime sends usage events to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The names in __init__.pyi are imported on first use, so that a command starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
