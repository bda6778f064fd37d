"""MTCNN's last stage, O-Net, for grayscale frames. Its weights are facenet-pytorch's."""

from importlib import resources
from typing import Any, NamedTuple

import torch
from facenet_pytorch import ONet
from torch import Tensor, nn

from lms_fer_ml.face.networks import geometry

# Standard deviation of a well-lit face in MTCNN's input range, [-1, 1].
FACE_CONTRAST = 0.4


class RefinerOutput(NamedTuple):
    boxes: Tensor
    scores: Tensor
    landmarks: Tensor
    features: Tensor


class BlendedPReLU(nn.Module):
    """PReLU as a weighted sum of x and relu(x), which is twice as fast in ONNX Runtime."""

    def __init__(self, slopes: Tensor) -> None:
        super().__init__()
        self.slopes = nn.Parameter(slopes.view(-1, 1, 1))

    def forward(self, values: Tensor) -> Tensor:
        return values * self.slopes + values.relu() * (1 - self.slopes)


class FoldedPReLU(BlendedPReLU):
    """Saves one multiplication by folding the factor 1 - slope into the preceding `conv`."""

    def __init__(self, slopes: Tensor, conv: Any) -> None:
        super().__init__(slopes / (1 - slopes))
        conv.weight = nn.Parameter(conv.weight * (1 - slopes).view(-1, 1, 1, 1))
        conv.bias = nn.Parameter(conv.bias * (1 - slopes))

    def forward(self, values: Tensor) -> Tensor:
        return values * self.slopes + values.relu()


def load_o_net() -> nn.Module:
    network = ONet(pretrained=False)
    path = resources.files("facenet_pytorch") / "data" / "onet.pt"
    # The file is a legacy pickle, which torch loads only with weights_only=False.
    network.load_state_dict(torch.load(str(path), weights_only=False))
    return network


def convert_to_grayscale_input(network: Any) -> Any:
    """Sum the first layer's three input channels into one, and replace the slow PReLU layers."""
    network.conv1.weight = nn.Parameter(network.conv1.weight.sum(dim=1, keepdim=True))
    for layer_number in "123":
        slopes = getattr(network, f"prelu{layer_number}").weight.detach()
        conv = getattr(network, f"conv{layer_number}")
        activation = FoldedPReLU(slopes, conv) if slopes.max() < 1 else BlendedPReLU(slopes)
        setattr(network, f"prelu{layer_number}", activation)
    return network.eval()


def normalize_contrast(crops: Tensor) -> Tensor:
    """Normalize each crop to zero mean and FACE_CONTRAST, for any lighting and skin tone."""
    gamma_corrected_crops = (crops + 4).sqrt() * 16  # gamma 0.5 raises the contrast of dark regions
    centered_pixels = gamma_corrected_crops - gamma_corrected_crops.mean(dim=(2, 3), keepdim=True)
    variance = (centered_pixels * centered_pixels).mean(dim=(2, 3), keepdim=True)
    return centered_pixels * (FACE_CONTRAST / (variance + 4).sqrt())


def apply_box_offsets(squares: Tensor, offsets: Tensor) -> Tensor:
    return squares + offsets * geometry.compute_longest_sides(squares)[:, None]


class Refiner(nn.Module):
    """O-Net. Maps square candidate boxes to refined boxes, scores, landmarks and features."""

    def __init__(self) -> None:
        super().__init__()
        o_net = convert_to_grayscale_input(load_o_net())
        self.backbone = nn.Sequential(
            *(o_net.conv1, o_net.prelu1, o_net.pool1, o_net.conv2, o_net.prelu2, o_net.pool2),
            *(o_net.conv3, o_net.prelu3, o_net.pool3, o_net.conv4, o_net.prelu4),
        )
        self.dense = nn.Sequential(o_net.dense5, o_net.prelu5)
        self.score_head = o_net.dense6_1
        self.box_head = o_net.dense6_2
        self.landmark_head = o_net.dense6_3

    def forward(self, frames: Tensor, squares: Tensor) -> RefinerOutput:
        transforms = geometry.compute_box_transform(squares)
        crops = normalize_contrast(geometry.crop_square_boxes(frames, squares, 48))
        features = self.dense(self.backbone(crops).permute(0, 3, 2, 1).flatten(1))
        normalized_landmarks = self.landmark_head(features).view(-1, 2, 5).transpose(1, 2) - 0.5
        return RefinerOutput(
            boxes=apply_box_offsets(squares, self.box_head(features)),
            scores=self.score_head(features).softmax(dim=1)[:, 1],
            landmarks=geometry.transform_points(transforms, normalized_landmarks),
            features=features,
        )
