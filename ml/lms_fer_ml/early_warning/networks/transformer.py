"""The network: summed embeddings, a transformer encoder, and state logits for each member."""

import dataclasses
from typing import Self

import torch
from torch import Tensor, nn

from lms_fer_ml.early_warning.inputs import UNKNOWN_INDEX
from lms_fer_ml.manifest import Manifest

NUM_STATES = 4
MAX_WAVELENGTH = 10_000


@dataclasses.dataclass(frozen=True)
class TransformerConfig:
    positional: bool = True
    categorical: bool = True
    grid: bool = True
    contextual: bool = True
    numbers: int = 0
    width: int = 32
    heads: int = 2
    layers: int = 2
    dropout: float = 0.1


def encode_positions(positions: Tensor, width: int) -> Tensor:
    """Return the sinusoidal encoding of `positions`, with a new last axis of size `width`."""
    angles = positions[..., None] / MAX_WAVELENGTH ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


class MemberEmbedding(nn.Module):
    """Sums the enabled embeddings. An unknown attribute combination is embedded as zero."""

    context: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, config: TransformerConfig, context: Tensor) -> None:
        """`context` has a frozen row for each known combination, in the vocabulary's order."""
        super().__init__()
        self.design = config
        self.categorical = nn.Embedding(len(context) + 1, config.width, padding_idx=UNKNOWN_INDEX)
        nn.init.normal_(self.categorical.weight[UNKNOWN_INDEX + 1 :], std=0.1)
        self.register_buffer("context", torch.cat([context.new_zeros(1, context.size(1)), context]))
        self.contextual = nn.Linear(context.size(1), config.width, bias=False)
        self.register_buffer("centre", torch.zeros(config.numbers))
        self.register_buffer("spread", torch.ones(config.numbers))
        self.numeric = nn.Linear(config.numbers, config.width) if config.numbers else None
        self.finish = nn.Sequential(nn.LayerNorm(config.width), nn.Dropout(config.dropout))

    def fit_standardization(self, features: Tensor) -> None:
        """Store the mean and standard deviation of the numeric `features`."""
        self.centre = features.mean(dim=0)
        self.spread = features.std(dim=0).clamp(min=0.01)

    def compute_embeddings(
        self, combinations: Tensor, cells: Tensor, numbers: Tensor
    ) -> list[Tensor]:
        """Return the enabled embeddings, each groups × members × width."""
        config = self.design
        embeddings = []
        if config.positional:
            positions = torch.ones_like(combinations).cumsum(dim=1)
            embeddings.append(encode_positions(positions, config.width))
        if config.categorical:
            embeddings.append(self.categorical(combinations))
        if config.grid:
            embeddings.append(encode_positions(cells, config.width // 2).flatten(-2))
        if config.contextual:
            embeddings.append(nn.functional.embedding(combinations, self.contextual(self.context)))
        if self.numeric is not None:
            embeddings.append(self.numeric((numbers - self.centre) / self.spread))
        return embeddings

    def forward(self, combinations: Tensor, cells: Tensor, numbers: Tensor) -> Tensor:
        return self.finish(sum(self.compute_embeddings(combinations, cells, numbers)))


class EncoderLayer(nn.Module):
    """A pre-norm layer. Tracing nn.TransformerEncoderLayer would hard-code the group size."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        width = config.width
        self.by_head = (3, config.heads, width // config.heads)
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, hidden_states: Tensor, padding: Tensor) -> Tensor:
        projections = self.project(hidden_states).reshape(*hidden_states.shape[:2], *self.by_head)
        queries, keys, values = projections.permute(2, 0, 3, 1, 4).unbind()
        attention_output = nn.functional.scaled_dot_product_attention(
            queries, keys, values, attn_mask=~padding[:, None, None]
        )
        hidden_states = hidden_states + self.merge(attention_output.transpose(1, 2).flatten(2))
        return hidden_states + self.feed_forward(hidden_states)


class AgentStateTransformer(nn.Module):
    def __init__(self, config: TransformerConfig, context: Tensor) -> None:
        super().__init__()
        self.embedding = MemberEmbedding(config, context)
        self.encoder = nn.ModuleList(EncoderLayer(config) for _ in range(config.layers))
        self.head = nn.Linear(config.width, NUM_STATES)

    @classmethod
    def from_manifest(cls, manifest: Manifest) -> Self:
        """Return an untrained network with the architecture in `manifest`."""
        settings = manifest.settings
        context = torch.zeros(len(settings["sentences"]), settings["context_width"])
        return cls(TransformerConfig(**settings["design"]), context)

    def forward(
        self, combinations: Tensor, cells: Tensor, numbers: Tensor, padding: Tensor
    ) -> Tensor:
        hidden_states = self.embedding(combinations, cells, numbers)
        for layer in self.encoder:
            hidden_states = layer(hidden_states, padding)
        return self.head(hidden_states)
