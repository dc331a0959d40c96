"""Fine-tune a model on a user's data, from files to a saved model."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from particlelab.campaign.fitting import format_accuracy, open_checkpoint_directory, select_labelled
from particlelab.core.errors import InputError
from particlelab.core.metrics.intervals import compute_paired_difference
from particlelab.core.models.classifier import Classifier
from particlelab.core.particles.labels import LabelMap, normalise_labels
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.io.images import Polarity
from particlelab.io.label_files import apply_labels, read_label_file
from particlelab.io.reader import ParticleInput, Reader, read_particles
from particlelab.registry.specs import get_model_spec
from particlelab.registry.store import load_model, save_model
from particlelab.registry.trainer import plan_fine_tuning

log = logging.getLogger(__name__)


def _read_with_label_file(
    reader: Reader, labels_path: str | Path, unlabelled_count: int, seed: int
) -> tuple[ParticleSet, ParticleSet]:
    """Read only the particles in a label file, and a random sample of unlabelled ones."""
    labels = read_label_file(labels_path)
    if unlabelled_count:
        sampled_ids = reader.sample_ids(unlabelled_count, seed)
    else:  # One id of the source is still needed, as an example in the error for unknown ids.
        sampled_ids = [next(reader.source.iter_ids(), "")]
    particles = reader.read_particles({*labels.index, *sampled_ids})
    unlabelled = particles[~particles.table["id"].isin(labels.index)]
    return select_labelled(apply_labels(particles, labels, labels_path)), unlabelled


def _report_class_changes(parent: Classifier, tuned: Classifier, sample: ParticleSet) -> None:
    if new_classes := [name for name in tuned.classes if name not in parent.classes]:
        log.info("New classes: %s.", ", ".join(new_classes))
    if missing_classes := set(tuned.classes) - set(sample.classes):
        log.warning(
            "The sample has no %s. The model keeps these classes, but their recall may decrease.",
            ", ".join(sorted(missing_classes)),
        )


def _describe_effect(is_correct_before: np.ndarray, is_correct_after: np.ndarray) -> str:
    _, low, high = compute_paired_difference(is_correct_after, is_correct_before)
    if low > 0:
        return "It helped"
    return "It reduced accuracy" if high < 0 else "The difference is not statistically significant"


def _report_accuracy_change(
    parent: Classifier,
    tuned: Classifier,
    validation: ParticleSet,
    trial_is_correct: np.ndarray | None,
) -> None:
    is_held_out = ~parent.is_in_training_data(validation)
    if not is_held_out.any():
        log.warning(
            "All %d validation particles are in the original model's training data, so they can't "
            "measure the effect of fine-tuning.",
            len(validation),
        )
        return
    is_correct = trial_is_correct
    if is_correct is None:
        is_correct = np.array([model.check_predictions(validation) for model in (parent, tuned)])
    is_correct_before, is_correct_after = is_correct[:, is_held_out]
    log.info(
        "On %d labels that were held out of training, accuracy went from %s to %s. %s.",
        is_held_out.sum(),
        format_accuracy(is_correct_before),
        format_accuracy(is_correct_after),
        _describe_effect(is_correct_before, is_correct_after),
    )


def fine_tune(
    model: str | Path | Classifier,
    data: ParticleInput,
    out: str | Path | None = None,
    *,
    labels: str | Path | None = None,
    keep_classes: bool = True,
    seed: int = 0,
    classes: LabelMap | None = None,
    only: Iterable[str] | None = None,
    polarity: Polarity | None = None,
    pixel_um: float | None = None,
    features: Sequence[str] | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
) -> Classifier:
    """Adapt a trained model to a small labelled sample.

    The accuracy before and after is measured on 20 % of the labels, and logged.

    Parameters
    ----------
    model : str, pathlib.Path or Classifier
        A model or its directory. "tree" and "svm" models can't be fine-tuned.
    data : str, pathlib.Path, ParticleSet or arrays
        Any source that `read_particles` accepts. A "compact" model also trains on the unlabelled
        particles.
    out : str or pathlib.Path, optional
        The directory to save the new model in.
    labels : str or pathlib.Path, optional
        A table with the columns ``id`` and ``label``, which replaces the labels of `data`. Only
        those particles and a random sample of the others are read.
    keep_classes : bool, default True
        Whether to keep the model's classes that have no label in the sample. New classes are
        always added.
    seed : int, default 0
        The random seed of the training, and of the sample of unlabelled particles.
    classes, only : optional
        Which particles of `data` to use; see `read_particles`. Not allowed with `labels`.
    polarity, pixel_um, features, file_column, label_column : optional
        How to read `data`; see `read_particles`.

    Returns
    -------
    Classifier
        A new model. A `model` that was passed as a Classifier is not modified.

    Raises
    ------
    InputError
        If the model can't be fine-tuned, `data` has too few labels, or `out` contains anything
        but an earlier model.

    Examples
    --------
    >>> import particlelab
    >>> particles = particlelab.simulate_particles(5)
    >>> settings = {"max_epochs": 1}
    >>> model = particlelab.train(particles, "cloud-cnn", size="quick", settings=settings)
    >>> tuned = particlelab.fine_tune(model, particlelab.simulate_particles(5, seed=1))
    >>> tuned.classes
    ['chaetognath', 'copepod', 'hydromedusa']
    """
    if labels is not None and (classes is not None or only is not None):
        raise InputError(
            f"classes and only can't be combined with labels={labels}, which already selects "
            "the particles and their classes."
        )
    read_options: dict[str, Any] = {
        "polarity": polarity,
        "pixel_um": pixel_um,
        "features": features,
        "file_column": file_column,
        "label_column": label_column,
    }
    parent = model if isinstance(model, Classifier) else load_model(model)
    with open_checkpoint_directory(out) as checkpoint_directory:
        if labels is None:
            particles = read_particles(data, classes=classes, only=only, **read_options)
            sample = select_labelled(particles)
            unlabelled = particles[particles.table["label"].isna()]
        else:
            unlabelled_count = get_model_spec(parent.card.model).max_unlabelled_count
            reader = Reader(data, read_options)
            sample, unlabelled = _read_with_label_file(reader, labels, unlabelled_count, seed)
        sample = sample.assign_columns(
            label=normalise_labels(sample.table["label"], parent.classes)
        )
        job = plan_fine_tuning(parent, sample, seed, unlabelled, keep_classes)
        tuned, result = job.fit_model(checkpoint_directory)
        if out is not None:
            save_model(tuned, out)
    _report_class_changes(parent, tuned, sample)
    _report_accuracy_change(parent, tuned, job.validation, result.trial_is_correct)
    return tuned
