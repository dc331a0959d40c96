import pytest

from particlelab.registry.presets import PRESETS
from particlelab.registry.specs import resolve_hyperparameters


@pytest.mark.parametrize("preset", PRESETS)
def test_sample_overrides_never_shorten_training_from_scratch(preset):
    defaults = resolve_hyperparameters("cloud-cnn", preset)
    overrides = defaults.get_sample_overrides(1024, from_scratch=True)
    assert overrides["patience"] >= defaults.patience
    assert overrides["max_epochs"] >= defaults.max_epochs
