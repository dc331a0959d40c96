"""The network of either stage. Its attribute names are the keys of saved weights."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple, override

import numpy as np
import torch
from torch import Tensor, nn

from particlelab.core.training.devices import seed_initialisation

EMBEDDING_UNITS = 192


class NetworkShape(NamedTuple):
    """The dimensions that determine a `CompactNetwork`."""

    channel_count: int
    width: int
    output_count: int
    """The number of classes, plus the number of fine labels if there are any."""


class ConvBlock(nn.Module):
    """A convolution, batch normalisation, an optional residual sum, and ReLU."""

    def __init__(
        self, in_channels: int, out_channels: int, stride: int = 1, has_residual: bool = False
    ) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(out_channels)
        self.has_residual = has_residual

    @override
    def forward(self, images: Tensor, residual: Tensor) -> Tensor:
        output = self.norm(self.convolution(images))
        return (output + residual if self.has_residual else output).relu_()


class CompactNetwork(nn.Module):
    """Nine convolutions, a hidden layer that also takes the particle's size, and logits."""

    def __init__(self, shape: NetworkShape, seed: int = 0) -> None:
        super().__init__()
        self.shape = shape
        widths = [shape.width * 2**level for level in range(4)]
        with seed_initialisation(seed):
            self.trunk = nn.ModuleList([ConvBlock(shape.channel_count, shape.width, stride=2)])
            for narrow, wide in pairwise(widths):
                self.trunk.extend([ConvBlock(narrow, wide, stride=2), ConvBlock(wide, wide)])
                if wide < widths[-1]:
                    self.trunk.append(ConvBlock(wide, wide, has_residual=True))
            self.hidden = nn.Linear(widths[-1], EMBEDDING_UNITS)
            # Initialised to zero, so that size has no effect unless it is an input in training.
            self.sizes = nn.Parameter(torch.zeros(2, EMBEDDING_UNITS))
            self.output = nn.Linear(EMBEDDING_UNITS, shape.output_count)

    def compute_embeddings(self, images: Tensor, log_sizes: Tensor) -> Tensor:
        """Return the activations of the hidden layer."""
        block_input = images
        for block in self.trunk:
            block_input, images = images, block(images, residual=block_input)
        features = images.mean(dim=(2, 3)).to(self.sizes.dtype)
        return (self.hidden(features) + log_sizes @ self.sizes).relu()

    @override
    def forward(self, inputs: tuple[Tensor, Tensor]) -> Tensor:
        return self.output(self.compute_embeddings(*inputs))

    def copy_weights(self) -> dict[str, np.ndarray]:
        """Return a copy of the state dictionary as arrays."""
        return {name: value.numpy(force=True).copy() for name, value in self.state_dict().items()}


def restore_network(weights: Mapping[str, np.ndarray]) -> CompactNetwork:
    """Create the network that has `weights`, in evaluation mode."""
    width, channel_count = weights["trunk.0.convolution.weight"].shape[:2]
    network = CompactNetwork(NetworkShape(channel_count, width, len(weights["output.bias"])))
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network.eval()
