"""Access a collection's datasets, splits and trained models from the stages and studies."""

import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError, create_unknown_name_error
from particlelab.core.files import write_file_atomically
from particlelab.core.models.classifier import Classifier
from particlelab.core.models.predictions import SEEN_COLUMN
from particlelab.core.particles.labels import normalise_labels
from particlelab.core.particles.particle_set import ParticleSet, concat_particles
from particlelab.core.particles.splits import (
    FINE_TUNING_FRACTIONS,
    TRAINING_FRACTIONS,
    Splits,
    draw_sample,
    split_particles,
)
from particlelab.core.particles.store import load_particles
from particlelab.pipeline.project import Project
from particlelab.registry.run_key import compute_run_key
from particlelab.registry.store import load_model
from particlelab.registry.trainer import Trainer


class TransferTask(NamedTuple):
    """A model, its training particles (`source`) and its test particles (`target`)."""

    model: Classifier
    source: ParticleSet
    target: ParticleSet


class LabelSample(NamedTuple):
    """A labelled sample of a target dataset, and the remaining particles for scoring."""

    labelled: ParticleSet
    remainder: ParticleSet
    is_usable: bool
    """False if the cloud paper would exclude the run because a split is missing a class."""


def _require_artifact(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} doesn't exist yet. Run `dvc repro` first.")
    return path


class Collection:
    """A group of datasets with shared classes, and the models that the pipeline trained on them.

    `open_study` returns one as `data`. Datasets and models are loaded on first use and cached.

    Parameters
    ----------
    project : Project
    name : str
        A key of `collections` in params.yaml.
    preset : {"quick", "standard", "paper"}
        The preset of the models to load or train.

    Attributes
    ----------
    params : CollectionParams
        The collection's entry in params.yaml, with defaults applied.
    seed : int
        The project's random seed.
    dataset_names : list of str
    training_dataset_names : list of str
        The datasets that are not `test_only`.
    model_names : list of str
        The models that the pipeline trains. Ensemble members precede their ensemble.
    network_name : str
        The network for studies that use only one: "cloud-cnn" or "shadownet".
    trainer : Trainer
        Trains and fine-tunes models with the collection's hyperparameters and the run cache.
    """

    def __init__(self, project: Project, name: str, preset: str) -> None:
        if name not in project.params.collections:
            raise create_unknown_name_error("collection", name, project.params.collections)
        self.project, self.name, self.preset = project, name, preset
        self.params = project.params.collections[name].apply_defaults()
        self.seed = project.params.seed
        self.dataset_names = project.params.list_datasets(name)
        self.training_dataset_names = [
            dataset
            for dataset in self.dataset_names
            if not project.params.datasets[dataset].test_only
        ]
        self.model_names = list(self.params.models or ())
        self.network_name = "cloud-cnn" if self.params.paper == "cloud-cnn" else "shadownet"
        self.trainer = Trainer(
            preset, project.params.merge_overrides(name), project.run_cache_directory
        )
        self._model_cache: dict[Path, Classifier] = {}

    def __repr__(self) -> str:
        return (
            f"<Collection {self.name!r} at size {self.preset!r}: "
            f"datasets {', '.join(self.dataset_names)}; models {', '.join(self.model_names)}>"
        )

    def load_dataset(self, name: str) -> ParticleSet:
        """Load a prepared dataset, and add a `dataset` column that contains `name`."""
        particles = load_particles(
            _require_artifact(self.project.get_dataset_directory(name)) / "particles"
        )
        return particles.assign_columns(dataset=name)

    def load_unmapped(self, name: str) -> ParticleSet | None:
        """Load a dataset's labelled particles outside the collection's classes, or return None."""
        directory = self.project.get_dataset_directory(name) / "unmapped"
        return load_particles(directory) if directory.exists() else None

    @cached_property
    def datasets(self) -> dict[str, ParticleSet]:
        """The labelled particles of each dataset."""
        datasets = {name: self.load_dataset(name) for name in self.dataset_names}
        spellings: dict[str, tuple[str, str]] = {}
        for name, particles in datasets.items():
            for label, normalised_label in zip(
                particles.classes,
                normalise_labels(pd.Series(particles.classes), spellings),
                strict=True,
            ):
                if spellings.setdefault(normalised_label, (name, label))[1] != label:
                    raise InputError(
                        f"Dataset '{name}' has a class '{label}', and "
                        f"'{spellings[normalised_label][0]}' has '{normalised_label}'. "
                        f"Name the classes under `classes` of collection '{self.name}'."
                    )
        return datasets

    @cached_property
    def all_particles(self) -> ParticleSet:
        """The labelled particles of all datasets, concatenated."""
        return concat_particles(list(self.datasets.values()))

    @cached_property
    def classes(self) -> list[str]:
        """The classes that occur in any dataset."""
        return self.all_particles.classes

    @property
    def uses_leave_one_out(self) -> bool:
        """Whether models are also trained on all datasets but one."""
        return self.params.paper == "cloud-cnn" and len(self.dataset_names) > 1

    @property
    def target_names(self) -> list[str]:
        """The datasets that are valid targets for `load_transfer_task`."""
        if self.uses_leave_one_out:
            return [
                name for name in self.dataset_names if set(self.training_dataset_names) - {name}
            ]
        return self.dataset_names

    @property
    def focus(self) -> str:
        """The target for studies that use only one dataset.

        It is `focus` in params.yaml if that is a valid target, otherwise the first test-only
        dataset, otherwise the first target.
        """
        if self.params.focus in self.target_names:
            return self.params.focus
        test_only_names = [
            name for name in self.dataset_names if name not in self.training_dataset_names
        ]
        return (test_only_names or self.target_names)[0]

    def split_particles(self, particles: ParticleSet) -> Splits:
        """Split `particles` by the collection's split fractions."""
        assert self.params.split is not None
        return split_particles(particles, self.params.split)

    def split_dataset(self, dataset: str) -> Splits:
        """Split one dataset. A `test_only` dataset goes entirely into the test split."""
        particles = self.datasets[dataset]
        if dataset in self.training_dataset_names:
            return self.split_particles(particles)
        empty = particles[[]]
        return Splits(empty, empty, empty, test=particles)

    def split_leave_one_out(self, left_out: str) -> Splits:
        """Split all training datasets except `left_out` into training and validation sets."""
        other_datasets = [
            self.datasets[name] for name in self.training_dataset_names if name != left_out
        ]
        assert self.params.split is not None
        overrides = {"keep_together": self.params.split.keep_together}
        return split_particles(
            concat_particles(other_datasets), TRAINING_FRACTIONS.model_copy(update=overrides)
        )

    def _load_cached_model(self, path: Path) -> Classifier:
        if path not in self._model_cache:
            self._model_cache[path] = load_model(_require_artifact(path))
        return self._model_cache[path]

    def load_single_model(self, dataset: str, model: str) -> Classifier:
        """Load the model named `model` that was trained on `dataset` alone."""
        return self._load_cached_model(
            self.project.get_single_model_directory(self.preset, dataset) / model
        )

    def load_leave_one_out_model(self, left_out: str, model: str) -> Classifier:
        """Load the model named `model` that was trained on all datasets except `left_out`."""
        return self._load_cached_model(
            self.project.get_leave_one_out_directory(self.preset, self.name) / left_out / model
        )

    def load_transfer_task(self, target: str, model: str) -> TransferTask:
        """Load a trained model, and the particles of dataset `target` that it wasn't trained on.

        With leave-one-out models, these are the whole dataset. Otherwise they are its test
        split, and the model was trained on `target` or, if that is test-only, on the first
        training dataset.
        """
        if self.uses_leave_one_out:
            return TransferTask(
                self.load_leave_one_out_model(target, model),
                self.split_leave_one_out(target).train,
                self.datasets[target],
            )
        source = target if target in self.training_dataset_names else self.training_dataset_names[0]
        return TransferTask(
            self.load_single_model(source, model),
            self.split_dataset(source).train,
            self.split_dataset(target).test,
        )

    def draw_labels(self, target: ParticleSet, label_count: int, run: int) -> LabelSample:
        """Draw `label_count` particles at random, up to half of `target`, seeded by `run`."""
        labelled, remainder = draw_sample(
            target, min(label_count, len(target) // 2), self.seed + run
        )
        splits = split_particles(labelled, FINE_TUNING_FRACTIONS)
        has_all_classes = splits.train.classes == splits.validation.classes == target.classes
        return LabelSample(labelled, remainder, has_all_classes or self.params.paper != "cloud-cnn")

    def draw_timing_sample(self, dataset: str, particle_count: int) -> ParticleSet:
        """Draw a random sample on which to time predictions.

        Greyscale images are marked as having no features, so that the time includes feature
        extraction, as it does on a user's data.
        """
        sample = self.datasets[dataset].sample_rows(particle_count, self.seed)
        if sample.info.kind != "grey":
            return sample
        return replace(sample, info=sample.info.model_copy(update={"features": ()}))

    def time_prediction(self, model: Any, particles: ParticleSet) -> tuple[np.ndarray, float]:
        """Predict class probabilities and measure the time, caching both in the run cache.

        Returns
        -------
        probabilities : ndarray of shape (particle_count, class_count)
        time_s : float
            The duration of the uncached prediction. For an ensemble, it includes the members.
        """
        if members := model.members:
            outputs, times_s = zip(
                *(self.time_prediction(member, particles) for member in members), strict=True
            )
            start_time = time.perf_counter()
            probabilities = model.combine_probabilities(outputs)
            return probabilities, sum(times_s) + time.perf_counter() - start_time
        cache_path = None
        if directory := self.project.run_cache_directory:
            key = compute_run_key(model.card.run_key, particles.compute_digest())
            cache_path = directory / f"{key}.npz"
        if cache_path and cache_path.exists():
            with np.load(cache_path) as cached:
                return cached["probabilities"], float(cached["time_s"])
        start_time = time.perf_counter()
        probabilities = model.predict_proba(particles)
        time_s = time.perf_counter() - start_time
        if cache_path:
            with write_file_atomically(cache_path) as temporary_path:
                np.savez(temporary_path, probabilities=probabilities, time_s=time_s)
        return probabilities, time_s

    def predict_unseen(self, model: Classifier, particles: ParticleSet) -> pd.DataFrame:
        """Predict the particles that are not in the training data, indexed by position."""
        predictions = model.predict(particles, self.time_prediction(model, particles)[0])
        if predictions[SEEN_COLUMN].all():
            raise InputError(
                f"No particles to score {model.card.model} on: each of the {len(particles)} "
                f"test particles in collection '{self.name}' duplicates a training particle."
            )
        return predictions[~predictions[SEEN_COLUMN]]
