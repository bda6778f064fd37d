"""The paper's baseline models. Both use the same four embeddings as the transformer."""

import torch
from torch import Tensor, nn

from lms_fer_ml.early_warning.networks.transformer import (
    NUM_STATES,
    MemberEmbedding,
    TransformerConfig,
)

NUM_EMBEDDINGS = 4


class CNN(nn.Module):
    """1-D convolutions over the member axis, with the embeddings concatenated as channels."""

    def __init__(self, config: TransformerConfig, context: Tensor) -> None:
        super().__init__()
        self.embedding = MemberEmbedding(config, context)
        self.layers = nn.Sequential(
            nn.Conv1d(NUM_EMBEDDINGS * config.width, config.width, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(config.width, config.width, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(config.width, NUM_STATES, 1),
        )

    def forward(
        self, combinations: Tensor, cells: Tensor, numbers: Tensor, padding: Tensor
    ) -> Tensor:
        channels = torch.cat(
            self.embedding.compute_embeddings(combinations, cells, numbers), dim=-1
        )
        return self.layers((channels * ~padding[..., None]).mT).mT


class MLP(nn.Module):
    """A perceptron over a group's summed embeddings, padded to `max_members` and flattened."""

    def __init__(self, config: TransformerConfig, context: Tensor, max_members: int) -> None:
        super().__init__()
        self.embedding = MemberEmbedding(config, context)
        self.most_members = max_members
        self.layers = nn.Sequential(
            nn.Flatten(),
            nn.Linear(max_members * config.width, 8 * config.width),
            nn.GELU(),
            nn.Linear(8 * config.width, max_members * NUM_STATES),
            nn.Unflatten(1, (max_members, NUM_STATES)),
        )

    def forward(
        self, combinations: Tensor, cells: Tensor, numbers: Tensor, padding: Tensor
    ) -> Tensor:
        hidden_states = self.embedding(combinations, cells, numbers) * ~padding[..., None]
        pad_length = self.most_members - hidden_states.size(1)
        logits = self.layers(nn.functional.pad(hidden_states, (0, 0, 0, pad_length)))
        return logits[:, : hidden_states.size(1)]
