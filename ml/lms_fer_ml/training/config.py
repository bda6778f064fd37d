"""The options of a training run, and the manifest that records them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lms_fer_ml.errors import InputError
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.training.trainer import Hyperparameters

UNSPECIFIED_TERMS = "not stated"


@dataclasses.dataclass(frozen=True)
class TrainingConfig:
    """`epochs`, `batch_size` and `learning_rate` use the model's default when None."""

    data_path: Path
    output_directory: Path
    validation_path: Path | None = None
    initial_weights: Path | None = None  # the model directory to fine-tune
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    device: str = "cpu"
    credit: str = ""
    terms: str = ""

    @property
    def checkpoint_path(self) -> Path:
        return self.output_directory / "checkpoint.pt"

    def resolve_hyperparameters(self, defaults: Hyperparameters) -> Hyperparameters:
        return dataclasses.replace(
            defaults,
            epochs=self.epochs or defaults.epochs,
            batch_size=self.batch_size or defaults.batch_size,
            learning_rate=self.learning_rate or defaults.learning_rate,
            seed=self.seed,
        )

    def read_initial_manifest(self, name: str) -> Manifest | None:
        """Return the manifest in `initial_weights`, or None. Its model name must equal `name`."""
        if not self.initial_weights:
            return None
        manifest = Manifest.from_directory(self.initial_weights)
        if manifest.name != name:
            raise InputError(
                f"{self.initial_weights} holds a model named {manifest.name!r}; expected {name!r}."
            )
        return manifest

    def build_manifest(
        self,
        name: str,
        labels: Sequence[str],
        input_description: str,
        settings: dict[str, Any],
        metrics: dict[str, Any],
        default_credit: str = "",
        default_terms: str = "",
    ) -> Manifest:
        """Return the manifest of the trained model `name`.

        When fine-tuning, the data credit and license terms of `initial_weights` are prepended.
        """
        credit = self.credit or default_credit or self.data_path.name
        terms = self.terms or default_terms or UNSPECIFIED_TERMS
        if initial_manifest := self.read_initial_manifest(name):
            credit = f"{initial_manifest.training_data}; then {credit}"
            terms = f"{initial_manifest.terms}; then {terms}"
        return Manifest(name, list(labels), input_description, credit, terms, settings, metrics)
