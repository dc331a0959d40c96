"""Run the training loop on one stage's network."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from particlelab.compact.alignment import AlignedCrops, align_crops
from particlelab.compact.augmentation import apply_random_affine, binarise_images, jitter_gamma
from particlelab.compact.network import CompactNetwork
from particlelab.compact.strategy import CompactStrategy
from particlelab.core.particles.crops import Crops
from particlelab.core.training.inputs import stack_batches
from particlelab.core.training.loop import Examples, compute_class_weights, fit_network
from particlelab.core.training.schedule import Schedule

_CHUNK_SIZE = 1024
_LOG_SIZE_JITTER = 0.15


class TrainingData(NamedTuple):
    """Crops with encoded labels. The last `validation_count` are only scored, for the history."""

    crops: Crops
    targets: np.ndarray
    fine_targets: np.ndarray
    class_count: int
    validation_count: int


@dataclass(frozen=True)
class StageTrainer:
    """The input size and augmentation with which a stage is trained."""

    side_px: int
    uses_size: bool
    """Whether the particle's size in pixels is an input."""
    is_binary: bool = False
    """Whether the images are binary, and are augmented by `binarise_images`."""

    def _align_in_chunks(self, crops: Crops) -> AlignedCrops:
        log_sizes, log_stretches = [], []

        def align_chunk(start: int) -> np.ndarray:
            aligned = align_crops(list(crops[start : start + _CHUNK_SIZE]), self.side_px)
            log_sizes.append(aligned.log_sizes)
            log_stretches.append(aligned.log_stretches)
            return aligned.images

        images = stack_batches(map(align_chunk, range(0, len(crops), _CHUNK_SIZE)), len(crops))
        return AlignedCrops(images, np.concatenate(log_sizes), np.concatenate(log_stretches))

    def _collate_batch(
        self, aligned: AlignedCrops, rows: Tensor, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor]:
        indices = rows[:, 0].numpy(force=True)
        images, log_sizes, log_stretches = (
            torch.from_numpy(values[indices]).to(rows.device) for values in aligned
        )
        images = images.permute(0, 3, 1, 2)
        images = images / 255 if images.dtype == torch.uint8 else images
        if generator is not None:
            images = apply_random_affine(images, log_sizes, log_stretches, generator)
            images = binarise_images(images, generator) if self.is_binary else images
            images = jitter_gamma(images, generator)
            jitter = torch.rand(len(indices), 1, generator=generator).to(rows.device)
            log_sizes = log_sizes + (2 * jitter - 1) * _LOG_SIZE_JITTER
        return images.contiguous(memory_format=torch.channels_last), log_sizes * self.uses_size

    def train_network(
        self,
        network: CompactNetwork,
        data: TrainingData,
        schedule: Schedule,
        seed: int,
        checkpoint_path: Path | None = None,
    ) -> pd.DataFrame:
        """Train `network` in place, and return a row for each epoch."""
        rows = np.column_stack([np.arange(len(data.targets)), data.fine_targets])
        train, validation = (
            Examples(rows[indices], data.targets[indices])
            for indices in (slice(-data.validation_count), slice(-data.validation_count, None))
        )
        return fit_network(
            network,
            train,
            validation,
            collate_batch=partial(self._collate_batch, self._align_in_chunks(data.crops)),
            weights=compute_class_weights(train.targets, data.class_count, schedule.weight_power),
            schedule=schedule,
            seed=seed,
            checkpoint_path=checkpoint_path,
            strategy=CompactStrategy(data.class_count),
        )
