"""The parameters and directory layout of a DVC project."""

import os
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from particlelab.core.messages import handle_cli_errors
from particlelab.pipeline.params import Params, load_params

DISABLE_CACHE_VARIABLE = "PARTICLELAB_FRESH"


class Project:
    """A DVC project, whose `directory` contains params.yaml and dvc.yaml."""

    def __init__(self, directory: str | Path = ".") -> None:
        self.directory = Path(directory)
        self.artifacts_directory = self.directory / "artifacts"

    @cached_property
    def params(self) -> Params:
        """The validated contents of params.yaml."""
        return load_params(self.directory / "params.yaml")

    @property
    def root(self) -> Path:
        """The parent of `notebooks/`, `labels/` and `reports/`, which projects can share."""
        return self.directory / self.params.root

    @property
    def name(self) -> str:
        """The project's directory relative to `root`, which identifies it in reports."""
        return Path(os.path.relpath(self.directory, self.root)).as_posix()

    @property
    def run_cache_directory(self) -> Path | None:
        """The directory of cached runs, or None if `PARTICLELAB_FRESH=1` disables the cache."""
        if os.environ.get(DISABLE_CACHE_VARIABLE) == "1":
            return None
        return self.directory / ".kept-runs"

    def get_dataset_directory(self, name: str) -> Path:
        """Return the directory of a prepared dataset."""
        return self.artifacts_directory / "datasets" / name

    def get_single_model_directory(self, size: str, dataset: str) -> Path:
        """Return the directory of the models trained on `dataset` alone."""
        return self.artifacts_directory / "single" / size / dataset

    def get_leave_one_out_directory(self, size: str, collection: str) -> Path:
        """Return the directory of a collection's leave-one-dataset-out models."""
        return self.artifacts_directory / "merged" / size / collection

    def get_report_directory(self, size: str, collection: str) -> Path:
        """Return the directory of a collection's study reports."""
        return self.root / "reports" / f"{collection}-{size}"

    def list_label_files(self, dataset: str) -> list[Path]:
        """List a dataset's label files, one per annotator: the user's, then any simulated ones."""
        directories = (
            self.root / "labels" / dataset,
            self.get_dataset_directory(dataset) / "labels",
        )
        files = (file for directory in directories for file in sorted(directory.glob("[!.]*")))
        return [
            file for file in files if file.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx")
        ]


def run_stage(stage: Callable[..., None]) -> None:
    """Call `stage` with the project in the working directory and the command-line arguments."""
    with handle_cli_errors():
        stage(Project(), *sys.argv[1:])
