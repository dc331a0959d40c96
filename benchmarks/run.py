"""Print a Markdown table of speeds, timing particlelab and each alternative in the same run.

Usage: python benchmarks/run.py [NAME...]. Run it on an idle machine. Most benchmarks need the
data and models of `make public`.
"""

import sys
from collections.abc import Callable, Iterator

import campaign
import counting
import functions
import imaging
import readers
import stages
import training

BENCHMARKS: dict[str, Callable[[], Iterator[object]]] = {
    "segment": imaging.compare_segmentation,
    "reconstruct": imaging.compare_reconstruction,
    "networks": training.compare_network_training,
    "fine_tuning": training.compare_fine_tuning,
    "baselines": training.compare_baseline_training,
    "measuring": functions.compare_reading_and_features,
    "predicting": functions.compare_prediction,
    "counting": counting.compare_counting,
    "functions": functions.measure_other_functions,
    "commands": campaign.measure_small_commands,
    "classify": campaign.compare_image_classification,
    "holograms": campaign.compare_hologram_classification,
    "scale": campaign.measure_large_classification,
    "interactive": campaign.measure_interactive_commands,
    "readers": readers.measure_readers,
    "pipeline": stages.measure_pipeline,
}

if __name__ == "__main__":
    print("| Task | particlelab | Alternative | Ratio |\n| --- | --- | --- | --- |")
    for name in sys.argv[1:] or BENCHMARKS:
        for row in BENCHMARKS[name]():
            print(row, flush=True)
