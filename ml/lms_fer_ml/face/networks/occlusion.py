"""A small network that tells whether the eyes and the mouth of an aligned face are covered."""

from torch import Tensor, nn

from lms_fer_ml.face.networks.ldfer import INPUT_SIZE, standardize_images
from lms_fer_ml.face.networks.proposer import build_convolution
from lms_fer_ml.face.outputs import OCCLUSIONS


class OcclusionNetwork(nn.Sequential):
    """Maps LDFER's input to the log-odds of each of OCCLUSIONS."""

    def __init__(self) -> None:
        super().__init__(
            build_convolution(1, 16, stride=2, kernel_size=5),
            build_convolution(16, 24, stride=2),
            build_convolution(24, 40, stride=2),
            build_convolution(40, 40),
            build_convolution(40, 64, stride=2),
            build_convolution(64, 64),
            nn.Flatten(),
            nn.Linear(64 * (INPUT_SIZE // 16) ** 2, len(OCCLUSIONS)),
        )

    def forward(self, faces: Tensor) -> Tensor:
        return super().forward(standardize_images(faces))
