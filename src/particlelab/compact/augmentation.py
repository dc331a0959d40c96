"""Random augmentation of aligned images, shaped (count, channels, side, side)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from particlelab.core.training.augmentation import draw_uniform

_BINARISED_FRACTION = 0.65


def _draw_between(low: float, high: float, images: Tensor, generator: torch.Generator) -> Tensor:
    return (low + (high - low) * draw_uniform(images, generator)).view(-1, 1, 1, 1)


def apply_random_affine(
    images: Tensor, log_sizes: Tensor, log_stretches: Tensor, generator: torch.Generator
) -> Tensor:
    """Mirror, rotate, scale and shift each image.

    The rotation is at most 0.1 rad for an elongated particle, and any angle for a round one, whose
    major axis is arbitrary. `log_sizes` and `log_stretches` are those of `AlignedCrops`.
    """

    def draw_offsets(limit: float) -> Tensor:
        return _draw_between(-limit, limit, images, generator).flatten()

    roundness = torch.exp(-(((log_sizes[:, 0] - log_sizes[:, 1]) / 0.3) ** 2))
    angle = draw_offsets(1) * (0.1 + math.pi * roundness)
    log_scale, stretch = draw_offsets(0.1), log_stretches.exp()
    cosine, sine = angle.cos(), angle.sin()
    rotation = torch.stack([cosine, -sine / stretch, sine * stretch, cosine], dim=1).view(-1, 2, 2)
    scales = torch.stack(
        [draw_offsets(1).sign() * (log_scale + draw_offsets(0.07)).exp() for _ in "xy"], dim=1
    )
    shift = torch.stack([draw_offsets(0.08) for _ in "xy"], dim=1)
    side_px = images.shape[-1]
    steps = (torch.arange(side_px, device=images.device) + 0.5) * 2 / side_px - 1
    pixels = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1).view(1, -1, 2)
    grid = pixels @ (rotation * scales[:, None]).mT + shift[:, None]
    return functional.grid_sample(images, grid.view(-1, side_px, side_px, 2), align_corners=False)


def jitter_gamma(images: Tensor, generator: torch.Generator) -> Tensor:
    """Apply a random gamma and gain to each image's contrast."""
    gamma, gain = (_draw_between(-limit, limit, images, generator).exp() for limit in (0.3, 0.2))
    return (images.sign() * images.abs().clamp(min=1e-6) ** gamma * gain).clamp(-1, 1)


def binarise_images(images: Tensor, generator: torch.Generator) -> Tensor:
    """Blur and re-threshold a random subset of binary images, to imitate other probes' optics."""
    side_px = images.shape[-1]
    indices = torch.arange(side_px, device=images.device)
    sigma_px = _draw_between(-0.7, 0.7, images, generator).exp() * side_px / 40
    kernel = torch.exp(-0.5 * ((indices[:, None] - indices) / sigma_px).square().clamp(max=30))
    blurred = kernel @ images @ kernel
    blurred /= blurred.amax(dim=(2, 3), keepdim=True).clamp(min=1e-3)
    threshold = _draw_between(0.15, 0.7, images, generator)
    slope = 5 * _draw_between(-0.8, 0.8, images, generator).exp()
    binary = torch.minimum((blurred - threshold) * slope + 0.5, 2 * blurred / threshold).clamp(0, 1)
    return torch.where(
        draw_uniform(images, generator).view(-1, 1, 1, 1) < _BINARISED_FRACTION, binary, images
    )
