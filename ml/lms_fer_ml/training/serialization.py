"""Saving and loading float16 weights, and exporting networks to ONNX."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from lms_fer_ml.manifest import WEIGHTS_FILE, Manifest


def save_model(model: nn.Module, manifest: Manifest, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    state_dict = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
        for name, tensor in model.state_dict().items()
    }
    save_file(state_dict, directory / WEIGHTS_FILE)
    manifest.write_to_directory(directory)


def load_weights[Network: nn.Module](model: Network, directory: Path) -> Network:
    model.load_state_dict(load_file(directory / WEIGHTS_FILE))
    return model.eval()


def export_onnx(
    model: nn.Module,
    example_inputs: Mapping[str, Tensor],
    output_names: list[str],
    dynamic_axes: Mapping[str, Any],
    path: Path,
    *,
    is_compact: bool = False,
) -> None:
    """If `is_compact`, weights stay in float16 on disk, and the runtime folds them on loading."""
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model.eval(),
        tuple(example_inputs.values()),
        path,
        input_names=list(example_inputs),
        output_names=output_names,
        dynamic_axes=dynamic_axes,
        opset_version=17,
        do_constant_folding=not is_compact,
        dynamo=False,  # tracing supports shapes that depend on the input image
    )
    if is_compact:
        onnx.save(compact_initializers(onnx.load(path)), path)


def compact_initializers(model: onnx.ModelProto) -> onnx.ModelProto:
    """Replace each initializer that is exact in float16 with a float16 one and a Cast node."""
    for initializer in model.graph.initializer:
        values = onnx.numpy_helper.to_array(initializer)
        if values.dtype == np.float32 and np.array_equal(values, values.astype(np.float16)):
            name, half_name = initializer.name, f"{initializer.name}.half"
            initializer.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), half_name))
            cast_node = onnx.helper.make_node(
                "Cast", [half_name], [name], to=onnx.TensorProto.FLOAT
            )
            model.graph.node.insert(0, cast_node)
    return model
