import shutil

import pandas as pd
import pytest

from particlelab import InputError, classify, count, select
from particlelab.campaign import select as select_module
from tests.support.commands import run_cli
from tests.support.images import write_shapes


@pytest.fixture(scope="module", name="imbalanced_shapes")
def write_imbalanced_shapes(tmp_path_factory):
    """Write 1,000 discs and bars, two rings, and two crosses, which the model has no class for."""
    directory = tmp_path_factory.mktemp("imbalanced-shapes")
    write_shapes(directory, 500, seed=7, shapes=["disc", "bar"])
    return write_shapes(directory, 2, seed=8, shapes=["ring", "cross"])


def get_true_classes(selection):
    return set(selection["id"].str.partition("/")[0])


def test_select_includes_rare_and_unknown_classes(compact, imbalanced_shapes):
    selection = select(compact, imbalanced_shapes, 24)
    assert get_true_classes(selection) == {"bar", "cross", "disc", "ring"}


def test_select_uses_predictions_to_find_rare_classes_in_large_source(
    compact, imbalanced_shapes, monkeypatch
):
    monkeypatch.setattr(select_module, "_FAST_MODEL_CANDIDATES", 100)
    predictions = classify(compact, imbalanced_shapes)
    selection = select(compact, imbalanced_shapes, 16, predictions=predictions)
    assert get_true_classes(selection) == {"bar", "cross", "disc", "ring"}


def test_select_keeps_previous_rounds_and_skips_duplicates(compact, svm, new_shapes, tmp_path):
    source, output_path = shutil.copytree(new_shapes, tmp_path / "in"), tmp_path / "selection.csv"
    shutil.copytree(source / "disc", source / "copies")
    assert run_cli("select", compact, source, "-n", 20, "--out", output_path).returncode == 0
    first_round = pd.read_csv(output_path)
    assert first_round["label"].isna().all()
    first_round.assign(label="ice").to_csv(output_path, sep=";", index=False)
    table = select(svm, source, 100, output_path)
    assert table["id"].tolist()[:20] == first_round["id"].tolist()
    assert table.groupby(["round", "label"]).size().to_dict() == {("1", "ice"): 20, ("2", ""): 40}
    with pytest.raises(InputError, match="No candidates"):
        select(compact, source, 1, output_path)
    with pytest.raises(InputError, match="would bias them"):
        count(classify(compact, source), output_path)


def test_select_excludes_training_data(compact, shapes):
    with pytest.raises(InputError, match="No candidates"):
        select(compact, shapes, 5)


def test_select_rejects_unrelated_output_table(compact, shapes, tmp_path):
    (tmp_path / "unrelated.csv").write_text("id,label\n1,a\n")
    with pytest.raises(InputError, match="isn't a table that `select` wrote"):
        select(compact, shapes, 5, tmp_path / "unrelated.csv")
