import pytest

import particlelab
from particlelab import InputError


def test_label_file_selects_and_relabels_particles(cnn, new_shapes, tmp_path):
    path, labels = tmp_path / "labels.csv", {"bar": "Stick", "disc": "disc"}
    rows = [f"{shape}/{i}.png,{label}" for shape, label in labels.items() for i in range(6)]
    path.write_text("\n".join(["id,label", *rows]))
    assert particlelab.fine_tune(cnn, new_shapes, labels=path).classes[-1] == "Stick"
    path.write_text("id,label\n0.png,bar\n")
    with pytest.raises(InputError, match=r"such as '0\.png'"):
        particlelab.fine_tune(cnn, new_shapes, labels=path)
