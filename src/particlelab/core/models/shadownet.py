"""ShadowNet, IchthyNet's five-convolution network."""

from torch import nn

from particlelab.core.models.hyperparameters import ShadowNetHyperparameters
from particlelab.core.models.plankton_network import PlanktonNetwork

CONVOLUTIONS = (
    (64, 7, 3, True),
    (128, 5, 1, False),
    (128, 3, 1, True),
    (256, 3, 1, False),
    (256, 3, 1, True),
)
"""Filter count, kernel size, stride, and whether a max pool follows."""


class ShadowNet(PlanktonNetwork[ShadowNetHyperparameters]):
    """Five convolutions without batch normalisation, trained from scratch."""

    def _build_layers(self) -> nn.Sequential:
        convolutions = nn.Sequential()
        channel_count, side_px = 1, self.hyperparameters.input_px
        for filter_count, kernel_px, stride, has_pool in CONVOLUTIONS:
            filter_count = max(round(filter_count * self.hyperparameters.width), 1)
            convolution = nn.Conv2d(channel_count, filter_count, kernel_px, stride, kernel_px // 2)
            # He initialisation preserves the activations' variance without batch normalisation.
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            convolutions.append(convolution)
            channel_count, side_px = filter_count, -(-side_px // stride)
            if has_pool:  # Max pooling commutes with ReLU, and leaves it a quarter of the values.
                convolutions.append(nn.MaxPool2d(2))
                side_px //= 2
            convolutions.append(nn.ReLU())
        return self._append_head(channel_count * side_px**2, convolutions=convolutions)
