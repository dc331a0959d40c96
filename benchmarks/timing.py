"""Measure time and memory, and format the results as rows of a Markdown table."""

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil


class ThroughputComparison(NamedTuple):
    """The rates of particlelab and of a named alternative, in `unit` per second."""

    description: str
    unit: str
    rate_per_s: float
    alternative_rate_per_s: float
    alternative_name: str

    def __str__(self) -> str:
        rate = f"{_format_rate(self.rate_per_s)} {self.unit}/s"
        alternative = f"{self.alternative_name}: {_format_rate(self.alternative_rate_per_s)}"
        ratio = self.rate_per_s / self.alternative_rate_per_s
        return f"| {self.description} | {rate} | {alternative} | {ratio:.1f} |"


class TimeComparison(NamedTuple):
    """The times that particlelab and an alternative take for one task."""

    description: str
    time_s: float
    alternative_time_s: float

    def __str__(self) -> str:
        times = f"{_format_time(self.time_s)} | {_format_time(self.alternative_time_s)}"
        return f"| {self.description} | {times} | {self.alternative_time_s / self.time_s:.1f} |"


class Measurement(NamedTuple):
    """The time, and optionally the peak memory, of a task that has no alternative."""

    description: str
    time_s: float
    peak_mb: float = 0

    def __str__(self) -> str:
        memory = f", {self.peak_mb:,.0f} MB" if self.peak_mb else ""
        return f"| {self.description} | {_format_time(self.time_s)}{memory} | | |"


def _format_rate(rate_per_s: float) -> str:
    return f"{rate_per_s:,.1f}" if rate_per_s < 100 else f"{rate_per_s:,.0f}"


def _format_time(time_s: float) -> str:
    return f"{time_s:,.0f} s" if time_s >= 10 else f"{time_s:.2g} s"


def time_call[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    """Call `function` once, and return its result and the elapsed seconds."""
    start_s = time.perf_counter()
    return function(), time.perf_counter() - start_s


def measure_min_time_s(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the shortest time of `repeat_count` calls."""
    return min(time_call(function)[1] for _ in range(repeat_count))


@contextmanager
def pin_to_one_core() -> Iterator[None]:
    """Restrict this thread, and the threads that it starts, to one core (Linux only)."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def measure_process(*arguments: object) -> tuple[float, float]:
    """Run a program, and return its wall time in s and its process tree's peak RSS in MB."""
    start_s, peak_bytes = time.perf_counter(), 0
    command = list(map(str, arguments))
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    for poll_index in itertools.count():
        if process.poll() is not None:
            break
        if poll_index % 50 == 25:  # Sample the memory about twice a second.
            with suppress(psutil.Error):
                processes = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(p.memory_info().rss for p in processes))
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed with exit status {process.returncode}.")
    return time.perf_counter() - start_s, peak_bytes / 2**20


def measure_command(*arguments: object) -> tuple[float, float]:
    """Apply `measure_process` to a particlelab command."""
    return measure_process(sys.executable, "-m", "particlelab.cli", *arguments)
