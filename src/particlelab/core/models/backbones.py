"""VGG-16 and ResNet-50 as IchthyNet uses them: ImageNet layers, mostly frozen, and a new head."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self, override

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torchvision.models import resnet50, vgg16

from particlelab.core.models.classifier import FitInputs
from particlelab.core.models.hyperparameters import BackboneHyperparameters
from particlelab.core.models.plankton_network import PlanktonNetwork
from particlelab.core.models.pretrained import PretrainedWeights
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.core.training.devices import (
    enable_determinism,
    enable_mixed_precision,
    select_device,
)
from particlelab.core.training.inputs import stack_batches
from particlelab.core.training.loop import Collate, Examples

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class FrozenLayers(nn.Module):
    """Untrainable layers, whose input is converted from contrast to ImageNet-normalised RGB."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers.requires_grad_(False)
        for name, values in (("mean", IMAGENET_MEAN), ("deviation", IMAGENET_DEVIATION)):
            self.register_buffer(name, torch.tensor(values).view(1, 3, 1, 1))

    @override
    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    @override
    def forward(self, contrast: Tensor) -> Tensor:
        rgb = (1 - contrast - self.mean) / self.deviation
        return self.layers(rgb.contiguous(memory_format=torch.channels_last))


def _select_augmentation(rows: Tensor, generator: torch.Generator | None) -> Tensor:
    """Pick one entry of axis 1 from features shaped (count, augmentations, y, x, channels)."""
    count, augmentation_count = rows.shape[:2]
    indices = torch.randint(augmentation_count, (count,), generator=generator) if generator else 0
    return rows[torch.arange(count), indices].permute(0, 3, 1, 2).float()


class Backbone(PlanktonNetwork[BackboneHyperparameters]):
    """A network that starts with `FrozenLayers`, and is initialised from ImageNet."""

    pretrained_weights: ClassVar[PretrainedWeights]
    pretrained_modules: ClassVar[Mapping[str, str]]
    """Maps a module's name in the pretrained file to its name in `layers`."""

    def _initialise_weights(self, parent: Any) -> None:
        if parent is not None:
            super()._initialise_weights(parent)
            return
        with safe_open(self.pretrained_weights.fetch_file(), "pt") as file:
            for source_name, name in self.pretrained_modules.items():
                module = self.layers.get_submodule(name)
                keys = module.state_dict()
                module.load_state_dict({k: file.get_tensor(f"{source_name}.{k}") for k in keys})

    def _iter_frozen_features(
        self, particles: ParticleSet, augmentation_count: int
    ) -> Iterator[np.ndarray]:
        """Yield batches of frozen features. Augmentation 0 is the unmodified image."""
        device = select_device()
        frozen = self.layers[0].to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        generator = torch.Generator().manual_seed(self.card.seed)
        for batch in self._iter_input_batches(particles, "Frozen layers"):
            rows = torch.from_numpy(batch).to(device)
            augmentations = [
                self._collate_batch(rows, generator if index else None)
                for index in range(augmentation_count)
            ]
            with (
                torch.no_grad(),
                enable_determinism(),
                enable_mixed_precision(device, self.hyperparameters.mixed_precision),
            ):
                features = [frozen(images).permute(0, 2, 3, 1).half() for images in augmentations]
            yield torch.stack(features, dim=1).cpu().numpy()

    def _prepare_training(self, inputs: FitInputs) -> tuple[nn.Module, Collate, list[Examples]]:
        if (augmentation_count := self.hyperparameters.views) == 0:
            return super()._prepare_training(inputs)
        examples = [
            Examples(
                stack_batches(self._iter_frozen_features(particles, count), len(particles)),
                self.encode_labels(particles),
            )
            for particles, count in ((inputs.train, augmentation_count), (inputs.validation, 1))
        ]
        return self.layers[1:], _select_augmentation, examples


class Vgg16(Backbone):
    """VGG-16 with all convolutions frozen."""

    pretrained_weights = PretrainedWeights(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    )
    pretrained_modules: ClassVar = {"features": "frozen.layers"}

    def _build_layers(self) -> nn.Sequential:
        with torch.device("meta"):  # Avoids allocating the unused 124M-parameter classifier.
            convolutions = vgg16(init_weights=False).features
        for module in convolutions.to_empty(device="cpu"):
            if isinstance(module, nn.Conv2d):
                module.reset_parameters()
        feature_count = 512 * (self.hyperparameters.input_px // 32) ** 2
        return self._append_head(feature_count, frozen=FrozenLayers(convolutions))


class ResNet50(Backbone):
    """ResNet-50 with all but its last residual block frozen."""

    pretrained_weights = PretrainedWeights(
        "timm/resnet50.tv_in1k",
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    )
    pretrained_modules: ClassVar = {
        name: f"frozen.layers.{name}"
        for name in ("conv1", "bn1", "layer1", "layer2", "layer3", "layer4")
    } | {"layer4.2": "last_block"}

    def _build_layers(self) -> nn.Sequential:
        resnet = resnet50()
        last_block = resnet.layer4.pop(-1)
        frozen = FrozenLayers(nn.Sequential(OrderedDict(list(resnet.named_children())[:-2])))
        side_px = -(-self.hyperparameters.input_px // 32)
        return self._append_head(2048 * side_px**2, frozen=frozen, last_block=last_block)
