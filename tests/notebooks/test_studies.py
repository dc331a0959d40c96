"""Run every study through the DVC pipeline with reduced parameters, and check its report."""

import json
import re

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from particlelab.pipeline.requirements import STUDIES
from tests.support.project_copy import ROOT, ProjectCopy

CLOUD_PAPER_MODELS = ["tree", "svm", "cloud-cnn"]
FINE_TUNED_CNN = "cloud-cnn, fine-tuned"


def shrink_params(params):
    for name in ("cloud-b", "cloud-c", "cloud-e"):
        del params["datasets"][name]
    for name in ("cloud-a", "cloud-d"):
        params["datasets"][name]["simulate_holograms"]["holograms"] = 16
        params["datasets"][name]["simulate_holograms"]["cloud"].update(
            ice_share=0.4, scratches_per_hologram=8
        )
    params["datasets"]["sea-home"]["simulate_frames"].update(
        frames_per_tow=[4, 3], animals_per_frame=40
    )
    params["datasets"]["sea-far"]["simulate_frames"].update(
        frames_per_tow=[3], animals_per_frame=40
    )
    for name in ("cloud-cnn", "shadownet", "vgg16", "resnet50"):
        params["models"][name].update(max_epochs=2, input_px=32, fine_tune_patience_share=0.001)
    params["models"]["compact"].update(max_epochs=3, fine_tune_views=300)
    params["studies"].update(
        selected_labels=[24],
        runs=1,
        curve_runs=1,
        dense_runs=1,
        dense_epochs=2,
        tsne_points=50,
        curve_labels=[64, 96],
        timing_particles=8,
        segmentation_frames=2,
        audit_draws=10,
    )


@pytest.fixture(scope="module", name="project")
def reproduce_project(tmp_path_factory):
    project = ProjectCopy(tmp_path_factory.mktemp("project"))
    project.edit_yaml("params.yaml", shrink_params)
    project.run_repro()
    return project.directory


@pytest.mark.parametrize("study", STUDIES)
def test_study_writes_complete_report_for_some_collection(project, study):
    directories = [path.parent for path in project.glob(f"reports/*/{study}/about.json")]
    completed_directories = [
        directory
        for directory in directories
        if not json.loads((directory / "about.json").read_text())["left_out"]
    ]
    assert len(directories) == 2
    assert completed_directories
    for directory in completed_directories:
        summary = (directory / "summary.md").read_text()
        assert "**simulated data**" in summary
        assert "**Finding.**" in summary
        assert json.loads((directory / "metrics.json").read_text())
        figures = {path.stem for path in directory.glob("figures/*.png")}
        assert figures == {path.stem for path in directory.glob("pdf/*.pdf")} != set()
        assert any(directory.glob("tables/*.csv"))
        assert nbformat.read(directory / "executed.ipynb", 4).cells[-1].outputs


def test_studies_emit_no_deprecation_warnings(project):
    paths = list(project.glob("reports/*/*/executed.ipynb"))
    assert len(paths) == 2 * len(STUDIES)
    warning_lines = [
        line
        for path in paths
        for line in path.read_text().splitlines()
        if re.search(r"(Deprecation|Future|Pandas\d)Warning", line)
    ]
    assert warning_lines == []


def test_index_links_every_reproduced_figure_and_table(project):
    index = (project / "reports" / "README.md").read_text()
    cloud = [f"Fig. {number}" for number in [2, 3, *range(5, 13), "B1", "D1", "E1", "F1"]] + [
        f"Table {number}" for number in (1, 2, 3)
    ]
    plankton = [f"Fig. {number}" for number in range(6, 12)] + [
        f"Table {number}" for number in (1, 3, 4, 5, 6)
    ]
    items = [f"Cloud {item}" for item in cloud] + [f"IchthyNet {item}" for item in plankton]
    assert [item for item in items if f"| {item} |" not in index] == []


def test_notebook_writes_to_scratch_with_default_parameters(project):
    notebook = nbformat.read(project / "notebooks" / "tows.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": project / "notebooks"}}).execute()
    assert (project / "scratch" / "plankton-quick" / "tows" / "summary.md").exists()


def test_committed_notebooks_match_the_list_of_studies():
    assert {path.stem for path in (ROOT / "notebooks").glob("*.ipynb")} == {
        *STUDIES,
        "new_campaign",
    }


def test_new_campaign_notebook_writes_counts_and_figure(project):
    notebook = nbformat.read(project / "notebooks" / "new_campaign.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": project / "notebooks"}}).execute()
    output_directory = project / "scratch" / "new-campaign"
    counts = pd.read_csv(output_directory / "counts.csv")
    assert (counts["per_m3_high"] > counts["per_m3"]).all()
    assert counts["biovolume_mm3_per_m3"].sum() > 0
    assert (output_directory / "spectra.png").exists()


def read_table(report_directory, name, **options):
    return pd.read_csv(report_directory / "tables" / f"{name}.csv", **options)


def read_overall_scores(report_directory):
    """Read the all-class rows of scores.csv, with the rounding of `accuracy` undone."""
    scores = read_table(report_directory, "scores")
    scores = scores[scores["class"] == "all"]
    correct_count = (scores["accuracy"] * scores["true"]).round()
    return scores.assign(accuracy=correct_count / scores["true"])


def read_finding(report_directory):
    summary = (report_directory / "summary.md").read_text("utf-8")
    return re.search(r"^\*\*Finding\.\*\* (.+)", summary, re.MULTILINE)[1]


def assert_finding_quotes(report_directory, expected_fractions):
    """Assert that the finding's percentages are `expected_fractions`, in that order."""
    percentages = re.findall(r"([\d.]+)%", read_finding(report_directory))
    quoted_fractions = [float(percentage) / 100 for percentage in percentages]
    # The finding rounds to 0.1 %, and the tables to five decimals.
    assert quoted_fractions == pytest.approx(list(expected_fractions), abs=5.1e-4)


def assert_metrics_equal(report_directory, expected_metrics):
    metrics = json.loads((report_directory / "metrics.json").read_bytes())
    assert metrics.keys() == expected_metrics.keys()
    for name, values in expected_metrics.items():
        expected_values = {str(key): value for key, value in values.items()}
        # metrics.json rounds to four decimals, and the tables to five.
        assert metrics[name] == pytest.approx(expected_values, abs=6e-5)


def assert_verdicts_equal(report_directory, expected_verdicts):
    """Assert the verdict of every claim. Each key is the start of one claim's text."""
    claims = json.loads((report_directory / "about.json").read_bytes())["claims"]
    verdicts = {
        next((prefix for prefix in expected_verdicts if text.startswith(prefix)), text): claim[
            "held"
        ]
        for text, claim in claims.items()
    }
    assert verdicts == expected_verdicts


def test_single_dataset_results_match_scores(project):
    directory = project / "reports/clouds-quick/single_dataset"
    scores = read_overall_scores(directory)
    is_same_dataset = scores["source"] == scores["target"]
    same = scores[is_same_dataset].groupby("model", sort=False)["accuracy"].median()
    other = scores[~is_same_dataset].groupby("model", sort=False)["accuracy"].median()

    assert_finding_quotes(directory, [*same, *other])
    assert_metrics_equal(directory, {"own": same, "other": other})
    is_always_worse = all(other[model] < same[model] for model in CLOUD_PAPER_MODELS)
    is_cnn_best = other["cloud-cnn"] > max(other["tree"], other["svm"])
    assert_verdicts_equal(
        directory,
        {
            "On their own dataset": same[CLOUD_PAPER_MODELS].min() > 0.9,
            "On another dataset": is_always_worse and is_cnn_best,
            "Fine-tuning on 256 labels": other[FINE_TUNED_CNN] > max(other["cloud-cnn"], 0.9),
        },
    )


def test_merged_datasets_results_match_scores(project):
    directory = project / "reports/clouds-quick/merged_datasets"
    scores = read_overall_scores(directory)
    by_dataset = scores.groupby(["model", "left_out"], sort=False)["accuracy"].median()
    merged = by_dataset.groupby("model", sort=False).median()
    single_scores = read_overall_scores(directory.parent / "single_dataset")
    single = single_scores.query("source != target").groupby("model")["accuracy"].median()
    fine_tuned = by_dataset[FINE_TUNED_CNN]
    untuned = by_dataset["cloud-cnn"][fine_tuned.index]

    assert_finding_quotes(directory, merged)
    assert_metrics_equal(directory, {"accuracy": merged})
    assert_verdicts_equal(
        directory,
        {
            "Merging datasets": all(
                merged[model] > max(single[model], 0.9) for model in CLOUD_PAPER_MODELS
            ),
            "On a new dataset": merged["cloud-cnn"] > max(merged["tree"], merged["svm"]),
            "Fine-tuning on 256 labels": fine_tuned.median() > untuned.median(),
        },
    )


def test_input_channels_results_match_scores(project):
    directory = project / "reports/clouds-quick/input_channels"
    accuracy = read_overall_scores(directory).groupby("channels")["accuracy"].median()
    with_phase, without_phase = accuracy[["amplitude and phase", "amplitude"]]

    assert_finding_quotes(directory, [with_phase, without_phase])
    assert_metrics_equal(directory, {"accuracy": accuracy})
    assert_verdicts_equal(directory, {"The phase channel": with_phase > without_phase})


def test_fine_tuning_curve_results_match_scores(project):
    directory = project / "reports/clouds-quick/fine_tuning_curve"
    accuracy = read_overall_scores(directory).groupby(["method", "labels"])["accuracy"].median()
    curves = {method: accuracy[method] for method in ("not tuned", "fine-tuned", "from scratch")}
    untuned, fine_tuned, from_scratch = curves.values()

    expected_fractions = [untuned[0]]
    for label_count in fine_tuned.index:
        expected_fractions += [fine_tuned[label_count], from_scratch[label_count]]
    assert_finding_quotes(directory, expected_fractions)
    assert_metrics_equal(directory, curves)
    assert_verdicts_equal(
        directory,
        {
            "Fine-tuning beats training": (fine_tuned - from_scratch).min() > 0,
            # Fewer than 2,048 labels can confirm this claim, but can't refute it.
            "Training from scratch": True if from_scratch.iloc[-1] > untuned[0] else None,
        },
    )


def test_ensemble_results_match_scores(project):
    directory = project / "reports/plankton-quick/ensemble"
    networks = ["shadownet", "vgg16", "resnet50"]
    scores = read_table(directory, "scores", index_col=["dataset", "model"]).sort_index()
    accuracy = scores.loc["sea-far", "accuracy"]
    auc = scores.loc["sea-far", "auc"][[*networks, "ichthynet + lent"]]
    training = read_table(directory, "training", index_col="model")
    class_accuracy = read_table(directory, "class_accuracy", index_col=["dataset", "model"])
    class_accuracy = class_accuracy.loc["sea-far"].loc[auc.index].dropna(axis=1)

    assert_finding_quotes(
        directory,
        [
            accuracy["ichthynet + lent"],
            accuracy[networks].max(),
            accuracy["ichthynet"],
            accuracy["average"],
            max(accuracy[f"{network} + lent"] for network in networks),
        ],
    )
    assert_metrics_equal(
        directory, {dataset: scores.loc[dataset, "accuracy"] for dataset in ("sea-far", "sea-home")}
    )
    shadownet, ctenophores = training.loc["shadownet"], class_accuracy["CTE"]
    assert_verdicts_equal(
        directory,
        {
            "Each network scores": training["accuracy"].min() > 0.9,
            "There, ShadowNet": shadownet["accuracy"] == training["accuracy"].max(),
            "ShadowNet is the quickest": shadownet["evaluation_s"]
            == training["evaluation_s"].min(),
            "The ensemble beats": accuracy["ichthynet + lent"] > accuracy[networks].max(),
            "Every model has an AUC": auc.min() >= 0.975,
            "Trained off Delaware": None,
            "Every model does worst": set(class_accuracy.idxmin(axis=1)) == {"CTE"},
            "The ensemble lifts": ctenophores["ichthynet + lent"] > ctenophores[networks].max(),
        },
    )


def test_baselines_results_match_timings(project):
    directory = project / "reports/clouds-quick/baselines"
    timings = read_table(directory, "timings", index_col="model")
    times_s = timings["seconds_per_10000"]

    assert_finding_quotes(directory, timings["accuracy"])
    assert_metrics_equal(directory, {"accuracy": timings["accuracy"]})
    is_tree_fastest = times_s["tree"] <= min(times_s["svm"], times_s["cloud-cnn"])
    assert_verdicts_equal(directory, {"On 10,000 particles": is_tree_fastest})


def test_dense_connections_results_match_history(project):
    directory = project / "reports/clouds-quick/dense_connections"
    loss = read_table(directory, "history").groupby("connections")["validation_loss"].mean()

    quoted_losses = [float(text) for text in re.findall(r"\d+\.\d+", read_finding(directory))]
    assert quoted_losses == pytest.approx([loss["dense"], loss["plain"]], abs=5.1e-4)
    assert_metrics_equal(directory, {"mean_validation_loss": loss})
    assert_verdicts_equal(directory, {"Dense connections": loss["dense"] < loss["plain"]})
