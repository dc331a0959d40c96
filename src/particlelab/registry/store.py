"""Save and load model directories, as docs/formats.md specifies."""

import json
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from particlelab.core.errors import InputError
from particlelab.core.files import (
    read_header,
    require_path,
    write_directory_atomically,
    write_json,
)
from particlelab.core.models.classifier import Classifier, ModelCard, ModelState
from particlelab.registry.migration import SKOPS_FILE, append_onnx_head, read_skops_arrays
from particlelab.registry.specs import MODEL_SPECS, create_model, get_model_spec

FORMAT_VERSION = 2
_CARD_FILE = "card.json"
_WEIGHTS_FILE = "weights.safetensors"
_HASHES_FILE = "seen.safetensors"
_HISTORY_FILE = "history.csv"
_TIMING_FILE = "timing.json"
MODEL_FILE_NAMES = (
    *(_CARD_FILE, _WEIGHTS_FILE, _HASHES_FILE, _HISTORY_FILE, _TIMING_FILE, SKOPS_FILE),
    *(f"{name}.onnx" for spec in MODEL_SPECS.values() for name in spec.graph_names),
    *(name for spec in MODEL_SPECS.values() for name in spec.member_names),
)
"""Every entry that a model directory of any format version can contain."""
_DAMAGED_FILE_ERRORS = (
    *(OSError, EOFError, ValueError, TypeError, LookupError, AttributeError, RuntimeError),
    *(BadZipFile, SafetensorError),
)


def save_model(model: Classifier, directory: str | Path) -> None:
    """Save a model atomically, in the current format.

    Parameters
    ----------
    model : Classifier
        A model from `train`, `fine_tune` or `load_model`.
    directory : str or pathlib.Path
        A new or empty directory, or one that contains only an earlier model, which is replaced.

    Raises
    ------
    InputError
        If `directory` contains other files.

    Examples
    --------
    >>> import particlelab
    >>> model = particlelab.train(particlelab.simulate_particles(), "tree")
    >>> particlelab.save_model(model, "example-model")
    """
    with write_directory_atomically(Path(directory), MODEL_FILE_NAMES) as temporary:
        write_json(temporary / _CARD_FILE, {"format_version": FORMAT_VERSION, **dict(model.card)})
        save_file({"content_hash": model.training_hashes}, temporary / _HASHES_FILE)
        # Timings have their own file, so that every other file is identical in a repeated run.
        write_json(temporary / _TIMING_FILE, {"training_time_s": model.training_time_s})
        model.history.to_csv(temporary / _HISTORY_FILE, index=False)
        state = model.get_state()
        arrays = {key: np.asarray(values, order="C") for key, values in state.arrays.items()}
        save_file(arrays, temporary / _WEIGHTS_FILE)
        for name, graph in state.graphs.items():
            (temporary / f"{name}.onnx").write_bytes(graph)
        for member in model.members:
            save_model(member, temporary / member.card.model)


def _read_versioned_card(directory: Path) -> tuple[ModelCard, int]:
    fields, version = read_header(directory / _CARD_FILE, "model", FORMAT_VERSION)
    return ModelCard.parse_values(fields, str(directory / _CARD_FILE)), version


def read_model_card(directory: Path) -> ModelCard:
    """Read a saved model's card, without loading its weights."""
    return _read_versioned_card(directory)[0]


def _read_state(directory: Path, graph_names: tuple[str, ...], version: int) -> ModelState:
    if version == 1 and (directory / SKOPS_FILE).exists():
        return ModelState(read_skops_arrays(directory / SKOPS_FILE))
    arrays = load_file(directory / _WEIGHTS_FILE)
    paths = (directory / f"{name}.onnx" for name in graph_names)
    graphs = {path.stem: path.read_bytes() for path in paths if path.exists()}
    if version == 1:
        graphs = {name: append_onnx_head(graph, arrays, name) for name, graph in graphs.items()}
    return ModelState(arrays, graphs)


def load_model(folder: str | Path) -> Classifier:
    """Load a model that this or any earlier release saved.

    No code from the directory is executed, and the directory is not modified.

    Parameters
    ----------
    folder : str or pathlib.Path
        The directory that `train`, `fine_tune` or `save_model` wrote.

    Returns
    -------
    Classifier

    Raises
    ------
    InputError
        If the directory isn't a model, is damaged, or was saved by a later release.

    Examples
    --------
    >>> import particlelab
    >>> _ = particlelab.train(particlelab.simulate_particles(), "tree", "example-model")
    >>> particlelab.load_model("example-model")
    <Model 'tree' for greyscale images, trained on 60 particles; classes ['chaetognath', ...]>
    """
    directory = require_path(folder)
    card, version = _read_versioned_card(directory)
    spec = get_model_spec(card.model)
    model = create_model(card, [load_model(directory / name) for name in spec.member_names])
    try:
        model.training_hashes = load_file(directory / _HASHES_FILE)["content_hash"]
        model.history = pd.read_csv(directory / _HISTORY_FILE)
        timing = json.loads((directory / _TIMING_FILE).read_bytes())
        model.training_time_s = timing["training_time_s"]
        model.set_state(_read_state(directory, spec.graph_names, version))
    except _DAMAGED_FILE_ERRORS as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"The model {directory} is damaged: {reason}") from None
    return model
