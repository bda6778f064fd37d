"""Head pose regression from O-Net's features."""

from torch import nn

NUM_FEATURES = 256


class PoseHead(nn.Linear):
    """Outputs yaw and pitch in degrees, positive toward the image's right and top."""

    def __init__(self) -> None:
        super().__init__(NUM_FEATURES, 2)
