import pytest
import torch
from torch import nn

from lms_fer_ml.errors import InputError
from lms_fer_ml.training.muon import Muon
from lms_fer_ml.training.trainer import Hyperparameters, Trainer


class BrightnessTask:
    """Classifies whether an image's mean is above 0."""

    inputs = torch.randn(64, 1, 4, 4, generator=torch.Generator().manual_seed(0))
    labels = (inputs.mean(dim=(1, 2, 3)) > 0).long()

    def __init__(self, interrupt_epoch=None):
        self.epoch_count = 0
        self.interrupt_epoch = interrupt_epoch

    def make_batches(self, batch_size):
        if self.epoch_count == self.interrupt_epoch:
            raise KeyboardInterrupt
        self.epoch_count += 1
        return torch.randperm(64).split(batch_size)

    def compute_loss(self, model, indices):
        return nn.functional.cross_entropy(model(self.inputs[indices]), self.labels[indices])

    def compute_validation_metrics(self, model):
        return {"accuracy": (model(self.inputs).argmax(dim=1) == self.labels).float().mean().item()}


def build_trainer(task, epochs=12):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 4, 4), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(4, 2))
    return Trainer(model, task, Hyperparameters(epochs, batch_size=16, learning_rate=0.05))


@pytest.fixture
def checkpoint_path(tmp_path):
    """A checkpoint after 5 of 12 epochs."""
    with pytest.raises(KeyboardInterrupt):
        build_trainer(BrightnessTask(interrupt_epoch=5)).train_model(tmp_path / "checkpoint.pt")
    return tmp_path / "checkpoint.pt"


@pytest.mark.parametrize("has_float_learning_rates", [False, True])
def test_resumed_run_ends_with_weights_of_uninterrupted_run(
    checkpoint_path, has_float_learning_rates
):
    if has_float_learning_rates:  # checkpoint format version 1 stores floats
        checkpoint_state = torch.load(checkpoint_path)
        for optimizer_state in checkpoint_state["optimisers"]:
            for group in optimizer_state["param_groups"]:
                group["lr"] = float(group["lr"])
        torch.save(checkpoint_state, checkpoint_path)
    trainer = build_trainer(BrightnessTask())
    expected_state_dict = trainer.train_model().state_dict()
    assert trainer.history[-1]["accuracy"] > 0.85
    task = BrightnessTask()
    torch.testing.assert_close(
        build_trainer(task).train_model(checkpoint_path).state_dict(), expected_state_dict
    )
    assert task.epoch_count == 7


def test_resume_with_other_hyperparameters_is_rejected(checkpoint_path):
    with pytest.raises(InputError, match="'epochs': 12"):
        build_trainer(BrightnessTask(), epochs=3).train_model(checkpoint_path)


def test_muon_updates_kernels_in_a_batch_as_it_does_separately():
    def update_kernels(index_groups):
        torch.manual_seed(0)
        kernels = [nn.Parameter(torch.randn(8, width, 1, 1)) for width in (3, 8, 20)]
        for kernel in kernels:
            kernel.grad = torch.randn_like(kernel)
        for indices in index_groups:
            Muon([kernels[index] for index in indices], lr=0.1, weight_decay=0.1).step()
        return kernels

    expected_kernels = update_kernels([[0], [1], [2]])
    torch.testing.assert_close(update_kernels([[0, 1, 2]]), expected_kernels, atol=1e-4, rtol=0)
