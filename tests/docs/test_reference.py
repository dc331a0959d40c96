"""The manual's tables agree with the package and with the committed reports."""

import re

import pandas as pd
import pytest

from particlelab.imaging.reconstruct import ReconstructionSettings
from particlelab.imaging.segment import SegmentationSettings
from particlelab.pipeline.params import CollectionParams, DatasetParams, load_params
from particlelab.registry.presets import PRESETS
from particlelab.registry.specs import MODEL_NAMES, resolve_hyperparameters
from tests.support.project_copy import ROOT

PARAMETERS_TEXT = (ROOT / "docs" / "parameters.md").read_text()


def format_preset_table(name):
    params = load_params(ROOT / "params.yaml").model_copy(update={"studies": {}})
    columns = [
        params.resolve_study_settings(p) if name == "studies" else resolve_hyperparameters(name, p)
        for p in PRESETS
    ]
    values = [column.model_dump(mode="json") for column in columns]
    rows = [
        [f"`{key}`", *(re.sub(r"\.0\b", "", str(v[key])).lower() for v in values)]
        for key in values[0]
    ]
    header = [[f"`{name}`", *PRESETS], ["---"] * 4]
    return "\n".join(f"| {' | '.join(row)} |" for row in [*header, *rows])


@pytest.mark.parametrize("name", [*MODEL_NAMES, "studies"])
def test_documented_presets_match_package(name):
    assert format_preset_table(name) in PARAMETERS_TEXT, format_preset_table(name)


@pytest.mark.parametrize(
    "settings", [ReconstructionSettings, SegmentationSettings, DatasetParams, CollectionParams]
)
def test_every_setting_is_documented(settings):
    assert [name for name in settings.model_fields if f"`{name}`" not in PARAMETERS_TEXT] == []


def test_relative_links_have_targets():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "reports" / "README.md"]:
        targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == [], page


def iter_numbers(text):
    """Yield each number, with a percentage as a fraction, and half of its last digit."""
    for whole, decimals, percent in re.findall(r"(?<![\w.])(\d[\d,]*)(?:\.(\d+))?( ?%)?", text):
        scale = 0.01 if percent else 1
        value = float(f"{whole.replace(',', '')}.{decimals}")
        yield value * scale, 0.5 * scale / 10 ** len(decimals)


def read_report_table(summary_path, name, index):
    return pd.read_csv(summary_path.parent / "tables" / f"{name}.csv", index_col=index)


def read_accuracy_figures(path):
    table = read_report_table(path, "models", "model")
    rival = table.loc["ichthynet" if "ichthynet" in table.index else "cloud-cnn"]
    lead = rival[["compact_leads_by", "lead_low", "lead_high"]]
    return [rival["accuracy"], table.loc["compact", "accuracy"], *lead]


def read_fine_tuning_figures(path):
    accuracy = read_report_table(path, "accuracy", ["method", "labels"])["mean"]
    keys = [("cloud-cnn, random", 256), ("compact, selected", 64), ("compact, selected", 128)]
    return [accuracy[key] for key in keys]


def read_fine_tuning_headline(path):
    random_labels, selected_labels, _ = read_fine_tuning_figures(path)
    return [random_labels, 256, selected_labels, 64]


def read_count_error_figures(path):
    errors = read_report_table(path, "count_errors", "way")["mean"]
    methods = [f"cloud-cnn, {sample}, 256: predictions" for sample in ("random", "balanced")]
    return errors[[*methods, "compact, selected, 64: audit of 192"]].tolist()


def read_finding_figures(path):
    finding = re.search(r"\*\*Finding\.\*\*(.*)", path.read_text())[1]
    return [value for value, _ in iter_numbers(finding)]


def read_speed_figures(path):
    text = path.read_text()
    patterns = (r"`ichthynet`, on images already in memory: ([\d.]+)", r"JPEG files \| ([\d,]+) \|")
    return [next(iter_numbers(re.search(pattern, text)[1]))[0] for pattern in patterns]


# For each page, the figures that each linked table row must quote, in order, from left to right.
ROW_SOURCES = {
    "README.md": [
        lambda path: read_accuracy_figures(path)[:2],
        read_speed_figures,
        lambda path: read_accuracy_figures(path)[:2],
        read_fine_tuning_headline,
        lambda path: read_finding_figures(path)[:1],
    ],
    "docs/results.md": [
        *[read_accuracy_figures] * 3,
        *[read_fine_tuning_figures] * 2,
        *[read_count_error_figures] * 2,
        *[read_finding_figures] * 3,
        *[lambda path: read_finding_figures(path)[:3]] * 2,
    ],
}


@pytest.mark.parametrize("page_name", ROW_SOURCES)
def test_quoted_figures_match_their_report_cell_by_cell(page_name):
    page = ROOT / page_name
    rows = re.findall(r"^\| \[.+?\]\(([^)#]+).*?\)[^|]*(\|.*\d.*)$", page.read_text(), re.MULTILINE)
    for (link, cells), read_figures in zip(rows, ROW_SOURCES[page_name], strict=True):
        quoted = [pytest.approx(value, abs=1.001 * limit) for value, limit in iter_numbers(cells)]
        assert read_figures(page.parent / link) == quoted, cells
