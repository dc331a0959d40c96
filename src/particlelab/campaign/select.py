"""Select diverse, uncertain and rare particles to label for fine-tuning."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.files import validate_output_path
from particlelab.core.models.classifier import Classifier
from particlelab.io.images import Polarity
from particlelab.io.predictions import PredictionsInput, read_predictions
from particlelab.io.reader import ParticleInput, Reader
from particlelab.io.tables import read_table, validate_table_path, write_table
from particlelab.registry.store import load_model

MAX_PARTICLES_PER_ROUND = 2000
_COLUMNS = ("id", "label", "suggestion", "round")
_FAST_MODEL_CANDIDATES = 20_000
_SLOW_MODEL_CANDIDATES_PER_LABEL = 10
_SLOW_MODEL_MIN_CANDIDATES = 2000
_MAX_EMBEDDING_DIMENSIONS = 32
_MIN_UNCERTAINTY = 0.1
_MAX_CLASS_QUOTA = 4


def _sample_candidate_ids(
    predictions: PredictionsInput, candidate_count: int, seed: int
) -> list[str]:
    """Sample ids: 75 % at random, 20 % stratified by class, and 5 % of the highest novelty."""
    table = read_predictions(predictions, ["novelty"])
    shuffled = table.sample(frac=1, random_state=seed)
    rows_per_class = candidate_count // 5 // table["label"].nunique() + 1
    samples = [
        shuffled.head(candidate_count * 3 // 4),
        shuffled.groupby("label").head(rows_per_class),
    ]
    if "novelty" in table:
        samples.append(table.nlargest(candidate_count // 20, "novelty"))
    return pd.concat(samples)["id"].unique().tolist()


def _select_indices(
    embeddings: np.ndarray, probabilities: np.ndarray, selection_size: int, seed: int
) -> np.ndarray:
    """Select the particles nearest to the centres of a weighted k-means clustering.

    A particle's weight increases with its margin uncertainty and the rarity of its predicted class.
    """
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.metrics import pairwise_distances_argmin
    from sklearn.preprocessing import normalize

    candidate_count, class_count = probabilities.shape
    if candidate_count <= selection_size:
        return np.arange(candidate_count)
    points = normalize(embeddings)
    if min(points.shape) > _MAX_EMBEDDING_DIMENSIONS:
        points = PCA(_MAX_EMBEDDING_DIMENSIONS, random_state=seed).fit_transform(points)
    predicted_classes = probabilities.argmax(axis=1)
    sorted_probabilities = np.sort(probabilities, axis=1)
    margins = sorted_probabilities[:, -1] - sorted_probabilities[:, -2]
    uncertainties = 1 - margins + _MIN_UNCERTAINTY
    weights = uncertainties / np.sqrt(np.bincount(predicted_classes)[predicted_classes])
    kmeans = KMeans(selection_size, max_iter=20, random_state=seed)
    # KMeans warns if there are fewer distinct points than clusters.
    with warnings.catch_warnings(action="ignore"):
        kmeans.fit(points, sample_weight=weights)
    centre_indices = pairwise_distances_argmin(kmeans.cluster_centers_, points)
    centre_classes = predicted_classes[centre_indices]
    centres_per_class = np.bincount(centre_classes, minlength=class_count)

    # A class with fewer centres than its quota also gets its most probable particles.
    class_quota = min(selection_size // (4 * class_count), _MAX_CLASS_QUOTA)
    quota_indices = [
        np.argsort(-probabilities[:, class_index])[: max(shortfall, 0)]
        for class_index, shortfall in enumerate(class_quota - centres_per_class)
    ]
    # Sort the rarest classes first, so that truncation removes centres of the most common ones.
    centre_indices = centre_indices[np.argsort(centres_per_class[centre_classes], kind="stable")]
    ranked_indices = np.concatenate([*quota_indices, centre_indices, np.argsort(-weights)])
    return pd.unique(ranked_indices)[:selection_size]


def _read_previous_rounds(path: Path) -> pd.DataFrame:
    table = read_table(path, _COLUMNS)
    if not set(_COLUMNS) <= set(table):
        raise InputError(
            f"out={path} exists, and isn't a table that `select` wrote, with the columns "
            f"{', '.join(_COLUMNS)}. Specify another file."
        )
    return table.astype("str")


def select(
    model: str | Path | Classifier,
    source: ParticleInput,
    n: int,
    out: str | Path | None = None,
    *,
    predictions: PredictionsInput | None = None,
    seed: int = 0,
    polarity: Polarity | None = None,
    pixel_um: float | None = None,
    features: Sequence[str] | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
) -> pd.DataFrame:
    """Select particles to label for fine-tuning.

    The selection is diverse, and favours uncertain particles and rare classes. It excludes
    duplicates, the model's training data and previous rounds.

    Parameters
    ----------
    model : str, pathlib.Path or Classifier
        A model or its directory.
    source : str, pathlib.Path, ParticleSet or arrays
        Any source that `read_particles` accepts. Of a large one, only a sample is read.
    n : int
        The number of particles to select, from 1 to 2,000.
    out : str or pathlib.Path, optional
        The .csv or .parquet file to write. If it contains previous rounds, they are kept and the
        new rows are appended.
    predictions : str, pathlib.Path or pandas.DataFrame, optional
        The output of `classify` for all of `source`. With it, the sample includes the rarest
        classes and the particles of highest novelty. By default the sample is uniform.
    seed : int, default 0
        The random seed of the sample and the clustering.
    polarity, pixel_um, features, file_column, label_column : optional
        How to read `source`; see `read_particles`.

    Returns
    -------
    pandas.DataFrame
        All rounds, with the columns ``id``, ``label`` (empty in the new rows), ``suggestion`` (the
        predicted class) and ``round``.

    Raises
    ------
    InputError
        If `n` is out of range, no candidate remains, or `out` exists and isn't a selection.

    Examples
    --------
    >>> import particlelab
    >>> model = particlelab.train(particlelab.simulate_particles(), "svm")
    >>> selection = particlelab.select(model, particlelab.simulate_particles(seed=1), 6)
    >>> len(selection), selection.columns.tolist()
    (6, ['id', 'label', 'suggestion', 'round'])
    """
    if not 1 <= n <= MAX_PARTICLES_PER_ROUND:
        raise InputError(f"n={n} must be from 1 to {MAX_PARTICLES_PER_ROUND:,} in one round.")
    read_options = {
        "polarity": polarity,
        "pixel_um": pixel_um,
        "features": features,
        "file_column": file_column,
        "label_column": label_column,
    }
    reader = Reader(source, read_options)
    previous_rounds = pd.DataFrame(columns=list(_COLUMNS), dtype="str")
    if out is not None:
        output_path = Path(out)
        validate_table_path(output_path)
        validate_output_path(output_path, reader.origin, predictions)
        if output_path.exists():
            previous_rounds = _read_previous_rounds(output_path)
    classifier = model if isinstance(model, Classifier) else load_model(model)

    candidate_count = (
        _FAST_MODEL_CANDIDATES
        if classifier.uses_process_pool
        else max(_SLOW_MODEL_CANDIDATES_PER_LABEL * n, _SLOW_MODEL_MIN_CANDIDATES)
    )
    round_seed = seed + len(previous_rounds)
    candidate_ids = (
        reader.sample_ids(candidate_count, round_seed)
        if predictions is None
        else _sample_candidate_ids(predictions, candidate_count, round_seed)
    )
    sample = reader.read_particles({*candidate_ids, *previous_rounds["id"]})
    selected_hashes = sample.hashes[sample.table["id"].isin(previous_rounds["id"])]
    candidates = sample[
        ~np.isin(sample.hashes, selected_hashes)
        & ~classifier.is_in_training_data(sample)
        & ~sample.table["content_hash"].duplicated()
    ]
    if len(candidates) == 0:
        raise InputError(
            f"No candidates in source={reader.name}: all {len(sample):,} sampled particles are "
            "already selected or in the training data."
        )

    embeddings, probabilities = classifier.predict_with_embeddings(candidates)
    predicted_classes = probabilities.argmax(axis=1)
    indices = _select_indices(embeddings, probabilities, n, seed)
    # Rows that are grouped by predicted class are faster to label.
    indices = indices[np.argsort(predicted_classes[indices], kind="stable")]
    columns = {
        "id": candidates.table["id"].iloc[indices].to_numpy(),
        "label": "",
        "suggestion": np.array(classifier.classes)[predicted_classes[indices]],
        "round": str(previous_rounds["round"].nunique() + 1),
    }
    new_round = pd.DataFrame(columns, dtype="str")
    table = pd.concat([previous_rounds, new_round], ignore_index=True).fillna("")
    if out is not None:
        write_table(table, out)
    return table
