"""Time each stage of `dvc repro`, in a new clone of the last commit."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from inputs import ROOT
from timing import Measurement


def measure_stage_times(output_lines: Iterable[str]) -> dict[str, float]:
    """Return each stage's seconds, summed over datasets, by timing DVC's output as it arrives."""
    times_s: dict[str, float] = defaultdict(float)
    stage_name, previous_s = "DVC start-up", time.perf_counter()
    for line in output_lines:
        now_s = time.perf_counter()
        times_s[stage_name] += now_s - previous_s
        previous_s = now_s
        if match := re.match(r"Running stage '(?:.*:)?(\w+)(?:.*-(\w+))?", line):
            stage_name = f"`study`: `{match[2]}`" if match[1] == "study" else f"`{match[1]}`"
    return times_s


def _time_make_repro(clone: Path) -> dict[str, float]:
    # The Makefile uses the first `python` on PATH, which must import the clone's package.
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "PYTHONPATH": str(clone / "src"),
    }
    with subprocess.Popen(
        ["make", "repro"],
        cwd=clone,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdout is not None
        times_s = measure_stage_times(process.stdout)
    if process.returncode:
        raise RuntimeError(f"make repro failed with exit status {process.returncode}.")
    return times_s


def measure_pipeline() -> Iterator[Measurement]:
    """Time a full run, and then a second run in which every stage is up to date."""
    with tempfile.TemporaryDirectory() as clone:
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        times_s = _time_make_repro(Path(clone))
        yield from (Measurement(*item) for item in times_s.items())
        yield Measurement("Total", sum(times_s.values()))
        yield Measurement("Second run", sum(_time_make_repro(Path(clone)).values()))
