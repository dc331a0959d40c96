"""Random augmentation of image batches of shape (batch, channels, side, side)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

THRESHOLD_RANGE = (175, 254)


def draw_uniform(images: Tensor, generator: torch.Generator) -> Tensor:
    """Draw a value in [0, 1) per image, on the CPU so that it doesn't depend on the device."""
    return torch.rand(len(images), generator=generator).to(images.device, non_blocking=True)


def apply_random_symmetry(images: Tensor, generator: torch.Generator) -> Tensor:
    """Apply one of the square's eight symmetries, drawn uniformly, to each image.

    Three transforms, each with probability 0.5, give the same distribution as the paper's four.
    """
    for transform in (lambda x: x.flip(-2), lambda x: x.flip(-1), lambda x: x.transpose(-2, -1)):
        is_selected = draw_uniform(images, generator) < 0.5
        images = torch.where(is_selected[:, None, None, None], transform(images), images)
    return images


def apply_rotation_and_threshold(contrast: Tensor, generator: torch.Generator) -> Tensor:
    """Rotate contrast images (0 to 1) and zero their faint pixels at random, as in IchthyNet."""
    angle = draw_uniform(contrast, generator) * 2 * math.pi
    cosine, sine, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    rotation = torch.stack([cosine, -sine, zero, sine, cosine, zero], dim=1).view(-1, 2, 3)
    grid = functional.affine_grid(rotation, list(contrast.shape), align_corners=False)
    contrast = functional.grid_sample(contrast, grid, align_corners=False)

    min_level, max_level = THRESHOLD_RANGE
    threshold = (
        min_level + draw_uniform(contrast, generator) * (max_level + 1 - min_level)
    ).floor()
    return contrast * (255 * (1 - contrast) < threshold[:, None, None, None] + 0.5)
