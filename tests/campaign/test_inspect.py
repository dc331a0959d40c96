import numpy as np
import pytest

import particlelab
from tests.support.commands import run_cli
from tests.support.files import write_files
from tests.support.images import draw_shape, encode_image


def test_inspect_reports_every_file(tmp_path):
    rng = np.random.default_rng(0)
    disc, ring = draw_shape("disc", rng), draw_shape("ring", rng)
    files = {
        "a/1.png": encode_image(ring),
        "b/2.png": encode_image((255 - ring).astype(np.uint16) * 257),
        "b/3.png": encode_image(disc),
        **{f"b/bad{index}.png": b"" for index in range(12)},
    }
    write_files(tmp_path / "my flight", files)
    result = run_cli("inspect", "my flight", "--sheet", "sheet.png", "--pixel-um", 2, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for expected in (
        "3 greyscale images, of which 3 are labelled",
        "median_um",
        "light on dark 16-bit or more",
        "1 duplicate(s). 1 image(s) have more than one label",
        "b/2.png = a/1.png",
        '"my-flight": {collection: mine, path: "my flight", pixel_um: 2.0}',
        *(f"b/bad{index}.png: empty file" for index in range(12)),
    ):
        assert expected in result.stdout
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")


def test_inspect_rejects_source_without_path():
    with pytest.raises(particlelab.InputError, match="must be the path"):
        particlelab.inspect(particlelab.simulate_particles(1))


def test_inspect_applies_read_options(tmp_path):
    image = encode_image(draw_shape("disc", np.random.default_rng(0)))
    write_files(tmp_path, {"a.png": image, "table.csv": "roi,kind\na.png,droplet\n"})
    inspection = particlelab.inspect(
        tmp_path / "table.csv", polarity="dark", file_column="roi", label_column="kind"
    )
    assert inspection.classes["particles"].to_dict() == {"droplet": 1}
    assert 'polarity: "dark", file_column: "roi", label_column: "kind"' in inspection.params_entry
