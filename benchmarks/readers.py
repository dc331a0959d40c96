"""Time each input format through `inspect`, which reads every particle. Inputs are simulated."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import h5py
import numpy as np
import pandas as pd
import scipy.io
from timing import Measurement, measure_command

DISC_IMAGE = cv2.circle(np.full((40, 40), 255, np.uint8), (20, 20), 9, 0, -1)
JPEG_BYTES = cv2.imencode(".jpg", DISC_IMAGE)[1].tobytes()
COMPLEX_CROP = np.where(np.hypot(*np.ogrid[-6:6, -6:6]) < 3, 0.1, 0.5).astype(np.complex64)


def write_inputs(directory: Path, particle_count: int) -> list[Path]:
    """Write `particle_count` identical particles in each format, and return the paths."""
    names = [f"{index // 1000}/{index % 1000}.jpg" for index in range(particle_count)]
    (directory / "images" / "0").mkdir(parents=True)
    for name in names[:1000]:
        (directory / "images" / name).write_bytes(JPEG_BYTES)
    for copy_index in range(1, particle_count // 1000):
        (directory / "images" / str(copy_index)).symlink_to(directory / "images" / "0")
    table = pd.DataFrame({"file": [f"images/{name}" for name in names], "label": "a"})
    table = table.assign(depth=np.arange(particle_count) / 8, tow="first")
    table.to_csv(directory / "labels.csv", index=False)
    table.to_excel(directory / "labels.xlsx", index=False)

    objects = pd.DataFrame({"object_id": names, "img_file_name": names})
    objects = objects.assign(**{f"object_measure{i}": table["depth"] for i in range(20)})
    with zipfile.ZipFile(directory / "ecotaxa.zip", "w") as archive:
        objects.to_csv(text := io.StringIO(), sep="\t", index=False)
        archive.writestr("ecotaxa_a.tsv", text.getvalue())
        for name in names:
            archive.writestr(name, JPEG_BYTES)
    with h5py.File(directory / "crops.h5", "w") as file:
        file["crops"] = np.broadcast_to(COMPLEX_CROP, (particle_count, *COMPLEX_CROP.shape))
    cell_array = np.empty((particle_count, 1), object)
    cell_array.fill(COMPLEX_CROP)
    scipy.io.savemat(directory / "set.mat", {"temp1": {"prtclIm": cell_array}})
    input_names = ["images", "labels.csv", "labels.xlsx", "ecotaxa.zip", "crops.h5", "set.mat"]
    return [directory / name for name in input_names]


def measure_readers() -> Iterator[Measurement]:
    """Measure the time and peak memory of each format, at two sizes."""
    for particle_count in (30_000, 300_000):
        with tempfile.TemporaryDirectory() as directory:
            for path in write_inputs(Path(directory), particle_count):
                usage = measure_command("inspect", path, "--sheet", Path(directory, "sheet.png"))
                yield Measurement(f"`inspect {path.name}`, {particle_count:,} particles", *usage)
