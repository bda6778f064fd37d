"""Cosine convolution (Liu and Wang), and the character network built from it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Added to the squared norm, so that an all-zero patch outputs 0 with a finite gradient.
EPSILON = 1e-6


class CosineConv2d(nn.Conv2d):
    """A Conv2d that outputs the cosine similarity of each patch and kernel, plus any bias."""

    def forward(self, images: Tensor) -> Tensor:
        kernels = functional.normalize(self.weight.flatten(1)).reshape(self.weight.shape)
        dot_products = self._conv_forward(images, kernels, None)
        squared_sums = images.square().unflatten(-3, (self.groups, -1)).sum(-3)
        ones_kernel = torch.ones_like(self.weight[: self.groups, :1])
        inverse_norms = (
            self._conv_forward(squared_sums, ones_kernel, None).clamp_min(0) + EPSILON
        ).rsqrt()
        if self.groups > 1:
            inverse_norms = inverse_norms.repeat_interleave(self.out_channels // self.groups, -3)
        cosine_similarities = dot_products * inverse_norms
        return (
            cosine_similarities
            if self.bias is None
            else cosine_similarities + self.bias[:, None, None]
        )


def build_cosine_block(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1
) -> nn.Sequential:
    return nn.Sequential(
        CosineConv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


class CosineNet(nn.Sequential):
    class_parameter_prefixes = ("output.",)

    def __init__(self, num_classes: int) -> None:
        super().__init__(
            build_cosine_block(1, 16, 5, stride=2),
            build_cosine_block(16, 48, stride=2),
            build_cosine_block(48, 64),
            nn.MaxPool2d(2),
            build_cosine_block(64, 96),
            build_cosine_block(96, 128),
            nn.AvgPool2d(2),
            nn.Flatten(),
            nn.Dropout(0.2),
        )
        self.output = nn.Linear(128 * 3 * 3, num_classes)
