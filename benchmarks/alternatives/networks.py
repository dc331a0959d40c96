"""Standard PyTorch: a DataLoader, per-image torchvision transforms, and full precision."""

from collections.abc import Callable
from pathlib import Path
from typing import override

import torch
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

AUGMENTATIONS = {
    "cloud-cnn": v2.Compose(
        [
            v2.RandomHorizontalFlip(),
            v2.RandomVerticalFlip(),
            v2.RandomApply([v2.RandomRotation((90, 90))]),
        ]
    ),
    "ichthynet": v2.Compose(
        [
            v2.RandomRotation(180, v2.InterpolationMode.BILINEAR),
            lambda image: image * (image > torch.rand(()) * 80 / 255),
        ]
    ),
    "compact": v2.Compose(
        [
            v2.RandomHorizontalFlip(),
            v2.RandomAffine(
                180, (0.04, 0.04), (0.9, 1.1), interpolation=v2.InterpolationMode.BILINEAR
            ),
            v2.ColorJitter(brightness=0.2),
        ]
    ),
}


class ImageFileDataset(Dataset):
    """Image files, inverted, padded and resized. A file's class is its directory's name."""

    def __init__(self, paths: list[Path], side_px: int, transform: Callable | None = None) -> None:
        self.paths, self.side_px, self.transform = paths, side_px, transform or nn.Identity()
        self.classes = sorted({path.parent.name for path in paths})

    def __len__(self) -> int:
        return len(self.paths)

    @override
    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        path = self.paths[index]
        image = 255 - v2.functional.pil_to_tensor(Image.open(path).convert("L"))
        padded = v2.functional.center_crop(image, [max(image.shape)] * 2)
        resized = v2.functional.resize(padded, [self.side_px] * 2) / 255
        return self.transform(resized), self.classes.index(path.parent.name)


def _compute_logits(network: nn.Module, paths: list[Path], side_px: int) -> Tensor:
    with torch.inference_mode():
        batches = DataLoader(ImageFileDataset(paths, side_px), batch_size=64)
        return torch.cat([network.eval()(images) for images, _ in batches])


def classify_images(network: nn.Module, paths: list[Path], side_px: int) -> Tensor:
    """Return the class probabilities of each file."""
    return _compute_logits(network, paths, side_px).softmax(dim=1)


def select_images(
    network: nn.Module, paths: list[Path], side_px: int, sample_size: int
) -> list[Path]:
    """Return the file nearest to each k-means centre of the logits."""
    logits = _compute_logits(network, paths, side_px).numpy()
    centres = KMeans(sample_size, random_state=0).fit(logits).cluster_centers_
    return [paths[row] for row in pairwise_distances_argmin(centres, logits)]


def train_network(
    network: nn.Module,
    dataset: ImageFileDataset,
    batch_size: int,
    epoch_count: int,
    worker_count: int,
) -> None:
    """Train on 90 % of `dataset`, and predict the remainder after each epoch."""
    training_rows = [row for row in range(len(dataset)) if row % 10]
    batches = DataLoader(
        torch.utils.data.Subset(dataset, training_rows),
        batch_size,
        shuffle=True,
        num_workers=worker_count,
        persistent_workers=worker_count > 0,
    )
    optimiser = torch.optim.Adam([p for p in network.parameters() if p.requires_grad], 3e-4)
    for _ in range(epoch_count):
        network.train()
        for images, targets in batches:
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(images), targets).backward()
            optimiser.step()
        classify_images(network, dataset.paths[::10], dataset.side_px)
