"""The training task for classifying the state of each member of a group."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lms_fer_ml.early_warning.inputs import Group, Vocabulary, pad_and_stack

IGNORE_INDEX = -100


class StateClassificationTask:
    def __init__(self, groups: Sequence[Group], vocabulary: Vocabulary) -> None:
        self.input_tensors = {
            name: torch.from_numpy(values)
            for name, values in vocabulary.encode_groups(groups).items()
        }
        labels = [group.states for group in groups if group.states is not None]
        self.targets = torch.from_numpy(pad_and_stack(labels, int, IGNORE_INDEX))
        self.group_sizes = torch.tensor([len(group) for group in groups])

    def make_batches(self, batch_size: int) -> Sequence[Tensor]:
        """Return the group indices of each batch, with about `batch_size` members per batch."""
        # Bucketing by approximate size minimizes padding.
        sorted_indices = (self.group_sizes * (1 + torch.rand(len(self.group_sizes)) / 2)).argsort()
        batch_ids = self.group_sizes[sorted_indices].cumsum(dim=0) // batch_size
        batches = sorted_indices.split(batch_ids.unique(return_counts=True)[1].tolist())
        return [batches[index] for index in torch.randperm(len(batches))]

    def run_model(self, model: nn.Module, group_indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return flat logits and targets for `group_indices`; padding targets are IGNORE_INDEX."""
        max_group_size = int(self.group_sizes[group_indices].max())
        inputs = {
            name: values[group_indices, :max_group_size]
            for name, values in self.input_tensors.items()
        }
        return model(**inputs).flatten(0, 1), self.targets[group_indices, :max_group_size].flatten()

    def compute_loss(self, model: nn.Module, indices: Tensor) -> Tensor:
        logits, targets = self.run_model(model, indices)
        return nn.functional.cross_entropy(logits, targets, ignore_index=IGNORE_INDEX)

    def compute_validation_metrics(self, model: nn.Module) -> dict[str, float]:
        """Return no metrics: the test groups are evaluated only once, after the last epoch."""
        return {}

    @torch.no_grad()
    def compute_accuracy(self, model: nn.Module) -> float:
        logits, targets = self.run_model(model, torch.arange(len(self.group_sizes)))
        return float((logits.argmax(dim=1) == targets).sum() / self.group_sizes.sum())
