"""The claims that a report records, and its repr."""

import json
import shutil

import numpy as np
import pytest

import particlelab
from particlelab.pipeline.collection import Collection
from particlelab.pipeline.project import Project
from particlelab.pipeline.report import Report
from tests.support.project_copy import ROOT


@pytest.fixture(scope="module", name="project")
def create_prepared_project(tmp_path_factory, new_shapes):
    project = Project(tmp_path_factory.mktemp("project"))
    shutil.copy(ROOT / "params.yaml", project.directory)
    particles = particlelab.read_particles(new_shapes)
    for name in project.params.datasets:
        particlelab.save_particles(particles, project.get_dataset_directory(name) / "particles")
    return project


def read_claims(report_directory):
    return json.loads((report_directory / "about.json").read_bytes())["claims"]


@pytest.mark.parametrize(
    ("collection", "expected_claim", "ignored_claim"),
    [
        ("clouds", "Phase helps", "The ensemble wins"),
        ("plankton", "The ensemble wins", "Phase helps"),
    ],
)
def test_claim_ignores_other_paper(project, tmp_path, collection, expected_claim, ignored_claim):
    report = Report(tmp_path, "study", Collection(project, collection, "quick"))
    report.claim("Cloud Fig. 7", "Phase helps", "95 %", held=True)
    report.claim("IchthyNet Table 4", "The ensemble wins", "96 %", held=True)
    report.write_summary("A finding.")

    assert list(read_claims(tmp_path)) == [expected_claim]
    summary = (tmp_path / "summary.md").read_text("utf-8")
    assert expected_claim in summary
    assert ignored_claim not in summary


@pytest.mark.parametrize(
    ("held", "expected_held", "expected_verdict"),
    [
        (True, True, "Held"),
        (False, False, "Didn't hold"),
        (np.True_, True, "Held"),
        (np.False_, False, "Didn't hold"),
        (None, None, "Couldn't be tested"),
    ],
)
def test_claim_serialises_verdict(project, tmp_path, held, expected_held, expected_verdict):
    report = Report(tmp_path, "study", Collection(project, "clouds", "quick"))
    report.claim("Cloud Fig. 7", "Phase helps", "95 %", held=held)
    report.write_summary("A finding.")

    claim = read_claims(tmp_path)["Phase helps"]
    assert claim.pop("held") is expected_held
    assert claim == {"where": "Cloud Fig. 7", "measured": "95 %"}
    summary = (tmp_path / "summary.md").read_text("utf-8")
    assert f"Cloud Fig. 7: Phase helps. **{expected_verdict}** here: 95 %." in summary


def test_report_repr_names_study_and_counts_items(project, tmp_path):
    data = Collection(project, "clouds", "quick")
    report = Report(tmp_path, "tows", data)
    report.add_table(data.all_particles.table.head(), "particles", "A caption.")
    report.claim("Cloud Fig. 7", "Phase helps", "95 %", held=True)
    assert repr(report) == (
        "<Report of study 'tows' on collection 'clouds': "
        f"1 figure(s) or table(s), 1 claim(s), in {tmp_path}>"
    )
