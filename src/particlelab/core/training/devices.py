"""Device selection, numerical precision and determinism."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import torch


def select_device() -> torch.device:
    """Return a CUDA GPU if one is available. An empty CUDA_VISIBLE_DEVICES hides it."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Return whether convolutions on `device` are faster in bfloat16 than in float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    # Intel's AVX-512 bfloat16 instructions are slower than float32. Its AMX units are faster.
    is_intel = "Intel" in capabilities.get("cpu_name", "")
    return bool(capabilities.get("amx_bf16" if is_intel else "avx512_bf16"))


def enable_mixed_precision(device: torch.device, enabled: bool) -> AbstractContextManager[object]:
    """Compute in bfloat16 if `enabled` and that is faster on `device`."""
    is_enabled = enabled and has_fast_bfloat16(device)
    return torch.autocast(device.type, torch.bfloat16, enabled=is_enabled)


@contextmanager
def enable_determinism(*, full_precision: bool = False) -> Iterator[None]:
    """Use only deterministic cuDNN kernels and, with `full_precision`, no TensorFloat-32."""
    cudnn = torch.backends.cudnn
    settings = [
        (cudnn, "deterministic", True),
        (cudnn, "benchmark", False),
        (cudnn.conv, "fp32_precision", "ieee" if full_precision else "tf32"),  # type: ignore[attr-defined]
        (torch.backends.cuda.matmul, "fp32_precision", "ieee"),
    ]
    with ExitStack() as stack:
        for backend, name, value in settings:
            stack.callback(setattr, backend, name, getattr(backend, name))
            setattr(backend, name, value)
        yield


@contextmanager
def seed_initialisation(seed: int) -> Iterator[None]:
    """Seed the weights of modules created in this block, preserving the caller's random state."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
