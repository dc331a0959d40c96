"""Keys for cached runs and checkpoints: a hash of their data, settings and code."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path

_PACKAGES = ("core", "compact", "registry", "io", "imaging")
_LIBRARIES = ("torch", "scikit-learn", "onnxruntime")


@cache
def _hash_code() -> str:
    digest = hashlib.sha256(" ".join(map(version, _LIBRARIES)).encode())
    for package in _PACKAGES:
        for path in sorted((Path(__file__).parents[1] / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def compute_run_key(*inputs: object) -> str:
    """Return a key for the result of this code on `inputs`, which must be JSON-serialisable."""
    text = json.dumps([_hash_code(), *inputs], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]
