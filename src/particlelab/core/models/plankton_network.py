"""The base class of IchthyNet's three networks: augmentation, balancing and one dense layer."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from particlelab.core.models.classifier import FitInputs, FitResult
from particlelab.core.models.hyperparameters import PlanktonHyperparameters
from particlelab.core.models.network import Network
from particlelab.core.particles.splits import undersample_classes
from particlelab.core.training.augmentation import apply_rotation_and_threshold


class PlanktonNetwork[Hyperparameters: PlanktonHyperparameters](Network[Hyperparameters]):
    """A feature extractor followed by IchthyNet's classification head."""

    kinds = ("grey",)

    def _append_head(self, feature_count: int, **layers: nn.Module) -> nn.Sequential:
        unit_count = self.hyperparameters.dense_units
        return nn.Sequential(
            OrderedDict(
                **layers,
                flatten=nn.Flatten(),
                dense=nn.Sequential(nn.Linear(feature_count, unit_count), nn.ReLU()),
                output=nn.Linear(unit_count, len(self.classes)),
            )
        )

    def _augment_images(self, images: Tensor, generator: torch.Generator) -> Tensor:
        return apply_rotation_and_threshold(images, generator)

    def _fit_parameters(self, inputs: FitInputs) -> FitResult:
        if self.hyperparameters.cut_to_smallest_class and inputs.parent is None:
            inputs = inputs._replace(train=undersample_classes(inputs.train))
        return super()._fit_parameters(inputs)
