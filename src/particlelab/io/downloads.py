"""Download the public datasets, verify their checksums, and store them in one directory."""

import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from particlelab.core.errors import InputError
from particlelab.core.files import hash_file, require_path, write_file_atomically

MAX_RETRIES = 3


@dataclass(frozen=True)
class DatasetFile:
    """A dataset's zip archive, which is extracted from a download."""

    name: str
    sha256: str
    """The checksum of the extracted archive, not of the download."""
    member: str = ""
    """A zip archive, or a directory ending in `/`, below the download's top-level directory.

    Empty if the download itself is the dataset.
    """


@dataclass(frozen=True)
class Download:
    """A remote file and the datasets that it contains."""

    file_name: str
    url: str
    datasets: tuple[DatasetFile, ...]


_PROBES_2022_URL = (
    "https://github.com/LJaffeux/AMT-2022-72/raw/66b1e013fb02156dc1f96ef966c90f88b9b7d738"
)
PUBLIC_DOWNLOADS = (
    Download(
        "DS_training_data.zip",
        f"{_PROBES_2022_URL}/DS_training_data.zip",
        (
            DatasetFile(
                "2ds.zip", "78b3d7dcfcbfd09b82a5183e16700cd8a72f8ab4897600c48727ad5d2836476e"
            ),
        ),
    ),
    Download(
        "PIP_training_data.zip",
        f"{_PROBES_2022_URL}/PIP_training_data.zip",
        (
            DatasetFile(
                "pip.zip", "e7d6d086cc06f3c8810d4d1de7a2bb6de1208fbe2d3d2457c0f892a9df8ebcdb"
            ),
        ),
    ),
    Download(
        "probes-2024.zip",
        "https://github.com/LJaffeux/JAFFEUX_et_al_AMT_2024/archive/"
        "48ab9a4d50c6dfda173d23ea783ba268f8a8b90a.zip",
        (
            DatasetFile(
                "2ds-test.zip",
                "b4bbb322263062d7df553e4558ca20acecf5626fd2492ab6e1b511aa05733718",
                "IG test 2DS/",
            ),
            DatasetFile(
                "2ds-assim.zip",
                "da96ee6dabaa046f32e4165ecdf20ed5b9c2716592d8baacb3b590df1aec1046",
                "IG test 2DS assim/",
            ),
            DatasetFile(
                "hvps.zip",
                "8ea69c7a6f70657101fa4fc8afc01021a37a535f934728a52c0b4ab362632def",
                "HVPS data_set.zip",
            ),
        ),
    ),
    Download(
        "plankton-1.0.zip",
        "https://github.com/Jaime-Rangel/Alexnet_Matlab/archive/"
        "e0eff0e96e4528ff820af06b8d42c812f57253b2.zip",
        (
            DatasetFile(
                "plankton-1.0.zip",
                "6136f0ffcf9e8ec562f750af43e006bb7c9bb62f64d5f37a208dc84e1ca2f066",
                "train/",
            ),
        ),
    ),
)


def _extract_member(archive_path: Path, member: str, output_path: Path) -> None:
    """Extract `member` so that the output's bytes depend only on file names and contents.

    GitHub rebuilds an archive on each request, so the archive's checksum can change.
    """
    if not member:
        output_path.write_bytes(archive_path.read_bytes())
        return
    with zipfile.ZipFile(archive_path) as archive:
        full_names = {name.partition("/")[2]: name for name in archive.namelist()}
        if not member.endswith("/"):
            output_path.write_bytes(archive.read(full_names[member]))
            return
        with zipfile.ZipFile(output_path, "w") as output_archive:
            for name in sorted(full_names):
                if name.startswith(member) and name.lower().endswith((".png", ".jpg")):
                    entry = zipfile.ZipInfo(name.removeprefix(member))
                    entry.create_system = 3  # Unix. The default depends on the platform.
                    output_archive.writestr(entry, archive.read(full_names[name]))


def _write_dataset(dataset: DatasetFile, archive_path: Path, output_path: Path) -> None:
    with write_file_atomically(output_path) as temporary_path:
        try:
            _extract_member(archive_path, dataset.member, temporary_path)
        except (zipfile.BadZipFile, KeyError) as error:
            raise InputError(f"{archive_path.name} is damaged: {error}") from None
        if hash_file(temporary_path) != dataset.sha256:
            raise InputError(
                f"{archive_path.name} doesn't contain the published {dataset.name}: the "
                "checksum differs."
            )


def _fetch_file(source: Download, directory: Path) -> Path:
    import pooch

    fetcher = pooch.create(
        path=directory,
        base_url="",
        # The download has no stable checksum, so each dataset is verified after extraction.
        registry={source.file_name: None},
        urls={source.file_name: source.url},
        retry_if_failed=MAX_RETRIES,
    )
    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**16)
    try:
        return Path(fetcher.fetch(source.file_name, downloader=downloader))
    except OSError as error:
        raise InputError(
            f"Couldn't download {source.url} ({error}). To work offline, save the file as "
            f"{source.file_name} in a directory, and pass that directory as --mirror."
        ) from None


def download(
    out: str | Path = "data",
    mirror: str | Path | None = None,
    downloads: Sequence[Download] = PUBLIC_DOWNLOADS,
) -> list[Path]:
    """Download the public datasets, and verify their checksums.

    Datasets that are already in `out` are verified and not downloaded again. A failed request
    is retried up to three times.

    Parameters
    ----------
    out : str or Path, default "data"
        The output directory.
    mirror : str or Path, optional
        A directory with local copies of the remote files, to use instead of the network.
    downloads : sequence of Download, optional
        The remote files to fetch. By default, those of all public datasets.

    Returns
    -------
    list of Path
        The zip archive of each dataset, which `read_particles` accepts.

    Raises
    ------
    InputError
        If a download fails, a checksum differs, or `out` contains a different file with a
        dataset's name. That file isn't overwritten.

    Examples
    --------
    >>> import particlelab
    >>> [path.name for path in particlelab.download("data")]  # doctest: +SKIP
    ['2ds.zip', 'pip.zip', '2ds-test.zip', '2ds-assim.zip', 'hvps.zip', 'plankton-1.0.zip']
    """
    output_directory = Path(out)
    for source in downloads:
        missing_datasets = []
        for dataset in source.datasets:
            path = output_directory / dataset.name
            if not path.exists():
                missing_datasets.append(dataset)
            elif hash_file(path) != dataset.sha256:
                raise InputError(
                    f"{path} doesn't have the checksum of the public dataset with that name. "
                    "Move or delete it, and download again."
                )
        if not missing_datasets:
            continue
        with tempfile.TemporaryDirectory() as temporary_directory:
            if mirror is None:
                archive_path = _fetch_file(source, Path(temporary_directory))
            else:
                archive_path = require_path(Path(mirror) / source.file_name)
            for dataset in missing_datasets:
                _write_dataset(dataset, archive_path, output_directory / dataset.name)
    return [output_directory / dataset.name for source in downloads for dataset in source.datasets]
