"""Train a collection's models on one dataset, or on all of its datasets but one in turn."""

import logging
from pathlib import Path

from particlelab.core.errors import InputError
from particlelab.core.files import write_json
from particlelab.core.models.classifier import Classifier
from particlelab.core.particles.splits import Splits
from particlelab.pipeline.collection import Collection
from particlelab.pipeline.project import Project, run_stage
from particlelab.registry.specs import get_model_spec
from particlelab.registry.store import save_model

log = logging.getLogger("particlelab")


def _train_and_save_models(
    data: Collection, splits: Splits, output_directory: Path
) -> dict[str, str]:
    trained: dict[str, Classifier] = {}
    for name in data.model_names:
        members = [trained[member] for member in get_model_spec(name).member_names]
        try:
            trained[name] = data.trainer.train_model(
                name, splits.train, splits.validation, data.seed, members
            )
        except InputError as error:
            raise InputError(f"Training {name} for '{output_directory.name}': {error}") from None
        save_model(trained[name], output_directory / name)
        log.info("%s: %s took %.0f s", output_directory.name, name, trained[name].training_time_s)
    return {name: model.card.run_key for name, model in trained.items()}


def train_models(project: Project, scope: str, size: str, name: str) -> None:
    """Train and save the models, and write their run keys to runs.json.

    Parameters
    ----------
    project : Project
    scope : {"single", "merged"}
        "single" trains on one dataset. "merged" leaves out each dataset of a collection in turn.
    size : str
        The preset.
    name : str
        The dataset if `scope` is "single", and otherwise the collection.
    """
    run_keys: dict[str, object] = {}
    if scope == "single":
        data = Collection(project, project.params.datasets[name].collection, size)
        output_directory = project.get_single_model_directory(size, name)
        if name in data.training_dataset_names:
            run_keys.update(
                _train_and_save_models(
                    data, data.split_particles(data.load_dataset(name)), output_directory
                )
            )
    else:
        data = Collection(project, name, size)
        output_directory = project.get_leave_one_out_directory(size, name)
        if data.uses_leave_one_out:
            for left_out in data.target_names:
                splits = data.split_leave_one_out(left_out)
                run_keys[left_out] = _train_and_save_models(
                    data, splits, output_directory / left_out
                )
    write_json(output_directory / "runs.json", run_keys)


if __name__ == "__main__":
    run_stage(train_models)
