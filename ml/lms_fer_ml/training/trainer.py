"""The shared training loop: seeded, resumable after any epoch, with an EMA of the weights."""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from lms_fer_ml.errors import InputError
from lms_fer_ml.training.cuda_graphs import GraphedStep
from lms_fer_ml.training.muon import Muon

WARMUP_FRACTION = 0.03
AVERAGE_INTERVAL_STEPS = 4

MetricHistory = list[dict[str, float]]


@dataclasses.dataclass(frozen=True)
class Hyperparameters:
    epochs: int
    batch_size: int = 128
    learning_rate: float = 0.003
    weight_decay: float = 0.1
    seed: int = 0
    muon_from: int = 4  # minimum `ndim` of the weights that Muon optimizes; AdamW otherwise


class Batches(Protocol):
    """The batches of one epoch. Each is a tensor of row indices, or a sequence of tensors."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...


class Task(Protocol):
    def make_batches(self, batch_size: int) -> Batches: ...

    @property
    def compute_loss(self) -> Callable[..., Tensor]:
        """The loss function, called as `compute_loss(model, *batch)`."""

    def compute_validation_metrics(self, model: nn.Module) -> dict[str, float]: ...


class GraphableTask:
    """Marks a task as CUDA graph compatible: few batch shapes, and no host synchronization."""


def get_lr_multiplier(progress: float) -> float:
    return min(progress / WARMUP_FRACTION, (1 - progress) / (1 - WARMUP_FRACTION))


def get_training_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("The device is 'cuda', but CUDA is unavailable to PyTorch. Use 'cpu'.")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    torch.set_float32_matmul_precision("high")
    return torch.device("cuda")


def create_optimizers(
    model: nn.Module, hyperparameters: Hyperparameters
) -> list[torch.optim.Optimizer]:
    kernels = [weight for weight in model.parameters() if weight.ndim >= hyperparameters.muon_from]
    other_weights = [
        weight for weight in model.parameters() if weight.ndim < hyperparameters.muon_from
    ]
    adamw_optimizer = torch.optim.AdamW(
        other_weights, hyperparameters.learning_rate, weight_decay=0.01, fused=True
    )
    return (
        [
            Muon(kernels, hyperparameters.learning_rate, hyperparameters.weight_decay),
            adamw_optimizer,
        ]
        if kernels
        else [adamw_optimizer]
    )


class Trainer:
    def __init__(
        self,
        model: nn.Module,
        task: Task,
        hyperparameters: Hyperparameters,
        input_fingerprint: str = "",
        optimizers: Sequence[torch.optim.Optimizer] = (),
    ) -> None:
        """`input_fingerprint` identifies the data and initial weights, and must match to resume."""
        self.model = model
        self.task = task
        self.hyperparameters = hyperparameters
        self.input_fingerprint = input_fingerprint
        self.optimizers = optimizers or create_optimizers(model, hyperparameters)
        self.device = next(model.parameters()).device
        self.is_graphed = self.device.type == "cuda" and isinstance(task, GraphableTask)
        # A CUDA graph reads each parameter group's learning rate from the `learning_rates` tensor.
        peak_learning_rates = [group["lr"] for group in self.get_parameter_groups()]
        self.peak_learning_rates = torch.tensor(peak_learning_rates, device=self.device)
        self.learning_rates = self.peak_learning_rates.clone()
        self.bind_learning_rates()
        self.ema_model = AveragedModel(model, use_buffers=True)
        self.history: MetricHistory = []

    def get_parameter_groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def bind_learning_rates(self) -> None:
        for group, learning_rate in zip(
            self.get_parameter_groups(), self.learning_rates, strict=True
        ):
            group.update(lr=learning_rate, capturable=self.is_graphed)

    def train_model(self, checkpoint_path: Path | None = None) -> nn.Module:
        """Train all epochs, resuming from `checkpoint_path` if it exists. Return the EMA model."""
        if checkpoint_path and checkpoint_path.exists():
            self.load_checkpoint(checkpoint_path)
        run_step = GraphedStep(self.run_step) if self.is_graphed else self.run_step
        for epoch in range(len(self.history), self.hyperparameters.epochs):
            loss = self.run_epoch(epoch, run_step)
            with torch.no_grad():
                metrics = {
                    "loss": loss,
                    **self.task.compute_validation_metrics(self.ema_model.module.eval()),
                }
            self.history.append(metrics)
            if checkpoint_path:
                self.save_checkpoint(checkpoint_path)
            summary = ", ".join(f"{name} {value:.4f}" for name, value in metrics.items())
            tqdm.write(f"epoch {epoch + 1}/{self.hyperparameters.epochs}: {summary}", sys.stderr)
        return self.ema_model.module.eval()

    def get_final_metrics(self) -> dict[str, float]:
        return {name: round(value, 4) for name, value in self.history[-1].items()}

    def run_epoch(self, epoch: int, run_step: Callable[..., Tensor]) -> float:
        """Call `run_step` on each batch of the 0-based `epoch`, and return the mean loss."""
        # Reseed per epoch, so that a resumed run reproduces an uninterrupted run.
        torch.manual_seed(self.hyperparameters.seed * 100_003 + epoch)
        self.model.train()
        batches = self.task.make_batches(self.hyperparameters.batch_size)
        total_loss = torch.zeros((), device=self.device)
        progress_label = f"epoch {epoch + 1}/{self.hyperparameters.epochs}"
        for step, batch in enumerate(tqdm(batches, progress_label, leave=False, disable=None)):
            self.set_progress((epoch + (step + 0.5) / len(batches)) / self.hyperparameters.epochs)
            total_loss += run_step(batch) if isinstance(batch, Tensor) else run_step(*batch)
            if (len(batches) - 1 - step) % AVERAGE_INTERVAL_STEPS == 0:
                self.update_ema_model(
                    self.hyperparameters.epochs * len(batches) / AVERAGE_INTERVAL_STEPS
                )
        return total_loss.item() / len(batches)

    def set_progress(self, progress: float) -> None:
        """Set the learning rates for `progress`, the fraction of the run that is complete."""
        torch.mul(self.peak_learning_rates, get_lr_multiplier(progress), out=self.learning_rates)

    def run_step(self, *batch: Tensor) -> Tensor:
        """Run one optimization step on `batch`, and return the loss."""
        loss = self.task.compute_loss(self.model, *batch)
        loss.backward()
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return loss.detach()

    def update_ema_model(self, total_update_count: float) -> None:
        # The EMA window grows as 1/10 of the completed updates, up to 1/30 of `total_update_count`.
        window_update_count = max(
            1, min(total_update_count / 30, int(self.ema_model.n_averaged) / 10)
        )
        self.ema_model.multi_avg_fn = get_ema_multi_avg_fn(1 - 1 / window_update_count)
        self.ema_model.update_parameters(self.model)

    def save_checkpoint(self, checkpoint_path: Path) -> None:
        checkpoint_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = checkpoint_path.with_suffix(".partial")
        state = {
            "recipe": dataclasses.asdict(self.hyperparameters),
            "inputs": self.input_fingerprint,
            "history": self.history,
            "model": self.model.state_dict(),
            "average": self.ema_model.state_dict(),
            "optimisers": [optimizer.state_dict() for optimizer in self.optimizers],
        }
        torch.save(state, temporary_path)
        temporary_path.replace(checkpoint_path)

    def load_checkpoint(self, checkpoint_path: Path) -> None:
        state = torch.load(checkpoint_path, map_location="cpu")
        if Hyperparameters(**state["recipe"]) != self.hyperparameters:
            raise InputError(
                f"{checkpoint_path} was saved with the hyperparameters {state['recipe']}. "
                "Repeat those options to resume, or choose another output directory."
            )
        if state["inputs"] != self.input_fingerprint:
            raise InputError(
                f"{checkpoint_path} has a different dataset fingerprint. "
                "Use another output directory."
            )
        self.history = state["history"]
        self.model.load_state_dict(state["model"])
        self.ema_model.load_state_dict(state["average"])
        for optimizer, optimizer_state in zip(self.optimizers, state["optimisers"], strict=True):
            optimizer.load_state_dict(optimizer_state)
        self.bind_learning_rates()
