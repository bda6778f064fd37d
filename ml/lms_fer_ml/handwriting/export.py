"""Export a handwriting model to ONNX. Arguments: WEIGHTS OUTPUT."""

import functools
import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from lms_fer_ml.handwriting import networks
from lms_fer_ml.handwriting.kinds import CHARACTER_MODELS, READ_GRAPH_FILENAME, STEP_GRAPH_FILENAME
from lms_fer_ml.handwriting.networks.wap import WAP, FeatureMap
from lms_fer_ml.handwriting.preprocessing import normalization
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.training import serialization

DYNAMIC_IMAGE_AXES = {2: "height", 3: "width"}

export_graph = functools.partial(serialization.export_onnx, is_compact=True)


class EncoderGraph(nn.Module):
    """Maps `image` to the initial decoder state, the coverages and each FeatureMap's fields."""

    def __init__(self, model: WAP) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        size_multiple = self.model.encoder.size_multiple
        bottom_padding, right_padding = (
            (size_multiple - size % size_multiple) % size_multiple for size in image.shape[2:]
        )
        image = functional.pad(image, (0, right_padding, 0, bottom_padding))
        feature_maps, state, coverages = self.model.encode_images(
            image, torch.ones_like(image[:, 0])
        )
        return state, *coverages, *(field for feature_map in feature_maps for field in feature_map)


class DecoderStepGraph(EncoderGraph):
    """One decoder step for a batch of beams that share the feature maps."""

    def forward(  # type: ignore[override]
        self, previous_token_ids: Tensor, state: Tensor, *map_inputs: Tensor
    ) -> tuple[Tensor, ...]:
        map_count = len(self.model.attentions)
        feature_maps = [
            FeatureMap(*map_inputs[start_index : start_index + 3])
            for start_index in range(map_count, len(map_inputs), 3)
        ]
        embeddings = self.model.embedding(previous_token_ids)
        decoder_features, state, coverages = self.model.decode_step(
            feature_maps, embeddings, state, list(map_inputs[:map_count])
        )
        return self.model.compute_logits(decoder_features).log_softmax(1), state, *coverages


def export_math_model(model: WAP, output_directory: Path) -> None:
    image = torch.rand(1, 1, 50, 90)
    map_indices = range(len(model.attentions))
    recurrent_names = ["state", *(f"past{index}" for index in map_indices)]
    encoder_output_names = [
        *recurrent_names,
        *(f"{field}{index}" for index in map_indices for field in FeatureMap._fields),
    ]
    encoder_outputs = dict(zip(encoder_output_names, EncoderGraph(model)(image), strict=True))
    beam_inputs = {name: torch.cat([encoder_outputs[name]] * 2) for name in recurrent_names}
    step_inputs = {"last": torch.tensor([0, 0]), **encoder_outputs, **beam_inputs}
    dynamic_axes = {
        name: list(range(max(1, tensor.ndim - 1))) for name, tensor in step_inputs.items()
    }
    dynamic_axes |= {f"padding{index}": [1] for index in map_indices}
    step_output_names = ["scores", *(f"next_{name}" for name in recurrent_names)]
    export_graph(
        DecoderStepGraph(model),
        step_inputs,
        step_output_names,
        dynamic_axes,
        output_directory / STEP_GRAPH_FILENAME,
    )
    export_graph(
        EncoderGraph(model),
        {"ink": image},
        encoder_output_names,
        {"ink": DYNAMIC_IMAGE_AXES},
        output_directory / READ_GRAPH_FILENAME,
    )


def export_model(weights_directory: Path, output_directory: Path) -> None:
    manifest = Manifest.from_directory(weights_directory)
    model = networks.build_network(
        manifest.name, len(manifest.labels), manifest.settings["variant"]
    )
    serialization.load_weights(model, weights_directory)
    if isinstance(model, WAP):
        export_math_model(model, output_directory)
    elif manifest.name in CHARACTER_MODELS:
        image = torch.rand(1, 1, normalization.CHARACTER_SIZE, normalization.CHARACTER_SIZE)
        classifier = nn.Sequential(model, nn.Softmax(1))
        export_graph(
            classifier, {"ink": image}, ["chances"], {}, output_directory / READ_GRAPH_FILENAME
        )
    else:
        image = torch.rand(1, 1, normalization.LINE_HEIGHT, 200)
        export_graph(
            model,
            {"ink": image},
            ["scores"],
            {"ink": {3: "width"}},
            output_directory / READ_GRAPH_FILENAME,
        )


if __name__ == "__main__":
    export_model(Path(sys.argv[1]), Path(sys.argv[2]))
