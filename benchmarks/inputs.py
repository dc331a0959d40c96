"""The inputs of the benchmarks: Plankton 1.0, and the models that `make public` trained."""

import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import pandas as pd

import particlelab
from particlelab import ParticleSet
from particlelab.core.particles.splits import SplitFractions, split_particles

ROOT = Path(__file__).parents[1]
MODELS_DIRECTORY = Path(os.environ.get("MODELS", ROOT / "public/artifacts/single/standard/florida"))
COMPACT_MODEL = MODELS_DIRECTORY / "compact"
_MAX_FILES_PER_DIRECTORY = 2500

type ExtractedImages = tuple[Path, list[Path]]
"""A temporary directory, and the image files in it, shuffled."""


@contextmanager
def _extract_images(ids: pd.Series) -> Iterator[ExtractedImages]:
    with (
        tempfile.TemporaryDirectory() as directory,
        zipfile.ZipFile(ROOT / "data/plankton-1.0.zip") as archive,
    ):
        archive.extractall(f"{directory}/files", ids)
        shuffled_ids = ids.sample(frac=1, random_state=0)
        yield Path(directory), [Path(directory, "files", name) for name in shuffled_ids]


def _read_subset(subset_name: str) -> ParticleSet:
    dataset_directory = MODELS_DIRECTORY.parents[2] / "datasets" / "florida"
    return particlelab.read_particles(dataset_directory / subset_name)


def extract_test_images(subset_name: str = "particles") -> AbstractContextManager[ExtractedImages]:
    """Extract the test split of the nine groups, or of the other classes with "unmapped"."""
    splits = split_particles(_read_subset(subset_name), SplitFractions())
    return _extract_images(splits.test.table["id"])


def extract_unmapped_images() -> AbstractContextManager[ExtractedImages]:
    """Extract the eight largest classes that are outside the nine groups."""
    table = _read_subset("unmapped").table
    largest_classes = table["label"].value_counts().index[:8]
    return _extract_images(table["id"][table["label"].isin(largest_classes)])


def link_by_class(directory: Path, files: list[Path]) -> list[Path]:
    """Hard-link `files` into class subdirectories of `directory`, and return the links."""
    links = [directory / file.parent.name / f"{index}.jpg" for index, file in enumerate(files)]
    for link, file in zip(links, files, strict=True):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(file)
    return links


def replicate_images(directory: Path, files: list[Path], image_count: int) -> Path:
    """Fill `directory` with `image_count` images: one subdirectory of `files`, and links to it."""
    file_count = min(image_count, _MAX_FILES_PER_DIRECTORY)
    (directory / "0").mkdir(parents=True)
    for index, file in enumerate(files[:file_count]):
        os.link(file, directory / "0" / f"{index}.jpg")
    for copy_index in range(1, image_count // file_count):
        (directory / str(copy_index)).symlink_to(directory / "0")
    return directory
