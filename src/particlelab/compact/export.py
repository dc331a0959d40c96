"""Export a `CompactNetwork` to ONNX with torch."""

from collections.abc import Mapping
from functools import cache
from typing import override

import numpy as np
import onnx
import onnx_ir.passes.common
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from particlelab.compact.network import CompactNetwork, NetworkShape, restore_network
from particlelab.compact.runtime import INPUT_NAMES, OUTPUT_NAMES, StageModel


class _InferenceNetwork(nn.Module):
    """A network with batch normalisation folded in, which also returns its embeddings."""

    def __init__(self, network: CompactNetwork) -> None:
        super().__init__()
        for block in network.eval().trunk:
            block.convolution = fuse_conv_bn_eval(block.convolution, block.norm)  # type: ignore[type-var,arg-type]
            block.norm = nn.Identity()
        # The head's rounding varies with the batch size. In float64 it doesn't reach the outputs.
        network.double().trunk.float()
        self.network = network

    @override
    def forward(self, images: Tensor, log_sizes: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = self.network.compute_embeddings(images, log_sizes)
        return embeddings, self.network.output(embeddings)


@cache
def _export_template(shape: NetworkShape, side_px: int) -> bytes:
    """Export an untrained network. Tracing takes seconds, so it is done once for each shape."""
    images = torch.zeros(2, shape.channel_count, side_px, side_px)
    program = torch.onnx.export(
        _InferenceNetwork(CompactNetwork(shape)).eval(),
        (images, torch.zeros(2, 2, dtype=torch.float64)),
        input_names=INPUT_NAMES,
        output_names=OUTPUT_NAMES,
        dynamic_shapes=({0: "count"}, {0: torch.export.Dim.DYNAMIC}),
        optimize=False,  # Constant folding would rename the weights.
        verbose=False,
    )
    assert program is not None
    # The metadata contain stack traces, with the paths of this machine.
    onnx_ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    return bytes(program.model_proto.SerializeToString())


def export_stage(weights: Mapping[str, np.ndarray], side_px: int) -> StageModel:
    """Return the full-precision stage that has `weights`, for input images of `side_px`."""
    network = restore_network(weights)
    model = onnx.load_from_string(_export_template(network.shape, side_px))
    state = _InferenceNetwork(network).state_dict()
    for tensor in model.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(state[tensor.name].numpy(), tensor.name))
    return StageModel(weights, model.SerializeToString())
