"""Check whether a collection meets the requirements of each study."""

from collections.abc import Callable
from functools import partial

from particlelab.pipeline.collection import Collection

type Requirement = Callable[[Collection], str | None]
"""A check that returns the reason to skip a study, or None if the collection passes."""


def _check_images(data: Collection) -> str | None:
    if data.all_particles.crops is not None:
        return None
    return "it needs images, and these data contain only features"


def _check_phase_channel(data: Collection) -> str | None:
    return None if data.all_particles.info.kind == "complex" else "these data have no phase channel"


def _check_models(data: Collection, names: list[str]) -> str | None:
    if missing_names := [name for name in names if name not in data.model_names]:
        return f"it needs {' and '.join(missing_names)} among the collection's models"
    return None


def _require_models(*names: str) -> Requirement:
    return partial(_check_models, names=list(names))


def _check_network(data: Collection) -> str | None:
    return _check_models(data, [data.network_name])


def _check_cloud_paper(data: Collection) -> str | None:
    if data.params.paper == "cloud-cnn":
        return None
    return "it is for collections that follow the cloud paper"


def _check_multiple_datasets(data: Collection) -> str | None:
    return None if len(data.dataset_names) > 1 else "it needs at least two datasets"


def _check_label_files(data: Collection) -> str | None:
    if any(len(data.project.list_label_files(name)) > 1 for name in data.dataset_names):
        return None
    return "it needs two or more label files for one dataset, in labels/<dataset>/"


def _check_simulated_frames(data: Collection) -> str | None:
    if any(data.project.params.datasets[name].simulate_frames for name in data.dataset_names):
        return None
    return "it needs raw frames with ground truth"


def _check_tow_column(data: Collection) -> str | None:
    return None if "tow" in data.all_particles.table else "these data have no tow column"


def _check_unknown_classes(data: Collection) -> str | None:
    if len(data.classes) >= 6 or data.load_unmapped(data.training_dataset_names[0]):
        return None
    return "it needs particles outside the collection's classes, or six classes to hold some out"


STUDIES: dict[str, tuple[Requirement, ...]] = {
    "datasets": (),
    "label_agreement": (_check_label_files,),
    "input_channels": (_check_phase_channel, _require_models("cloud-cnn")),
    "fine_tuning_curve": (_check_cloud_paper, _check_network, _check_multiple_datasets),
    "single_dataset": (_check_cloud_paper,),
    "merged_datasets": (_check_cloud_paper, _check_multiple_datasets),
    "baselines": (_require_models("tree", "svm"),),
    "size_bins": (_check_images, _check_network),
    "pixel_kdes": (_check_images,),
    "dense_connections": (_check_cloud_paper, _check_network, _check_multiple_datasets),
    "misclassified": (_check_images, _check_network),
    "tsne": (_check_images, _check_network),
    "segmentation": (_check_simulated_frames,),
    "ensemble": (_require_models("ichthynet"),),
    "tows": (_check_tow_column,),
    "count_intervals": (),
    "compact_model": (_require_models("compact"),),
    "label_efficiency": (
        _check_cloud_paper,
        _require_models("compact", "cloud-cnn"),
        _check_multiple_datasets,
    ),
    "unknown_classes": (_require_models("compact"), _check_unknown_classes),
}
"""The requirements of each study, in the order in which they are checked."""


def find_skip_reason(study: str, data: Collection) -> str | None:
    """Return the first reason why `study` can't run on `data`, or None if it can."""
    for check_requirement in STUDIES.get(study, ()):
        if reason := check_requirement(data):
            return reason
    return None
