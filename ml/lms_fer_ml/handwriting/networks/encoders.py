"""WAP encoders, which map an image to one feature map, or to two of different resolutions.

SYMBOL_HEIGHT is below the thesis's value, so each feature map is output one pooling layer earlier.
"""

import dataclasses
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

FEATURE_CHANNELS = 128
STEM_CHANNELS = 32


def build_conv_block(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def build_stem() -> nn.Sequential:
    """Return two convolution blocks with a total stride of 4."""
    return nn.Sequential(
        build_conv_block(1, 16, 5, stride=2), build_conv_block(16, STEM_CHANNELS, stride=2)
    )


@dataclasses.dataclass(frozen=True)
class DecoderConfig:
    feature_size: int = FEATURE_CHANNELS
    state_size: int = 192
    embedding_size: int = 96
    attention_size: int = 64
    coverage_kernel_size: int = 5
    dropout: float = 0.15


class Encoder(nn.Module):
    decoder_config = DecoderConfig()
    strides: tuple[int, ...]  # stride of each feature map, from coarse to fine
    size_multiple = 16  # input height and width must be divisible by `size_multiple`


class VGGEncoder(Encoder):
    strides = (8,)
    size_multiple = 8

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            build_stem(),
            build_conv_block(STEM_CHANNELS, 48),
            build_conv_block(48, 64),
            nn.MaxPool2d(2),
            build_conv_block(64, 96),
            build_conv_block(96, 96),
            build_conv_block(96, 96),
            build_conv_block(96, FEATURE_CHANNELS),
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.layers(images)]


class ResidualVGGEncoder(VGGEncoder):
    """A VGGEncoder with two residual branches. `coarse` runs at half resolution, for context."""

    size_multiple = 16

    def __init__(self) -> None:
        super().__init__()
        self.coarse = nn.Sequential(
            nn.MaxPool2d(2),
            build_conv_block(FEATURE_CHANNELS, 192),
            build_conv_block(192, FEATURE_CHANNELS),
            nn.Upsample(scale_factor=2.0),
        )
        self.fine = nn.Sequential(
            build_conv_block(FEATURE_CHANNELS, 96), build_conv_block(96, FEATURE_CHANNELS)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.layers(images)
        features = features + self.coarse(features)
        return [features + self.fine(features)]


class DenseBlock(nn.Module):
    """Densely connected bottleneck layers, then a 1×1 convolution to `out_channels`."""

    def __init__(
        self, in_channels: int, num_layers: int, out_channels: int, growth_rate: int = 24
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(
                build_conv_block(in_channels + growth_rate * layer_index, 2 * growth_rate, 1),
                build_conv_block(2 * growth_rate, growth_rate),
            )
            for layer_index in range(num_layers)
        )
        self.compress = build_conv_block(in_channels + growth_rate * num_layers, out_channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.layers:
            features = torch.cat([features, layer(features)], 1)
        return self.compress(features)


class DenseEncoder(Encoder):
    """A DenseNet whose `fine` branch skips the last pooling, for twice `coarse`'s resolution."""

    strides = (16, 8)

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            build_stem(), DenseBlock(STEM_CHANNELS, 3, 64), nn.AvgPool2d(2), DenseBlock(64, 4, 96)
        )
        self.coarse = nn.Sequential(nn.AvgPool2d(2), DenseBlock(96, 6, FEATURE_CHANNELS))
        self.fine = DenseBlock(96, 3, FEATURE_CHANNELS)

    def forward(self, images: Tensor) -> list[Tensor]:
        trunk_features = self.trunk(images)
        return [self.coarse(trunk_features), self.fine(trunk_features)]


class LargeDenseEncoder(DenseEncoder):
    """A DenseEncoder with about 5× the parameters, which requires synthetic training data."""

    decoder_config = DecoderConfig(256, 320, 128, 128, coverage_kernel_size=7, dropout=0.2)

    def __init__(self) -> None:
        super().__init__()
        feature_size = self.decoder_config.feature_size
        self.trunk = nn.Sequential(
            build_conv_block(1, 48, 5, stride=2),
            build_conv_block(48, 64),
            nn.MaxPool2d(2),
            DenseBlock(64, 12, 192, growth_rate=32),
            nn.AvgPool2d(2),
            DenseBlock(192, 12, 256, growth_rate=32),
        )
        self.coarse = nn.Sequential(
            nn.AvgPool2d(2), DenseBlock(256, 8, feature_size, growth_rate=32)
        )
        self.fine = DenseBlock(256, 6, feature_size, growth_rate=32)


class InceptionBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        branch_channels = out_channels // 4
        self.branches = nn.ModuleList(
            [
                build_conv_block(in_channels, branch_channels, 1),
                nn.Sequential(
                    build_conv_block(in_channels, branch_channels, 1),
                    build_conv_block(branch_channels, branch_channels),
                ),
                nn.Sequential(
                    build_conv_block(in_channels, branch_channels, 1),
                    build_conv_block(branch_channels, branch_channels),
                    build_conv_block(branch_channels, branch_channels),
                ),
                nn.Sequential(
                    nn.AvgPool2d(3, 1, 1), build_conv_block(in_channels, branch_channels, 1)
                ),
            ]
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([branch(features) for branch in self.branches], 1)


class InceptionFusionEncoder(Encoder):
    """Concatenates each level's features with the upsampled map of the next coarser level."""

    # Stride, number of blocks and output channels of each level.
    LEVELS = {"3b": (4, 2, 64), "4d": (8, 4, 96), "5b": (16, 2, 128)}
    LATERAL_CHANNELS = 64

    def __init__(self, *output_levels: str) -> None:
        super().__init__()
        self.output_levels = output_levels
        self.strides = tuple(self.LEVELS[level_name][0] for level_name in output_levels)
        self.stages = nn.ModuleDict()
        self.laterals = nn.ModuleDict()
        self.outputs = nn.ModuleDict()
        in_channels = STEM_CHANNELS
        for name, (stride, num_blocks, out_channels) in self.LEVELS.items():
            self.stages[name] = nn.Sequential(
                nn.MaxPool2d(2) if self.stages else build_stem(),
                *(
                    InceptionBlock(out_channels if block_index else in_channels, out_channels)
                    for block_index in range(num_blocks)
                ),
            )
            in_channels = out_channels
            if stride >= min(self.strides):
                self.laterals[name] = build_conv_block(out_channels, self.LATERAL_CHANNELS, 1)
        for num_fused_levels, name in enumerate(reversed(list(self.laterals)), start=1):
            if name in output_levels:
                self.outputs[name] = build_conv_block(
                    num_fused_levels * self.LATERAL_CHANNELS, FEATURE_CHANNELS, 1
                )

    def forward(self, images: Tensor) -> list[Tensor]:
        stage_outputs = {}
        features = images
        for name, stage in self.stages.items():
            features = stage(features)
            stage_outputs[name] = features
        fused_features = {}
        upsampled_features: list[Tensor] = []
        for name in reversed(list(self.laterals)):
            fused_features[name] = torch.cat(
                [self.laterals[name](stage_outputs[name]), *upsampled_features], 1
            )
            upsampled_features = [functional.interpolate(fused_features[name], scale_factor=2.0)]
        return [
            self.outputs[level_name](fused_features[level_name])
            for level_name in self.output_levels
        ]


THESIS_VARIANTS: dict[str, Callable[[], Encoder]] = {
    "wap": VGGEncoder,
    "multiscale": DenseEncoder,
    **{
        f"wap-if-{level_name}": partial(InceptionFusionEncoder, level_name)
        for level_name in ("5b", "4d", "3b")
    },
    **{
        f"multiscale-if-{output_levels}": partial(InceptionFusionEncoder, *output_levels.split("+"))
        for output_levels in ("5b+4d", "5b+3b", "4d+3b")
    },
}
VARIANTS = {
    **THESIS_VARIANTS,
    "wap-residual": ResidualVGGEncoder,
    "multiscale-large": LargeDenseEncoder,
}
