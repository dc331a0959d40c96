import numpy as np
import pytest
import torch
from torch import backends, nn

import particlelab
from particlelab.core.training.devices import enable_determinism, has_fast_bfloat16

# The global precision is first: a backend whose precision is "none" inherits it.
BACKEND_SETTINGS = {
    "global": (backends, "fp32_precision"),
    "conv": (backends.cudnn.conv, "fp32_precision"),
    "matmul": (backends.cuda.matmul, "fp32_precision"),
    "deterministic": (backends.cudnn, "deterministic"),
    "benchmark": (backends.cudnn, "benchmark"),
}


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [
        ({"cpu_name": "AMD EPYC", "avx512_bf16": True, "amx_bf16": False}, True),
        ({"cpu_name": "AMD EPYC", "avx512_bf16": False, "amx_bf16": False}, False),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": True}, True),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": False}, False),
        ({"architecture": "arm64"}, False),
    ],
)
def test_bfloat16_is_used_only_where_it_is_faster(capabilities, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert has_fast_bfloat16(torch.device("cpu")) == expected


def get_backend_settings():
    return {key: getattr(*target) for key, target in BACKEND_SETTINGS.items()}


@pytest.fixture(autouse=True)
def restore_backend_settings():
    original = get_backend_settings()
    yield
    for key, target in BACKEND_SETTINGS.items():
        setattr(*target, original[key])
    assert get_backend_settings() == original


@pytest.mark.parametrize(("key", "precision"), [("conv", "ieee"), ("global", "tf32")])
@pytest.mark.parametrize(("full_precision", "conv_precision"), [(False, "tf32"), (True, "ieee")])
def test_enable_determinism_overrides_and_restores_caller_settings(
    key, precision, full_precision, conv_precision
):
    setattr(*BACKEND_SETTINGS[key], precision)
    backends.cudnn.benchmark = True
    caller_settings = get_backend_settings()
    assert caller_settings[key] == precision
    with enable_determinism(full_precision=full_precision):
        assert get_backend_settings() == {
            "global": caller_settings["global"],
            "conv": conv_precision,
            "matmul": "ieee",
            "deterministic": True,
            "benchmark": False,
        }
        output = nn.functional.conv2d(torch.ones(1, 1, 3, 3), torch.ones(1, 1, 3, 3))
        assert output.item() == 9
    assert get_backend_settings() == caller_settings


def test_enable_determinism_restores_settings_after_exception():
    caller_settings = get_backend_settings()
    with pytest.raises(KeyboardInterrupt), enable_determinism(full_precision=True):
        raise KeyboardInterrupt
    assert get_backend_settings() == caller_settings


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA GPU")
def test_prediction_uses_gpu_and_matches_cpu(cnn, new_shapes, monkeypatch):
    model, particles = particlelab.load_model(cnn), particlelab.read_particles(new_shapes)
    gpu_probabilities = model.predict_proba(particles)
    assert model.layers.output.weight.is_cuda
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert np.abs(model.predict_proba(particles) - gpu_probabilities).max() < 1e-4
