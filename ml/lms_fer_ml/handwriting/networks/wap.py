"""Watch, Attend and Parse: an encoder, and a GRU decoder with coverage attention on each map."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lms_fer_ml.handwriting.networks.encoders import VARIANTS, DecoderConfig
from lms_fer_ml.training.precision import use_mixed_precision


class FeatureMap(NamedTuple):
    values: Tensor  # batch × positions × features
    keys: Tensor  # batch × rows × columns × attention size
    padding: Tensor  # batch × positions: additive attention mask, -1e4 on padding, else 0


def encode_positions(features: Tensor) -> Tensor:
    """Return sinusoidal row and column encodings for `features`, to distinguish equal symbols."""
    frequencies = 200 ** -torch.linspace(0, 1, features.shape[3] // 4, device=features.device)
    ones = torch.ones_like(features[0, :, :, :1])
    angles = torch.cat([ones.cumsum(0) * frequencies, ones.cumsum(1) * frequencies], -1)
    return torch.cat([angles.sin(), angles.cos()], -1)


class CoverageAttention(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.key = nn.Linear(config.feature_size, config.attention_size)
        # Projects the positional encoding. Attribute names are keys in the weights files.
        self.place = nn.Linear(config.feature_size, config.attention_size, bias=False)
        self.query = nn.Linear(config.state_size, config.attention_size, bias=False)
        # Input channels: the cumulative attention weights, and the previous step's weights.
        self.coverage = nn.Conv2d(
            2, config.attention_size, config.coverage_kernel_size, padding="same", bias=False
        )
        self.energy = nn.Parameter(torch.randn(config.attention_size) * 0.3)

    def build_feature_map(self, features: Tensor, mask: Tensor) -> FeatureMap:
        features = features.permute(0, 2, 3, 1)
        keys = self.key(features) + self.place(encode_positions(features))
        return FeatureMap(features.flatten(1, 2), keys, (mask.flatten(1) - 1) * 1e4)

    def forward(
        self, feature_map: FeatureMap, state: Tensor, coverage: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the context vector and the updated `coverage` (batch × rows × columns × 2)."""
        coverage_features = self.coverage(coverage.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        hidden_activations = (
            coverage_features.add_(feature_map.keys).add_(self.query(state)[:, None, None]).tanh_()
        )
        attention_weights = (
            (hidden_activations @ self.energy).flatten(1) + feature_map.padding
        ).softmax(1)
        attention_map = attention_weights.reshape(coverage.shape[:3])
        context = (attention_weights[:, None] @ feature_map.values)[:, 0]
        return context, torch.stack([coverage[..., 0] + attention_map, attention_map], -1)


class WAP(nn.Module):
    class_parameter_prefixes = ("embedding.", "output.", "counter.")

    def __init__(self, num_classes: int, variant: str) -> None:
        super().__init__()
        self.encoder = VARIANTS[variant]()
        config = self.encoder.decoder_config
        self.attentions: Any = nn.ModuleList(
            CoverageAttention(config) for _ in self.encoder.strides
        )
        context_size = config.feature_size * len(self.attentions)
        self.embedding = nn.Embedding(num_classes, config.embedding_size)
        self.first_state = nn.Linear(config.feature_size, config.state_size)
        # A conditional GRU: `predict` runs before attention, and `correct` after it.
        self.predict = nn.GRUCell(config.embedding_size, config.state_size)
        self.correct = nn.GRUCell(context_size, config.state_size)
        self.mix = nn.Linear(
            config.embedding_size + config.state_size + context_size, 2 * config.feature_size
        )
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(config.feature_size, num_classes)
        self.counter = nn.Linear(config.feature_size, num_classes)  # used only by the counting loss
        nn.init.constant_(self.counter.bias, -7)

    def encode_images(
        self, images: Tensor, mask: Tensor
    ) -> tuple[list[FeatureMap], Tensor, list[Tensor]]:
        """Return feature maps of `images`, initial state and coverages. `mask` is 0 on padding."""
        with use_mixed_precision(images):
            encoder_outputs = self.encoder(images)
        feature_maps = [
            attention.build_feature_map(features.float(), mask[:, ::stride, ::stride])
            for attention, features, stride in zip(
                self.attentions, encoder_outputs, self.encoder.strides, strict=True
            )
        ]
        mean_features = (feature_maps[0].padding.softmax(1)[:, None] @ feature_maps[0].values)[:, 0]
        coverages = [torch.zeros_like(feature_map.keys[..., :2]) for feature_map in feature_maps]
        return feature_maps, self.first_state(mean_features).tanh(), coverages

    def decode_step(
        self,
        feature_maps: list[FeatureMap],
        previous_embedding: Tensor,
        state: Tensor,
        coverages: list[Tensor],
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Return the decoder features for `compute_logits`, and the next state and coverages."""
        state = self.predict(previous_embedding, state)
        attention_outputs = [
            attention(feature_map, state, coverage)
            for attention, feature_map, coverage in zip(
                self.attentions, feature_maps, coverages, strict=True
            )
        ]
        context = torch.cat([context for context, _ in attention_outputs], 1)
        state = self.correct(context, state)
        return (
            torch.cat([previous_embedding, state, context], 1),
            state,
            [coverage for _, coverage in attention_outputs],
        )

    def compute_logits(self, decoder_features: Tensor) -> Tensor:
        return self.output(self.dropout(torch.maximum(*self.mix(decoder_features).chunk(2, -1))))

    def forward(
        self, images: Tensor, mask: Tensor, previous_token_ids: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return next-token logits, teacher-forced on `previous_token_ids`, and symbol counts."""
        feature_maps, state, coverages = self.encode_images(images, mask)
        step_features = []
        for previous_embedding in self.dropout(self.embedding(previous_token_ids)).unbind(1):
            decoder_features, state, coverages = self.decode_step(
                feature_maps, previous_embedding, state, coverages
            )
            step_features.append(decoder_features)
        finest_map = feature_maps[-1]
        symbol_counts = (
            (self.counter(finest_map.values) + finest_map.padding[..., None]).sigmoid().sum(1)
        )
        return self.compute_logits(torch.stack(step_features, 1)), symbol_counts
