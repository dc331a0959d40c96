"""Validate params.yaml, write each stage's subset of it, and delete stale outputs."""

import hashlib
import json
import logging
import shutil
from pathlib import Path

from particlelab.core.errors import InputError
from particlelab.core.files import write_json
from particlelab.pipeline.project import Project, run_stage
from particlelab.registry.presets import PRESETS

log = logging.getLogger("particlelab")


def _find_stale_outputs(project: Project) -> set[Path]:
    params = project.params
    stale_paths = set()
    for pattern, known_names in (
        ("datasets/*", params.datasets),
        ("single/*/*", params.datasets),
        ("merged/*/*", params.collections),
    ):
        stale_paths |= {
            path
            for path in project.artifacts_directory.glob(pattern)
            if path.is_dir() and path.name not in known_names
        }
    for path in project.root.glob("reports/*/*/about.json"):
        metadata = json.loads(path.read_bytes())
        collection, size = metadata["collection"], metadata["size"]
        is_from_project = metadata["project"] == project.name
        if is_from_project and set(metadata["datasets"]) - set(params.list_datasets(collection)):
            stale_paths |= {
                project.get_report_directory(size, collection),
                project.get_leave_one_out_directory(size, collection),
            }
    return {path for path in stale_paths if path.exists()}


def write_plans(project: Project) -> None:
    """Write each stage's plan: a JSON file of the parameters that it uses.

    A stage depends on its plan instead of params.yaml, so it reruns only when these change.
    """
    params, plans_directory = project.params, project.artifacts_directory / "plans"
    for name, entry in params.datasets.items():
        if not (project.directory / entry.path).exists():
            raise InputError(
                f"params.yaml: the path of dataset '{name}', {entry.path}, doesn't exist. "
                "For the public datasets, run `particlelab download`."
            )
    for name, collection_params in params.collections.items():
        collection = collection_params.apply_defaults().model_dump(mode="json")
        members = {member: params.datasets[member] for member in params.list_datasets(name)}
        overrides = {
            model: {
                key: value
                for key, value in params.merge_overrides(name).get(model, {}).items()
                if value is not None
            }
            for model in collection["models"]
        }
        training_plan = {"seed": params.seed, "models": overrides, "split": collection["split"]}
        for member, entry in members.items():
            read_options = entry.model_dump(mode="json", exclude={"collection", "test_only"})
            write_json(
                plans_directory / "prepare" / f"{member}.json",
                read_options | {"classes": collection_params.classes},
            )
            write_json(
                plans_directory / "train" / f"{member}.json",
                {} if entry.test_only else training_plan,
            )
        test_only_flags = {member: entry.test_only for member, entry in members.items()}
        write_json(
            plans_directory / "merge" / f"{name}.json",
            training_plan | {"paper": collection_params.paper, "test_only": test_only_flags},
        )
        label_files = sorted(
            file for member in members for file in project.root.glob(f"labels/{member}/*.*")
        )
        study_plan = {
            "collection": collection,
            "settings": {
                size: params.resolve_study_settings(size).model_dump(mode="json")
                for size in PRESETS
            },
            "labels": {
                f"{file.parent.name}/{file.name}": hashlib.sha256(file.read_bytes()).hexdigest()
                for file in label_files
                if file.is_file()
            },
        }
        write_json(
            plans_directory / "study" / f"{name}.json",
            study_plan | training_plan | {"test_only": test_only_flags},
        )
    for path in sorted(_find_stale_outputs(project)):
        log.info("Removing %s: it was derived from data that params.yaml no longer lists.", path)
        shutil.rmtree(path)


if __name__ == "__main__":
    run_stage(write_plans)
