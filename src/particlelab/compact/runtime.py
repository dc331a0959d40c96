"""One trained network, run by ONNX Runtime without importing torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import onnxruntime

from particlelab.compact.alignment import AlignedCrops, align_crops
from particlelab.core.errors import InputError

INPUT_NAMES = ("images", "log_sizes")
OUTPUT_NAMES = ("embeddings", "logits")
_BATCH_SIZE = 16
"""Small enough for a batch's activations to fit in the CPU cache."""

# ORT_DISABLE_TELEMETRY, which the package sets, comes too late if the caller imported this first.
onnxruntime.disable_telemetry_events()


class StageOutputs(NamedTuple):
    """The outputs of a stage, in ``float64``."""

    embeddings: np.ndarray
    logits: np.ndarray
    """Those of the classes, followed by those of any fine labels."""


def create_graph_inputs(aligned: AlignedCrops, rows: slice = slice(None)) -> dict[str, np.ndarray]:
    """Convert `rows` of `aligned` to the layout and dtypes of the ONNX graph's inputs."""
    images = aligned.images[rows].transpose(0, 3, 1, 2)
    images = images * np.float32(1 / 255) if images.dtype == np.uint8 else images.copy()
    return dict(zip(INPUT_NAMES, (images, aligned.log_sizes[rows].astype(float)), strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class StageModel:
    """A network's full-precision `weights`, and its possibly quantised ONNX `graph`."""

    weights: Mapping[str, np.ndarray]
    graph: bytes

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Each core runs a copy, and decodes its own images.
        options.log_severity_level = 4
        try:
            return onnxruntime.InferenceSession(self.graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions have no common base class.
            raise InputError(f"its ONNX graph can't be loaded ({error})") from None

    @property
    def side_px(self) -> int:
        """The side of the input image."""
        return int(self._session.get_inputs()[0].shape[-1])

    def run_graph(self, aligned: AlignedCrops) -> StageOutputs:
        """Return the outputs for crops that are aligned to `side_px`."""
        batches = [
            self._session.run(None, create_graph_inputs(aligned, slice(start, start + _BATCH_SIZE)))
            for start in range(0, len(aligned.images), _BATCH_SIZE)
        ]
        return StageOutputs(*map(np.concatenate, zip(*batches, strict=True)))

    def compute_outputs(self, crops: Sequence[np.ndarray]) -> StageOutputs:
        """Align `crops`, and return their outputs."""
        return self.run_graph(align_crops(crops, self.side_px))

    def compute_mirrored_logits(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """Return the mean logits of each aligned crop's horizontal and vertical mirror images."""
        aligned = align_crops(crops, self.side_px)
        mirrored = (aligned._replace(images=np.flip(aligned.images, axis)) for axis in (1, 2))
        return np.asarray(np.mean([self.run_graph(batch).logits for batch in mirrored], axis=0))
