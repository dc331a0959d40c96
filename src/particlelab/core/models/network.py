"""The base class of the papers' neural networks."""

import copy
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, override

import numpy as np
import torch
from torch import Tensor, nn

from particlelab.core.models.classifier import (
    Classifier,
    FitInputs,
    FitResult,
    ModelCard,
    ModelOutputs,
    ModelState,
)
from particlelab.core.models.hyperparameters import NetworkHyperparameters
from particlelab.core.parallel import create_progress_bar
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.core.training.devices import enable_determinism, seed_initialisation, select_device
from particlelab.core.training.inputs import pad_and_resize_crop, stack_batches
from particlelab.core.training.loop import Collate, Examples, compute_class_weights, fit_network

_PIXELS_PER_BATCH = {"cpu": 2**18, "cuda": 2**22}


class Network[Hyperparameters: NetworkHyperparameters](Classifier[Hyperparameters]):
    """A classifier whose `layers` end in a linear layer named ``output``."""

    def __init__(
        self, card: ModelCard, hyperparameters: Hyperparameters, members: Sequence[Classifier] = ()
    ) -> None:
        super().__init__(card, hyperparameters, members)
        with seed_initialisation(card.seed):
            self.layers = self._build_layers().eval()

    @abstractmethod
    def _build_layers(self) -> nn.Sequential: ...

    @abstractmethod
    def _augment_images(self, images: Tensor, generator: torch.Generator) -> Tensor: ...

    @property
    def uses_phase(self) -> bool:
        """Whether the input has a phase channel beside the amplitude."""
        return False

    def _iter_input_batches(self, particles: ParticleSet, description: str) -> Iterator[np.ndarray]:
        side_px = self.hyperparameters.input_px
        batch_size = max(_PIXELS_PER_BATCH[select_device().type] // side_px**2, 16)
        with create_progress_bar(None, description, " particles", len(particles)) as bar:
            for start in range(0, len(particles), batch_size):
                crops = particles.images[start : start + batch_size]
                yield np.stack([pad_and_resize_crop(c, side_px, self.uses_phase) for c in crops])
                bar.update(len(crops))

    def _collate_batch(self, rows: Tensor, generator: torch.Generator | None) -> Tensor:
        images = rows / 255 if rows.dtype == torch.uint8 else rows
        images = images if generator is None else self._augment_images(images, generator)
        return images.contiguous(memory_format=torch.channels_last)

    def _initialise_weights(self, parent: Any) -> None:
        if parent is None:
            return
        self.validate_parent_classes(parent)
        # New classes follow the parent's, and keep their random initialisation.
        output = self.layers.get_submodule("output")
        with torch.no_grad():
            for name, trained in parent.layers.output.named_parameters():
                output.get_parameter(name)[: len(trained)] = trained
        self.layers = copy.deepcopy(parent.layers)
        self.layers.output = output

    def _prepare_training(self, inputs: FitInputs) -> tuple[nn.Module, Collate, list[Examples]]:
        """Return the module to train, its collate function, and the train and validation data."""
        examples = [
            Examples(
                stack_batches(self._iter_input_batches(particles, "Resizing"), len(particles)),
                self.encode_labels(particles),
            )
            for particles in (inputs.train, inputs.validation)
        ]
        return self.layers, self._collate_batch, examples

    def _fit_parameters(self, inputs: FitInputs) -> FitResult:
        self._initialise_weights(inputs.parent)
        schedule = self.hyperparameters
        if inputs.parent is not None:
            label_count = len(inputs.train) + len(inputs.validation)
            schedule = schedule.model_copy(update=schedule.get_sample_overrides(label_count))
        start_s = time.monotonic()
        module, collate_batch, (train, validation) = self._prepare_training(inputs)
        preparation_s = time.monotonic() - start_s
        history = fit_network(
            module,
            train,
            validation,
            collate_batch=collate_batch,
            weights=compute_class_weights(train.targets, len(self.classes), schedule.weight_power),
            schedule=schedule,
            seed=self.card.seed,
            checkpoint_path=inputs.checkpoint_path,
        )
        epochs_s = float(history.pop("duration_s").sum())
        return FitResult(history, preparation_s + epochs_s)

    def _run_layers(self, layers: nn.Module, particles: ParticleSet) -> Tensor:
        device = select_device()
        layers.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        with torch.no_grad(), enable_determinism(full_precision=True):
            return torch.cat(
                [
                    layers(self._collate_batch(torch.from_numpy(rows).to(device), None)).cpu()
                    for rows in self._iter_input_batches(particles, f"Running {self.card.model}")
                ]
            )

    def _compute_outputs(self, particles: ParticleSet) -> ModelOutputs:
        if len(particles) == 0:
            return ModelOutputs(np.empty((0, len(self.classes)), np.float32))
        return ModelOutputs(self._run_layers(self.layers, particles).softmax(dim=1).numpy())

    def compute_embeddings(self, particles: ParticleSet) -> np.ndarray:
        """Return the activations of the last hidden layer."""
        self.validate_input(particles)
        return self._run_layers(self.layers[:-1], particles).numpy()

    @override
    def predict_with_embeddings(self, particles: ParticleSet) -> tuple[np.ndarray, np.ndarray]:
        embeddings = self.compute_embeddings(particles)
        with torch.no_grad():
            logits = self.layers[-1].cpu()(torch.from_numpy(embeddings))
        return embeddings, logits.softmax(dim=1).numpy()

    @override
    def get_state(self) -> ModelState:
        return ModelState({k: v.numpy(force=True) for k, v in self.layers.state_dict().items()})

    @override
    def set_state(self, state: ModelState) -> None:
        self.layers.load_state_dict({k: torch.as_tensor(v) for k, v in state.arrays.items()})
