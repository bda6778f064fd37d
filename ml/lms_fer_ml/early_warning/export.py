"""Export an early-warning model to ONNX. Arguments: WEIGHTS OUTPUT."""

import sys
from pathlib import Path

import torch
from torch import Tensor, nn

from lms_fer_ml.early_warning.inputs import INPUT_NAMES
from lms_fer_ml.early_warning.networks.transformer import AgentStateTransformer
from lms_fer_ml.early_warning.predictor import GRAPH_FILENAME
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.training import serialization


class SoftmaxWrapper(nn.Module):
    def __init__(self, network: AgentStateTransformer) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.network(*inputs).softmax(dim=-1)


def export_model(weights_directory: Path, output_directory: Path) -> None:
    network = serialization.load_weights(
        AgentStateTransformer.from_manifest(Manifest.from_directory(weights_directory)),
        weights_directory,
    )
    example_tensors = (
        torch.zeros(2, 3, dtype=torch.int64),
        torch.zeros(2, 3, 2),
        torch.zeros(2, 3, network.embedding.design.numbers),
        torch.zeros(2, 3, dtype=torch.bool),
    )
    dynamic_axes = {name: {0: "groups", 1: "members"} for name in (*INPUT_NAMES, "probabilities")}
    inputs = dict(zip(INPUT_NAMES, example_tensors, strict=True))
    serialization.export_onnx(
        SoftmaxWrapper(network),
        inputs,
        ["probabilities"],
        dynamic_axes,
        output_directory / GRAPH_FILENAME,
    )


if __name__ == "__main__":
    export_model(Path(sys.argv[1]), Path(sys.argv[2]))
