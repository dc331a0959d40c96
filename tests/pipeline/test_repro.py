"""The stages that `dvc repro` reruns, in a small project with user-provided datasets."""

import json
import shutil

import pytest

from tests.support.images import write_shapes
from tests.support.project_copy import ProjectCopy

STUDIES = ["merged_datasets"]
USER_PARAMS = {
    "collections": {"mine": {"models": ["svm"]}, "other": {"models": ["svm"]}},
    "datasets": {
        "north": {"collection": "mine", "path": "data/north"},
        "south": {"collection": "mine", "path": "data/south"},
        "alone": {"collection": "other", "path": "data/alone"},
    },
}


@pytest.fixture(scope="module", name="reproduced_directory")
def reproduce_project(tmp_path_factory):
    project = ProjectCopy(tmp_path_factory.mktemp("project"), STUDIES)
    for seed, name in enumerate([*USER_PARAMS["datasets"], "western"]):
        write_shapes(project.directory / "data" / name, 12, seed)
    project.edit_yaml("params.yaml", lambda params: params.update(USER_PARAMS))
    project.run_repro()
    return project.directory


@pytest.fixture(name="project")
def copy_reproduced_project(reproduced_directory, tmp_path):
    copy = object.__new__(ProjectCopy)
    copy.directory = shutil.copytree(reproduced_directory, tmp_path / "project")
    return copy


def test_repro_runs_no_stage_when_up_to_date(project):
    assert project.run_repro() == set()
    index = (project.directory / "reports" / "README.md").read_text()
    assert (
        "| Cloud Fig. 11 | `merged_datasets` | [mine-quick](mine-quick/merged_datasets/figures/"
        in index
    )
    assert "is left out: it needs at least two datasets" in index


def test_repro_ignores_notebook_outputs_and_skips_training_after_figure_edit(project):
    path = project.directory / "notebooks" / "merged_datasets.ipynb"
    notebook = json.loads(path.read_text())
    notebook["cells"][-1] |= {
        "execution_count": 7,
        "outputs": [{"output_type": "stream", "name": "stdout", "text": "x"}],
    }
    path.write_text(json.dumps(notebook))
    assert project.run_repro() == {"strip"}

    path.write_text(path.read_text().replace("Each model on", "Every model on"))
    with (project.directory / "src/particlelab/plots/theme.py").open("a") as file:
        file.write("# An edit.\n")
    assert {stage.partition("@")[0] for stage in project.run_repro()} == {"strip", "study", "index"}


def test_repro_runs_only_dependents_of_added_dataset_and_deletes_removed_outputs(project):
    def list_files_mentioning_dataset():
        files = [
            path
            for directory in ("artifacts", "reports")
            for path in (project.directory / directory).rglob("*")
            if path.is_file()
        ]
        return [path for path in files if "western" in str(path) or b"western" in path.read_bytes()]

    entry = {"collection": "mine", "path": "data/western"}
    project.edit_yaml("params.yaml", lambda params: params["datasets"].update(western=entry))
    assert project.run_repro() == {
        "plan",
        "prepare@western",
        "train@quick-western",
        "collect@quick",
        "merge@quick-mine",
        "study@quick-mine-merged_datasets",
        "index@quick-mine",
        "index@quick-other",
    }
    assert (
        project.directory / "reports/mine-quick/merged_datasets/summary.md"
        in list_files_mentioning_dataset()
    )

    def remove_datasets(params):
        del (
            params["datasets"]["western"],
            params["datasets"]["alone"],
            params["collections"]["other"],
        )

    project.edit_yaml("params.yaml", remove_datasets)
    assert not any(stage.startswith(("prepare", "train")) for stage in project.run_repro())
    assert list_files_mentioning_dataset() == []
    assert not (project.directory / "reports" / "other-quick").exists()
    assert "other-quick" not in (project.directory / "reports" / "README.md").read_text()
    assert project.run_repro() == set()


def test_repro_produces_identical_reports_without_run_cache(project, monkeypatch):
    report = project.directory / "reports/mine-quick/merged_datasets"
    files = [report / "metrics.json", report / "tables/scores.csv", report / "pdf/left_out.pdf"]
    expected_contents = [file.read_bytes() for file in files]
    shutil.rmtree(project.directory / ".kept-runs")
    monkeypatch.setenv("PARTICLELAB_FRESH", "1")
    project.run_dvc("repro", "--force", "--downstream", "merge@quick-mine")
    assert [file.read_bytes() for file in files] == expected_contents
    assert not (project.directory / ".kept-runs").exists()


def test_project_supports_dvc_metrics_plots_experiments_and_remotes(project, tmp_path):
    project.run_git("config", "user.name", "Test")
    project.run_git("config", "user.email", "test@example.org")
    project.run_dvc("remote", "add", "--default", "store", str(tmp_path / "remote"))
    project.run_git("add", "--all")
    project.run_git("commit", "--message", "Results")
    assert "accuracy.svm" in project.run_dvc("metrics", "show")
    project.run_dvc("plots", "show")
    assert "left_out.png" in (project.directory / "dvc_plots" / "index.html").read_text()

    project.run_dvc("push")
    for name in ("artifacts", ".dvc/cache"):
        shutil.rmtree(project.directory / name)
    project.run_dvc("pull")
    assert project.run_repro() == set()

    project.run_dvc("exp", "run", "--set-param", "models.svm.costs=[7]", "train@quick-north")
    card = json.loads(
        (project.directory / "artifacts/single/quick/north/svm/card.json").read_text()
    )
    assert card["recipe"]["costs"] == [7]


@pytest.mark.parametrize(
    ("modify_params", "message"),
    [
        (
            lambda params: params["datasets"]["north"].update(path="data/nort"),
            "data/nort, doesn't exist",
        ),
        (lambda params: params.update(sede=1), "Did you mean 'seed'"),
        (
            lambda params: params["datasets"]["north"].update(path="labels"),
            "no usable images",
        ),
    ],
)
def test_repro_reports_invalid_params_without_traceback(project, modify_params, message):
    project.edit_yaml("params.yaml", modify_params)
    output = project.run_dvc("repro", expect_success=False)
    assert message in output
    assert "Traceback" not in output
