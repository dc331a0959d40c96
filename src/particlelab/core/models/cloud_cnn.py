"""The cloud-particle CNN of Touloupas et al. (2020)."""

from collections import OrderedDict
from typing import override

import torch
from torch import Tensor, nn

from particlelab.core.models.hyperparameters import CloudCnnHyperparameters
from particlelab.core.models.network import Network
from particlelab.core.training.augmentation import apply_random_symmetry

BLOCKS = ((2, 64), (2, 128), (3, 256), (3, 512))
"""The convolution count and filter count of each block."""
DENSE_UNITS = 1024
EMBEDDING_UNITS = 128
INITIAL_BIAS = 0.1


class ConvBlock(nn.Module):
    """Convolutions and a pool. With `is_dense`, each takes the input and all earlier outputs."""

    def __init__(self, in_channels: int, filter_count: int, depth: int, is_dense: bool) -> None:
        super().__init__()
        self.is_dense = is_dense
        channel_counts = [
            in_channels + index * filter_count if is_dense or index == 0 else filter_count
            for index in range(depth)
        ]
        self.convolutions = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channel_count, filter_count, 3, padding=1),
                nn.BatchNorm2d(filter_count),
                nn.ReLU(inplace=True),
            )
            for channel_count in channel_counts
        )
        self.pool = nn.Sequential(nn.MaxPool2d(2), nn.BatchNorm2d(filter_count))

    @override
    def forward(self, images: Tensor) -> Tensor:
        first, *others = self.convolutions
        output = first(images)
        for convolution in others:
            images = torch.cat([images.to(output.dtype), output], 1) if self.is_dense else output
            output = convolution(images)
        return self.pool(output)


class CloudCnn(Network[CloudCnnHyperparameters]):
    """Four convolutional blocks and two dense layers, with batch normalisation."""

    kinds = ("grey", "complex")

    @property
    @override
    def uses_phase(self) -> bool:
        return self.hyperparameters.phase and self.card.kind == "complex"

    def _build_layers(self) -> nn.Sequential:
        width, is_dense = self.hyperparameters.width, self.hyperparameters.dense_connections
        channel_count = 2 if self.uses_phase else 1
        layers: OrderedDict[str, nn.Module] = OrderedDict(input=nn.BatchNorm2d(channel_count))
        for number, (depth, filter_count) in enumerate(BLOCKS, start=1):
            filter_count = max(round(filter_count * width), 1)
            layers[f"block{number}"] = ConvBlock(channel_count, filter_count, depth, is_dense)
            channel_count = filter_count
        layers["flatten"] = nn.Flatten()
        feature_count = channel_count * (self.hyperparameters.input_px // 2 ** len(BLOCKS)) ** 2
        # The embedding has the same size at any width.
        for number, units in enumerate((max(round(DENSE_UNITS * width), 1), EMBEDDING_UNITS), 1):
            layers[f"dense{number}"] = nn.Sequential(
                nn.Linear(feature_count, units), nn.BatchNorm1d(units), nn.ReLU()
            )
            feature_count = units
        layers["output"] = nn.Linear(feature_count, len(self.classes))

        network = nn.Sequential(layers)
        for module in network.modules():
            if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
                nn.init.xavier_uniform_(module.weight)
                nn.init.constant_(module.bias, INITIAL_BIAS)
        return network

    def _augment_images(self, images: Tensor, generator: torch.Generator) -> Tensor:
        return apply_random_symmetry(images, generator)
