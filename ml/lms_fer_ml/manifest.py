"""The metadata stored with a model's weights: its labels, input, training data and metrics."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Self

from lms_fer_ml.errors import InputError

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"


@dataclasses.dataclass(frozen=True)
class Manifest:
    name: str
    labels: list[str]
    input: str
    training_data: str
    terms: str
    settings: dict[str, Any]
    figures: dict[str, Any]
    format_version: int = FORMAT_VERSION

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        try:
            manifest = cls(**json.loads((directory / MANIFEST_FILE).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{directory} does not hold a model: {error}") from error
        if manifest.format_version != FORMAT_VERSION:
            raise InputError(
                f"The model in {directory} has format_version {manifest.format_version}, and this "
                f"release reads {FORMAT_VERSION}. It needs a newer version of lms-fer."
            )
        return manifest

    def write_to_directory(self, directory: Path) -> None:
        manifest_json = json.dumps(dataclasses.asdict(self), indent=2, ensure_ascii=False)
        (directory / MANIFEST_FILE).write_text(manifest_json + "\n", encoding="utf-8")
