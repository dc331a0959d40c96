"""Write reports/README.md: the papers' claims, figures and tables, linked to our results."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from particlelab.core.files import write_file_atomically
from particlelab.io.listing import compute_natural_sort_key
from particlelab.pipeline.formatting import VERDICTS, escape_markdown
from particlelab.pipeline.project import Project, run_stage

type StudyMetadata = dict[tuple[str, str], dict[str, Any]]
"""The contents of each about.json, by report name and study name."""

_INTRODUCTION = """# Reports

`dvc repro` writes this page. "Cloud" is Touloupas et al. (2020), and "IchthyNet" is the plankton
ensemble paper. Neither paper's own data were available, so these are their experiments on other
data: [methods and deviations](../docs/methods.md) says how they differ, and credits the labellers.

The `standard` reports on public data describe commit 80c2946. `make public` regenerates them.

## The papers' claims

Each study's notebook states its test and computes the verdict. Only real data count: a claim that
only simulated data could test is marked as untested. Verdicts compare point estimates, so a close
one could change with another seed. One that didn't hold here may still hold on the paper's data.
"""


class _ClaimResult(NamedTuple):
    report: str
    study: str
    is_real_data: bool
    measured: str
    held: bool | None


def _format_verdict(results: list[_ClaimResult]) -> str:
    held_by_report = {result.report: result.held for result in results if result.held is not None}
    if len(outcomes := set(held_by_report.values())) < 2:
        return VERDICTS[next(iter(outcomes), None)]
    return f"Held only on {', '.join(report for report, held in held_by_report.items() if held)}"


def _format_measurement(result: _ClaimResult) -> str:
    link = f"[{result.report}]({result.report}/{result.study}/summary.md)"
    marker = "" if result.is_real_data else ", **simulated**"
    return f"{link}{marker}: {escape_markdown(result.measured)}"


def _format_claims(studies: StudyMetadata) -> list[str]:
    results = defaultdict(list)
    for (report, study), metadata in studies.items():
        for claim, entry in metadata.get("claims", {}).items():
            results[entry["where"], claim].append(
                _ClaimResult(
                    report, study, metadata["data"] == "real", entry["measured"], entry["held"]
                )
            )
    lines = ["| Where | Claim | Verdict | What we measured |", "| --- | --- | --- | --- |"]
    for where, claim in sorted(results, key=lambda key: compute_natural_sort_key(key[0])):
        real_results = [result for result in results[where, claim] if result.is_real_data]
        verdict = _format_verdict(real_results)
        measured = "<br>".join(map(_format_measurement, real_results or results[where, claim]))
        lines.append(f"| {where} | {escape_markdown(claim)} | **{verdict}** | {measured} |")
    return lines


def _format_reproductions(studies: StudyMetadata) -> list[str]:
    links = defaultdict(list)
    for (report, study), metadata in studies.items():
        for item, files in metadata["reproduces"].items():
            # Git ignores galleries, so link to the summary instead.
            file = "summary.md" if Path(files[0]).parent.name == "galleries" else files[0]
            links[item, study].append(f"[{report}]({report}/{study}/{file})")
    return [
        "\n## The papers' figures and tables\n",
        "| In the paper | Study | Ours |",
        "| --- | --- | --- |",
        *(
            f"| {item} | `{study}` | {', '.join(links[item, study])} |"
            for item, study in sorted(links, key=lambda key: compute_natural_sort_key(key[0]))
        ),
    ]


def _format_contents(studies: StudyMetadata) -> list[str]:
    reports: dict[str, list[str]] = {}
    for (report, study), metadata in studies.items():
        description = f"Size `{metadata['size']}`, on **{metadata['data']} data**"
        heading = f"\n## {report}\n\n{description}: {', '.join(metadata['datasets'])}.\n"
        skip_reason = metadata["left_out"]
        suffix = f" is left out: {escape_markdown(skip_reason)}." if skip_reason else ""
        reports.setdefault(report, [heading]).append(
            f"- [{study}]({report}/{study}/summary.md){suffix}"
        )
    return [line for lines in reports.values() for line in lines]


def write_index(project: Project) -> None:
    """Write reports/README.md from the about.json of every report."""
    reports_directory = project.root / "reports"
    studies = {
        (path.parent.parent.name, path.parent.name): json.loads(path.read_bytes())
        for path in sorted(reports_directory.glob("*/*/about.json"))
    }
    lines = [
        _INTRODUCTION,
        *_format_claims(studies),
        *_format_reproductions(studies),
        *_format_contents(studies),
    ]
    with write_file_atomically(reports_directory / "README.md") as temporary_path:
        temporary_path.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    run_stage(write_index)
