"""Train and score `compact` on all 121 classes of Plankton 1.0, with the nine groups' split.

Usage: python benchmarks/fine_classes.py, after `particlelab download`.
"""

from pathlib import Path
from typing import Any

from particlelab import read_particles
from particlelab.core.metrics.scores import compute_calibration_error, summarise_predictions
from particlelab.core.particles.splits import SplitFractions, split_particles
from particlelab.registry.trainer import Trainer

ROOT = Path(__file__).parents[1]
# With 121 classes, more predictions have low confidence, so a larger fraction is deferred.
OVERRIDES: dict[str, Any] = {"max_epochs": 50, "expert_share": 0.35}

if __name__ == "__main__":
    splits = split_particles(read_particles(ROOT / "data" / "plankton-1.0.zip"), SplitFractions())
    trainer = Trainer("standard", cache_directory=ROOT / ".kept-runs")
    model = trainer.train_model("compact", splits.train, splits.validation, seed=0, **OVERRIDES)
    print(f"{len(splits.train):,} training images, {model.training_time_s / 60:.1f} min")
    for split_name, particles in {"validation": splits.validation, "test": splits.test}.items():
        predictions = model.predict(particles)
        scores = summarise_predictions(predictions) | {
            "calibration_error": compute_calibration_error(predictions)
        }
        print(split_name, len(predictions), {key: round(value, 4) for key, value in scores.items()})
