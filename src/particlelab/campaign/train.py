"""Train a model on a user's data, from files to a saved model."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from particlelab.campaign.fitting import format_accuracy, open_checkpoint_directory, select_labelled
from particlelab.core.models.classifier import Classifier
from particlelab.core.particles.labels import LabelMap
from particlelab.core.particles.particle_set import ParticleSet, concat_particles
from particlelab.core.particles.splits import TRAINING_FRACTIONS, split_particles
from particlelab.io.images import Polarity
from particlelab.io.label_files import attach_labels
from particlelab.io.reader import ParticleInput, read_particles
from particlelab.registry.specs import resolve_hyperparameters
from particlelab.registry.store import save_model
from particlelab.registry.trainer import Trainer

log = logging.getLogger(__name__)


def _list_sources(data: ParticleInput | Sequence[ParticleInput]) -> list[Any]:
    """Return the sources in `data`. A stack or list of 2-D arrays is one source."""
    if isinstance(data, str | ParticleSet | np.ndarray) or not isinstance(data, Iterable):
        return [data]
    items = list(data)
    return [items] if any(isinstance(x, np.ndarray) and x.ndim == 2 for x in items) else items


def train(
    data: ParticleInput | Sequence[ParticleInput],
    model: str = "compact",
    out: str | Path | None = None,
    *,
    size: str = "standard",
    seed: int = 0,
    labels: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    keep_together: str | None = None,
    classes: LabelMap | None = None,
    only: Iterable[str] | None = None,
    polarity: Polarity | None = None,
    pixel_um: float | None = None,
    features: Sequence[str] | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
) -> Classifier:
    """Train a model on 90 % of the labelled particles, and validate it on the other 10 %.

    Parameters
    ----------
    data : str, pathlib.Path, ParticleSet or arrays, or a sequence of them
        One or more sources, in any format that `read_particles` accepts. Arrays are unlabelled,
        so they require `labels`.
    model : str, default "compact"
        One of "compact", "cloud-cnn", "shadownet", "vgg16", "resnet50", "ichthynet", "tree"
        and "svm".
    out : str or pathlib.Path, optional
        The directory to save the model in. With `out`, an interrupted run resumes from its last
        checkpoint when the call is repeated.
    size : {"quick", "standard", "paper"}, default "standard"
        The hyperparameter preset.
    seed : int, default 0
        The random seed of the training. It doesn't affect the split.
    labels : str or pathlib.Path, optional
        A table with the columns ``id`` and ``label``, which replaces the labels of `data`.
    settings : mapping, optional
        Hyperparameters that override the preset; see docs/parameters.md.
    keep_together : str, optional
        A column, such as a tow. Particles with the same value are assigned to the same split.
    classes, only, polarity, pixel_um, features, file_column, label_column : optional
        How to read each source; see `read_particles`.

    Returns
    -------
    Classifier

    Raises
    ------
    InputError
        If a name or setting is invalid, `data` has fewer than two classes, or `out` contains
        anything but an earlier model.

    Examples
    --------
    >>> import particlelab
    >>> model = particlelab.train(particlelab.simulate_particles(), "svm", "example-model")
    >>> model.classes
    ['chaetognath', 'copepod', 'hydromedusa']
    >>> model.score(particlelab.simulate_particles(5, seed=1)) > 0.8
    True
    """
    resolve_hyperparameters(model, size, settings)  # Reject invalid ones before reading any data.
    read_source = partial(
        read_particles,
        classes=classes,
        only=only,
        polarity=polarity,
        pixel_um=pixel_um,
        features=features,
        file_column=file_column,
        label_column=label_column,
    )
    with open_checkpoint_directory(out) as checkpoint_directory:
        particles = concat_particles([read_source(source) for source in _list_sources(data)])
        if labels is not None:
            particles = attach_labels(particles, labels)
        fractions = TRAINING_FRACTIONS.model_copy(update={"keep_together": keep_together})
        splits = split_particles(select_labelled(particles), fractions)
        trainer = Trainer(size, {model: settings or {}}, checkpoint_directory)
        classifier = trainer.train_model(model, splits.train, splits.validation, seed)
        if out is not None:
            save_model(classifier, out)
    log.info(
        "Trained %s on %d particles in %d classes. On the %d validation particles, which were "
        "used for model selection, accuracy is %s.",
        model,
        len(splits.train),
        len(classifier.classes),
        len(splits.validation),
        format_accuracy(classifier.check_predictions(splits.validation)),
    )
    return classifier
