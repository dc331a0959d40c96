"""Write a manifest per collection, so that a change to one invalidates no other's stages."""

import json

from particlelab.core.files import hash_directory, write_json
from particlelab.pipeline.project import Project, run_stage


def write_collection_manifests(project: Project, size: str) -> None:
    """Write the hash and the model run keys of each collection's datasets."""
    for collection in project.params.collections:
        manifest = {
            name: {
                "data": hash_directory(project.get_dataset_directory(name)),
                "models": json.loads(
                    (project.get_single_model_directory(size, name) / "runs.json").read_bytes()
                ),
            }
            for name in project.params.list_datasets(collection)
        }
        write_json(
            project.artifacts_directory / "collections" / size / f"{collection}.json", manifest
        )


if __name__ == "__main__":
    run_stage(write_collection_manifests)
