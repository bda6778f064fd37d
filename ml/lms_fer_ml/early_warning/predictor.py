"""Inference for a trained agent state network in ONNX Runtime, without torch or BERT."""

from collections.abc import Sequence
from pathlib import Path

from lms_fer_ml import registry, runtime
from lms_fer_ml.early_warning.inputs import Array, Group, Vocabulary
from lms_fer_ml.manifest import Manifest

GRAPH_FILENAME = "states.onnx"


class Predictor:
    def __init__(self, cache_directory: Path, weights_directory: Path) -> None:
        self.vocabulary = Vocabulary(
            Manifest.from_directory(weights_directory).settings["sentences"]
        )
        self.session = runtime.create_inference_session(
            registry.get_or_export_graphs(cache_directory, weights_directory) / GRAPH_FILENAME
        )

    def predict_probabilities(self, groups: Sequence[Group]) -> list[Array]:
        """Return a members × states probability matrix for each of `groups`."""
        inputs = self.vocabulary.encode_groups(groups)
        # The graph has no input for a disabled embedding.
        (batch_probabilities,) = self.session.run(
            None,
            {
                graph_input.name: inputs[graph_input.name]
                for graph_input in self.session.get_inputs()
            },
        )
        return [
            probabilities[: len(group)]
            for probabilities, group in zip(batch_probabilities, groups, strict=True)
        ]
