"""The entry point of every study notebook."""

from pathlib import Path

from particlelab.core.errors import InputError, create_unknown_name_error
from particlelab.pipeline.collection import Collection
from particlelab.pipeline.params import StudySettings
from particlelab.pipeline.project import Project
from particlelab.pipeline.report import Report
from particlelab.pipeline.requirements import find_skip_reason
from particlelab.plots.theme import apply_theme
from particlelab.registry.presets import PRESETS


def open_study(
    study: str, project: str, collection: str | None, size: str | None, out: str | None
) -> tuple[Collection, StudySettings, Report]:
    """Open the data, settings and report of a study, and apply the plot theme.

    Parameters
    ----------
    study : str
        The name of the study, which is the stem of its notebook's file name.
    project : str
        The directory that contains params.yaml.
    collection : str or None
        The collection to use. If None, the first that meets the study's requirements.
    size : {"quick", "standard", "paper"} or None
        The preset. If None, `size` in params.yaml.
    out : str or None
        The report directory. If None, a directory under `scratch/`, so that an interactive run
        doesn't overwrite `reports/`.

    Returns
    -------
    data : Collection
    settings : StudySettings
    report : Report

    Raises
    ------
    InputError
        If `collection` or `size` is unknown, or no collection meets the study's requirements.
    """
    dvc_project = Project(project)
    size = size or dvc_project.params.size
    if size not in PRESETS:
        raise create_unknown_name_error("size", size, PRESETS)
    skip_reasons = []
    for name in [collection] if collection else dvc_project.params.collections:
        data = Collection(dvc_project, name, size)
        if reason := find_skip_reason(study, data):
            skip_reasons.append(f"on '{name}', as {reason}")
            continue
        apply_theme()
        output_directory = (
            Path(out) if out else dvc_project.root / "scratch" / f"{name}-{size}" / study
        )
        return (
            data,
            dvc_project.params.resolve_study_settings(size),
            Report(output_directory, study, data),
        )
    raise InputError(f"The study {study} can't run {'; nor '.join(skip_reasons)}.")
