"""The teacher: DINOv2, fine-tuned on expressions and facial measures."""

from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model

from lms_fer_ml.face.training.multi_task import HEAD_SIZES
from lms_fer_ml.training.trainer import Hyperparameters

BACKBONE = "facebook/dinov2-base"
INPUT_SIZE = 126  # 9×9 patches
LAYER_LR_DECAY = 0.85
HEAD_LR_MULTIPLIER = 10


class Teacher(nn.Module):
    def __init__(self, backbone_name: str) -> None:
        super().__init__()
        self.backbone = Dinov2Model.from_pretrained(
            backbone_name, drop_path_rate=0.1, dtype=torch.float32
        )
        self.head = nn.Linear(2 * self.backbone.config.hidden_size, sum(HEAD_SIZES))
        nn.init.zeros_(self.head.weight)

    def forward(self, faces: Tensor) -> Tensor:
        images = functional.interpolate(faces, INPUT_SIZE, mode="bicubic")
        pixels = ((images - 0.45) / 0.226).expand(-1, 3, -1, -1)  # ImageNet mean and std
        tokens = self.backbone(pixels).last_hidden_state.float()
        features = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
        return torch.cat([self.head(features), features], 1)

    def create_optimizer(self, hyperparameters: Hyperparameters) -> torch.optim.Optimizer:
        """Return AdamW with layer-wise learning rate decay by the factor LAYER_LR_DECAY."""
        layers = [self.backbone.embeddings, *self.backbone.encoder.layer, self.backbone.layernorm]
        lr_multipliers = {layer: LAYER_LR_DECAY**depth for depth, layer in enumerate(layers[::-1])}
        weights_by_group = defaultdict(list)
        for module, multiplier in {**lr_multipliers, self.head: HEAD_LR_MULTIPLIER}.items():
            for weight in module.parameters():
                weights_by_group[multiplier, weight.ndim == 2].append(weight)
        parameter_groups = [
            {
                "params": weights,
                "lr": hyperparameters.learning_rate * multiplier,
                "weight_decay": hyperparameters.weight_decay * is_matrix,
            }
            for (multiplier, is_matrix), weights in weights_by_group.items()
        ]
        return torch.optim.AdamW(parameter_groups, fused=True)
