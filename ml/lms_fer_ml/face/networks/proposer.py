"""The first stage of face detection: one convolutional pass that scores every position."""

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDE = 8  # pixels between the cells of the output map
REFERENCE_SIDE = 48  # the box side for a predicted log-size of 0
MIN_CELL_LOG_ODDS = -2.0


def build_convolution(
    in_channels: int, out_channels: int, stride: int = 1, kernel_size: int = 3
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


class ProposalNetwork(nn.Module):
    """Maps N×1×H×W pixels, from 0 to 255, to 4 channels for each cell of STRIDE pixels.

    The channels are the log-odds that a face is centered near the cell, the x and y offsets to
    that center in box sides, and the log of the box side over REFERENCE_SIDE.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine_features = nn.Sequential(
            build_convolution(1, 16, stride=2, kernel_size=5),
            build_convolution(16, 24, stride=2),
            build_convolution(24, 40, stride=2),
            build_convolution(40, 40),
        )
        self.downsample = build_convolution(40, 64, stride=2)
        self.coarse_layers = nn.ModuleList(build_convolution(64, 64) for _ in range(3))
        self.projection = build_convolution(64, 40, kernel_size=1)
        self.head = nn.Sequential(build_convolution(40, 40), nn.Conv2d(40, 4, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        # In log space, dim light and dark skin are an offset, and contrast is unchanged.
        log_pixels = (pixels + 6).log()
        fine_features = self.fine_features(log_pixels - log_pixels.mean(dim=(2, 3), keepdim=True))
        coarse_features = self.downsample(fine_features)
        for layer in self.coarse_layers:
            coarse_features = coarse_features + layer(coarse_features)
        context = functional.interpolate(self.projection(coarse_features), scale_factor=2)
        return self.head(
            fine_features + context[:, :, : fine_features.size(2), : fine_features.size(3)]
        )


def propose_boxes(network: ProposalNetwork, frame: Tensor) -> tuple[Tensor, Tensor]:
    """Return the square boxes and log-odds of the cells of `frame` above MIN_CELL_LOG_ODDS.

    The top-scoring cell is always included, because the ONNX graph needs a non-empty batch.
    """
    cells = network(frame)[0]
    threshold = torch.minimum(cells[0].max(), torch.tensor(MIN_CELL_LOG_ODDS))
    is_candidate = cells[0] >= threshold
    candidates = cells.permute(1, 2, 0)[is_candidate]
    sides = REFERENCE_SIDE * candidates[:, 3:].exp()
    centers = is_candidate.nonzero()[:, [1, 0]] * STRIDE + candidates[:, 1:3] * sides
    return torch.cat([centers - sides / 2, centers + sides / 2], dim=1), candidates[:, 0]
