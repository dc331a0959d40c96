"""Train or fine-tune a model by name, reusing finished runs and resuming interrupted ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from particlelab.core.errors import InputError
from particlelab.core.models.classifier import Classifier, FitResult, ModelCard
from particlelab.core.particles.labels import normalise_labels
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.core.particles.splits import FINE_TUNING_FRACTIONS, split_particles
from particlelab.core.training.schedule import limit_batch_size
from particlelab.registry.run_key import compute_run_key
from particlelab.registry.specs import create_model, get_model_spec, resolve_hyperparameters
from particlelab.registry.store import load_model, save_model


class FitJob(NamedTuple):
    """A model to create, and the arguments of its `Classifier.fit`."""

    card: ModelCard
    members: Sequence[Classifier]
    train: ParticleSet
    validation: ParticleSet
    parent: Classifier | None = None
    unlabelled: ParticleSet | None = None

    def fit_model(self, checkpoint_directory: Path | None) -> tuple[Classifier, FitResult]:
        """Create and fit the model, resuming from any checkpoint of this job."""
        model = create_model(self.card, self.members)
        result = model.fit(
            self.train,
            self.validation,
            parent=self.parent,
            unlabelled=self.unlabelled,
            checkpoint_path=checkpoint_directory
            and checkpoint_directory / f"{self.card.run_key}.checkpoint",
        )
        return model, result


def plan_fine_tuning(
    parent: Classifier,
    sample: ParticleSet,
    seed: int,
    unlabelled: ParticleSet | None = None,
    keep_classes: bool = True,
) -> FitJob:
    """Return the job that fine-tunes `parent` on an 80/20 split of the labelled `sample`.

    The new model has the classes of `sample`, after those of `parent` if `keep_classes` is true.
    """
    parent.validate_input(sample)
    sample = sample.assign_columns(label=normalise_labels(sample.table["label"], parent.classes))
    classes = tuple(dict.fromkeys([*(parent.classes if keep_classes else ()), *sample.classes]))
    if len(classes) < 2:
        raise InputError(
            f"keep_classes=False needs labels of at least two classes; all are '{classes[0]}'."
        )
    if unlabelled is not None:
        max_count = get_model_spec(parent.card.model).max_unlabelled_count
        unlabelled = unlabelled.sample_rows(max_count, seed).assign_columns(label=None)
    digests = [particles.compute_digest() for particles in (sample, unlabelled) if particles]
    run_key = compute_run_key(parent.card.run_key, seed, classes, digests)
    card = parent.card.model_copy(update={"classes": classes, "seed": seed, "run_key": run_key})
    splits = split_particles(sample, FINE_TUNING_FRACTIONS)
    return FitJob(card, parent.members, splits.train, splits.validation, parent, unlabelled)


@dataclass(frozen=True)
class Trainer:
    """Trains models at one preset."""

    preset: str
    overrides: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Hyperparameter overrides, by model name."""
    cache_directory: Path | None = None
    """Where finished runs and checkpoints are stored. With None, nothing is reused or resumed."""

    def _load_or_fit(self, job: FitJob) -> Classifier:
        if self.cache_directory is None:
            return job.fit_model(None)[0]
        if (model_directory := self.cache_directory / job.card.run_key).exists():
            return load_model(model_directory)
        model, _ = job.fit_model(self.cache_directory)
        save_model(model, model_directory)
        for path in self.cache_directory.glob(f"{job.card.run_key}.checkpoint*"):
            path.unlink()
        return model

    def train_model(
        self,
        model_name: str,
        train: ParticleSet,
        validation: ParticleSet,
        seed: int,
        members: Sequence[Classifier] = (),
        **overrides: Any,
    ) -> Classifier:
        """Train a model from scratch.

        Parameters
        ----------
        model_name : str
        train, validation : ParticleSet
            Labelled particles.
        seed : int
        members : sequence of Classifier, optional
            An ensemble's trained members. By default they are trained first.
        **overrides
            Hyperparameters, which take precedence over the trainer's own overrides.
        """
        overrides = {**self.overrides.get(model_name, {}), **overrides}
        values = resolve_hyperparameters(model_name, self.preset, overrides).model_dump()
        if "batch_size" in values and overrides.get("batch_size") is None:
            values["batch_size"] = limit_batch_size(len(train), values["batch_size"])
        if len(train.classes) < 2:
            raise InputError(
                "Training needs at least two classes, and the data have "
                f"{', '.join(train.classes) or 'no labels'}. Put each class in its own directory."
            )
        members = members or [
            self.train_model(name, train, validation, seed)
            for name in get_model_spec(model_name).member_names
        ]
        digests = train.compute_digest(), validation.compute_digest()
        member_keys = [member.card.run_key for member in members]
        card = ModelCard(
            model=model_name,
            classes=tuple(train.classes),
            kind=train.info.kind,
            features_by=train.info.features_by,
            recipe=values,
            seed=seed,
            run_key=compute_run_key(model_name, values, seed, *digests, member_keys),
        )
        return self._load_or_fit(FitJob(card, members, train, validation))

    def fine_tune_model(
        self,
        parent: Classifier,
        sample: ParticleSet,
        seed: int,
        unlabelled: ParticleSet | None = None,
    ) -> Classifier:
        """Return a new model fine-tuned from `parent`; see `plan_fine_tuning`."""
        return self._load_or_fit(plan_fine_tuning(parent, sample, seed, unlabelled))
