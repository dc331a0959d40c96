"""Quantise a stage's convolutions to 8 bits, if its predictions stay the same."""

import logging
import math
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import override

import numpy as np
import onnx
import pandas as pd
from onnxruntime import quantization
from scipy.special import softmax

from particlelab.compact.alignment import AlignedCrops, align_crops
from particlelab.compact.runtime import StageModel, create_graph_inputs

log = logging.getLogger(__name__)

MIN_LABEL_AGREEMENT = 0.97
MAX_TOTAL_VARIATION = 0.03
"""The maximum mean total variation distance between the two stages' probabilities."""
_MAX_CALIBRATION_IMAGES = 128
_CALIBRATION_BATCH_SIZE = 32


class _CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, aligned: AlignedCrops) -> None:
        step = math.ceil(len(aligned.images) / _MAX_CALIBRATION_IMAGES)
        span = step * _CALIBRATION_BATCH_SIZE
        self._batches = (
            create_graph_inputs(aligned, slice(start, start + span, step))
            for start in range(0, len(aligned.images), span)
        )

    @override
    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def _is_error_record(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR


def _quantise_graph(graph: bytes, aligned: AlignedCrops) -> bytes:
    model = onnx.load_from_string(graph)
    head_values = {
        value.name
        for value in (*model.graph.value_info, *model.graph.output)
        if value.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE
    }
    # The quantiser recommends, on the root logger, preprocessing that this graph doesn't need.
    logging.root.addFilter(_is_error_record)
    try:
        with tempfile.TemporaryDirectory() as directory:
            quantization.quantize_static(
                model,
                path := Path(directory, "stage.onnx"),
                _CalibrationReader(aligned),
                quantization.QuantFormat.QOperator,
                op_types_to_quantize=["Conv", "Add", "Relu"],
                nodes_to_exclude=[n.name for n in model.graph.node if n.output[0] in head_values],
                per_channel=True,
                reduce_range=True,  # Full-range weights overflow on processors without VNNI.
                activation_type=quantization.QuantType.QUInt8,
            )
            return path.read_bytes()
    finally:
        logging.root.removeFilter(_is_error_record)


def _quantise_stage(
    stage: StageModel, crops: Sequence[np.ndarray], class_count: int
) -> tuple[StageModel, float]:
    """Return the quantised stage if it passes both limits, else `stage`; and the agreement."""
    aligned = align_crops(crops, stage.side_px)
    quantised = StageModel(stage.weights, _quantise_graph(stage.graph, aligned))
    exact, approximate = (
        softmax(model.run_graph(aligned).logits[:, :class_count], axis=1)
        for model in (stage, quantised)
    )
    agreement = float(np.mean(exact.argmax(axis=1) == approximate.argmax(axis=1)))
    total_variation = np.abs(exact - approximate).sum(axis=1).mean() / 2
    if agreement >= MIN_LABEL_AGREEMENT and total_variation <= MAX_TOTAL_VARIATION:
        return quantised, agreement
    log.info(
        "8-bit quantisation kept %.1f%% of a network's labels and changed its probabilities by "
        "%.1f%%, so the network stays at full precision, which is slower.",
        100 * agreement,
        100 * total_variation,
    )
    return stage, agreement


def quantise_stages(
    stages: Mapping[str, tuple[StageModel, pd.DataFrame]],
    crops: Sequence[np.ndarray],
    class_count: int,
    enabled: bool,
) -> tuple[dict[str, StageModel], pd.DataFrame]:
    """Quantise each stage whose predictions on `crops` stay the same.

    Parameters
    ----------
    stages : mapping of str to (StageModel, pandas.DataFrame)
        Each full-precision stage and its training history, by name.
    crops : sequence of numpy.ndarray
        The crops that set the activation ranges, and on which predictions are compared.
    class_count : int
        The number of leading outputs to compare.
    enabled : bool
        If false, every stage stays at full precision.

    Returns
    -------
    stages : dict of str to StageModel
    history : pandas.DataFrame
        The joined histories, with ``stage``, ``agreement_in_8_bits`` and ``bits``.
    """
    selected, histories = {}, []
    for name, (stage, history) in stages.items():
        selected[name], agreement = (
            _quantise_stage(stage, crops, class_count) if enabled else (stage, np.nan)
        )
        bits = 32 if selected[name] is stage else 8
        histories.append(history.assign(stage=name, agreement_in_8_bits=agreement, bits=bits))
    return selected, pd.concat(histories, ignore_index=True)
