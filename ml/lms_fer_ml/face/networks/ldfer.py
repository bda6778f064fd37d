"""LDFER: a DenseNet with blocks of 2, 4, 8 and 16 layers (Duong, Do and Tran, 2023)."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from lms_fer_ml.face.outputs import MEASURES
from lms_fer_ml.manifest import WEIGHTS_FILE, Manifest

INPUT_SIZE = 64
BLOCK_DEPTHS = (2, 4, 8, 16)
GROWTH_RATE = 32
BOTTLENECK_CHANNELS = 128
STEM_CHANNELS = 64


class DenseLayer(nn.Module):
    def __init__(self, num_channels: int) -> None:
        super().__init__()
        self.grow = nn.Sequential(
            nn.BatchNorm2d(num_channels),
            nn.ReLU(inplace=True),
            nn.Conv2d(num_channels, BOTTLENECK_CHANNELS, 1, bias=False),
            nn.BatchNorm2d(BOTTLENECK_CHANNELS),
            nn.ReLU(inplace=True),
            nn.Conv2d(BOTTLENECK_CHANNELS, GROWTH_RATE, 3, padding=1, bias=False),
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([features, self.grow(features)], dim=1)


def build_transition(num_channels: int) -> nn.Sequential:
    # Average pooling commutes with a 1×1 convolution, so pooling first saves 75% of its cost.
    return nn.Sequential(
        nn.BatchNorm2d(num_channels),
        nn.ReLU(inplace=True),
        nn.AvgPool2d(2, ceil_mode=True),
        nn.Conv2d(num_channels, num_channels // 2, 1, bias=False),
    )


def standardize_images(faces: Tensor) -> Tensor:
    centered_faces = faces - faces.mean(dim=(1, 2, 3), keepdim=True)
    return (
        centered_faces / (centered_faces.square().mean(dim=(1, 2, 3), keepdim=True) + 1e-5).sqrt()
    )


class LDFER(nn.Module):
    """Maps N×1×64×64 grayscale faces with values in [0, 1] to N×num_classes logits.

    Faces are first resized to `resolution`.
    """

    def __init__(self, num_classes: int, resolution: int = INPUT_SIZE) -> None:
        super().__init__()
        self.resolution = resolution
        layers: list[nn.Module] = [
            nn.Conv2d(1, STEM_CHANNELS, 7, stride=2, padding=3, bias=False),
            nn.BatchNorm2d(STEM_CHANNELS),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, stride=2, padding=1),
        ]
        num_channels = STEM_CHANNELS
        for block_index, depth in enumerate(BLOCK_DEPTHS):
            if block_index:
                layers.append(build_transition(num_channels))
                num_channels //= 2
            layers.append(
                nn.Sequential(
                    *(
                        DenseLayer(num_channels + layer_index * GROWTH_RATE)
                        for layer_index in range(depth)
                    )
                )
            )
            num_channels += depth * GROWTH_RATE
        self.features = nn.Sequential(*layers, nn.BatchNorm2d(num_channels), nn.ReLU(inplace=True))
        self.classifier = nn.Linear(num_channels, num_classes)

    def preprocess_faces(self, faces: Tensor) -> Tensor:
        if self.resolution != INPUT_SIZE:
            faces = functional.interpolate(faces, self.resolution, mode="bilinear")
        return standardize_images(faces)

    def extract_features(self, faces: Tensor) -> Tensor:
        return self.features(self.preprocess_faces(faces)).mean(dim=(2, 3))

    def forward(self, faces: Tensor) -> Tensor:
        return self.classifier(self.extract_features(faces))


class MultiTaskLDFER(LDFER):
    """LDFER with a second head on its pooled features, for the facial measures."""

    def __init__(self, num_classes: int, resolution: int = INPUT_SIZE) -> None:
        super().__init__(num_classes, resolution)
        self.regressor = nn.Linear(self.classifier.in_features, len(MEASURES))


def load_ldfer(model_directory: Path, expression_only: bool = False) -> LDFER:
    """Return the network in eval mode: a MultiTaskLDFER if the weights have a regressor."""
    state_dict = load_file(model_directory / WEIGHTS_FILE)
    is_multi_task = "regressor.bias" in state_dict and not expression_only
    model = (MultiTaskLDFER if is_multi_task else LDFER)(
        len(state_dict["classifier.bias"]),
        Manifest.from_directory(model_directory).settings.get("resolution", INPUT_SIZE),
    )
    model.load_state_dict({name: state_dict[name] for name in model.state_dict()})
    return model.eval()
