"""The training loop of every network: weighted cross-entropy, early stopping and checkpoints."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from particlelab.core.errors import InputError
from particlelab.core.files import write_file_atomically
from particlelab.core.parallel import create_progress_bar
from particlelab.core.training.devices import (
    enable_determinism,
    enable_mixed_precision,
    select_device,
)
from particlelab.core.training.schedule import Schedule

CHECKPOINT_INTERVAL_S = 10.0
_MAX_GPU_MEMORY_FRACTION = 0.4

type Collate = Callable[[Tensor, torch.Generator | None], Any]
"""Converts rows of `Examples.inputs` to a network input. A generator enables augmentation."""


class TrainingStrategy:
    """The optimisers and objective. This default, from both papers, is Adam on the mean loss."""

    def create_optimisers(
        self, network: nn.Module, learning_rate: float
    ) -> list[torch.optim.Optimizer]:
        """Create the optimisers, which together update all trainable parameters."""
        trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
        return [torch.optim.Adam(trainable, learning_rate, fused=True)]

    def compute_objective(self, losses: Tensor, outputs: Tensor, rows: Tensor) -> Tensor:
        """Return the scalar to minimise for a batch.

        `losses` are weighted cross-entropies, `outputs` may have more columns than there are
        classes, and `rows` are the batch's rows of `Examples.inputs`.
        """
        return losses.mean()


class Examples(NamedTuple):
    """Rows for a `Collate` function, and the class index of each."""

    inputs: np.ndarray
    targets: np.ndarray


@dataclass
class _TensorDataset:
    inputs: Tensor
    targets: Tensor

    @classmethod
    def load_examples(cls, examples: Examples, device: torch.device) -> Self:
        inputs = torch.from_numpy(examples.inputs)
        free_bytes = torch.cuda.mem_get_info()[0] if device.type == "cuda" else 0
        if inputs.nbytes < _MAX_GPU_MEMORY_FRACTION * free_bytes:
            inputs = inputs.to(device)
        return cls(inputs, torch.as_tensor(examples.targets, dtype=torch.long, device=device))


def compute_class_weights(targets: np.ndarray, class_count: int, power: float) -> np.ndarray:
    """Return inverse class frequencies to `power`, scaled to a mean of 1 over `targets`.

    An absent class counts as one example.
    """
    weights = np.maximum(np.bincount(targets, minlength=class_count), 1) ** -float(power)
    return np.asarray(weights / weights[targets].mean(), np.float32)


def _split_batches(indices: Tensor, batch_size: int) -> list[Tensor]:
    """Split `indices`, merging a remainder below `batch_size / 2` into the last batch."""
    batch_count = max(math.floor(len(indices) / batch_size + 0.5), 1)
    offsets = list(range(batch_size, batch_count * batch_size, batch_size))
    batches = list(indices.tensor_split(offsets))
    # Batch normalisation requires multiple samples.
    if len(batches[-1]) == 1 and batch_count > 1:
        batches[-2:] = [torch.cat(batches[-2:])]
    return [batch.repeat(2) if len(batch) == 1 else batch for batch in batches]


class _EpochRunner:
    def __init__(
        self,
        network: nn.Module,
        collate_batch: Collate,
        schedule: Schedule,
        weights: np.ndarray,
        strategy: TrainingStrategy,
    ) -> None:
        self.device = select_device()
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimisers = strategy.create_optimisers(network, schedule.learning_rate)
        self._collate_batch, self._schedule, self._strategy = collate_batch, schedule, strategy
        self._weights = torch.from_numpy(weights).to(self.device)

    def _update_parameters(self, objective: Tensor, epochs: float) -> None:
        self.network.zero_grad()
        objective.backward()
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * self._schedule.compute_rate_factor(epochs)
            optimiser.step()

    def run_epoch(
        self, dataset: _TensorDataset, epoch: int, generator: torch.Generator | None
    ) -> tuple[float, float]:
        """Train for one pass, or evaluate if `generator` is None. Return the loss and accuracy."""
        is_training, row_count = generator is not None, len(dataset.targets)
        self.network.train(is_training)
        batch_size, input_device = self._schedule.batch_size, dataset.inputs.device
        if is_training:
            permutation = torch.randperm(row_count, generator=generator)
            batches = _split_batches(permutation.to(input_device), batch_size)
        else:
            batches = list(torch.arange(row_count).to(input_device).split(max(batch_size, 128)))
        totals = torch.zeros(4, device=self.device)
        for step, indices in enumerate(batches):
            rows = dataset.inputs[indices].to(self.device)
            inputs = self._collate_batch(rows, generator)
            targets = dataset.targets[indices.to(self.device)]
            with torch.set_grad_enabled(is_training):
                with enable_mixed_precision(self.device, self._schedule.mixed_precision):
                    outputs = self.network(inputs).float()
                logits = outputs[:, : len(self._weights)]
                losses = functional.cross_entropy(logits, targets, self._weights, reduction="none")
            if is_training:
                objective = self._strategy.compute_objective(losses, outputs, rows)
                self._update_parameters(objective, epoch + step / len(batches))
            is_correct = logits.argmax(dim=1) == targets
            totals += torch.stack(
                [losses.detach(), self._weights[targets], is_correct, torch.ones_like(losses)]
            ).sum(dim=1)
        total_loss, total_weight, correct_count, sample_count = totals.tolist()
        return total_loss / total_weight, correct_count / sample_count


def _find_best_epoch(history: list[dict[str, float]], monitor: str) -> int:
    """Return the index of the first best epoch. Loss breaks ties in accuracy."""
    if monitor == "last":
        return len(history) - 1
    scores = [
        (-row["validation_accuracy"] if monitor == "accuracy" else 0, row["validation_loss"])
        for row in history
    ]
    return scores.index(min(scores))


def fit_network(
    network: nn.Module,
    train: Examples,
    validation: Examples,
    *,
    collate_batch: Collate,
    weights: np.ndarray,
    schedule: Schedule,
    seed: int,
    checkpoint_path: Path | None = None,
    strategy: TrainingStrategy | None = None,
) -> pd.DataFrame:
    """Train `network` in place, restore its best epoch, and return a history row per epoch.

    `weights` has the loss weight of each class. An interrupted run resumes from
    `checkpoint_path`, and produces the same result as an uninterrupted one.
    """
    runner = _EpochRunner(network, collate_batch, schedule, weights, strategy or TrainingStrategy())
    train_dataset = _TensorDataset.load_examples(train, runner.device)
    validation_dataset = _TensorDataset.load_examples(validation, runner.device)
    history: list[dict[str, Any]] = []
    best_state: dict[str, Tensor] = {}
    if checkpoint_path and checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, runner.device, weights_only=True)
        network.load_state_dict(checkpoint["network"])
        for optimiser, state in zip(runner.optimisers, checkpoint["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        history, best_state = checkpoint["history"], checkpoint["best"]

    checkpoint_time_s = time.monotonic()
    with create_progress_bar(None, "Training", " epochs") as bar, enable_determinism():
        bar.update(len(history))
        for epoch in itertools.count(len(history)):
            best_epoch = _find_best_epoch(history, schedule.monitor) if history else -1
            if epoch >= schedule.max_epochs or epoch - 1 - best_epoch >= schedule.patience:
                break
            start_s = time.monotonic()
            # With a seed per epoch, a checkpoint needs no random state.
            epoch_seed = int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
            generator = torch.Generator().manual_seed(epoch_seed)
            loss, accuracy = runner.run_epoch(train_dataset, epoch, generator)
            validation_loss, validation_accuracy = runner.run_epoch(validation_dataset, epoch, None)
            if not math.isfinite(loss + validation_loss):
                raise InputError(
                    f"Training diverged in epoch {epoch + 1}. Lower learning_rate, which is "
                    f"{schedule.learning_rate:g}."
                )
            history.append(
                {
                    "epoch": epoch + 1,
                    "train_loss": loss,
                    "train_accuracy": accuracy,
                    "validation_loss": validation_loss,
                    "validation_accuracy": validation_accuracy,
                    "duration_s": time.monotonic() - start_s,
                }
            )
            if _find_best_epoch(history, schedule.monitor) == epoch:
                best_state = {name: value.clone() for name, value in network.state_dict().items()}
            if checkpoint_path and time.monotonic() - checkpoint_time_s >= CHECKPOINT_INTERVAL_S:
                checkpoint = {
                    "network": network.state_dict(),
                    "optimisers": [optimiser.state_dict() for optimiser in runner.optimisers],
                    "history": history,
                    "best": best_state,
                }
                with write_file_atomically(checkpoint_path) as temporary_path:
                    torch.save(checkpoint, temporary_path)
                checkpoint_time_s = time.monotonic()
            bar.set_postfix_str(f"validation accuracy {validation_accuracy:.3f}", refresh=False)
            bar.update()
    network.load_state_dict(best_state)
    network.eval()
    return pd.DataFrame(history)
