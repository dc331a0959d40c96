"""The verdicts in reports/README.md."""

import shutil

import pytest

from particlelab.core.files import write_json
from particlelab.pipeline.project import Project
from particlelab.pipeline.stages.index import write_index
from tests.support.project_copy import ROOT


@pytest.mark.parametrize(
    ("results", "expected_verdict", "expected_reports"),
    [
        ([("real", True), ("simulated", False)], "Held", ["0"]),
        ([("real", False), ("real", None)], "Didn't hold", ["0", "1"]),
        ([("real", False), ("real", True)], "Held only on r1", ["0", "1"]),
        ([("real", None)], "Couldn't be tested", ["0"]),
        ([("simulated", True), ("partly simulated", True)], "Couldn't be tested", ["0", "1"]),
    ],
)
def test_write_index_bases_verdict_on_real_data_only(
    tmp_path, results, expected_verdict, expected_reports
):
    shutil.copy(ROOT / "params.yaml", tmp_path)
    for index, (data_origin, held) in enumerate(results):
        claims = {"It works": {"where": "Cloud Fig. 1", "measured": str(index), "held": held}}
        metadata = {"size": "quick", "datasets": ["a"], "left_out": None, "reproduces": {}}
        path = tmp_path / "reports" / f"r{index}" / "study" / "about.json"
        write_json(path, metadata | {"data": data_origin, "claims": claims})
    write_index(Project(tmp_path))
    lines = (tmp_path / "reports" / "README.md").read_text().splitlines()
    cells = next(line for line in lines if "It works" in line).strip("| ").split(" | ")
    assert cells[2] == f"**{expected_verdict}**"
    assert [part[-1] for part in cells[3].split("<br>")] == expected_reports
    assert ("**simulated**" in cells[3]) == (results[0][0] == "simulated")
