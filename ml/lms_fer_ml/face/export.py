"""Export an expression model's `describe` graph, with 8-bit and with float layers.

Command-line arguments: WEIGHTS_DIRECTORY OUTPUT_DIRECTORY.
"""

import sys
from pathlib import Path

from lms_fer_ml import registry
from lms_fer_ml.face.export_detector import CONFIRM_OUTPUTS, export_face_graph
from lms_fer_ml.face.networks import ldfer
from lms_fer_ml.face.networks.occlusion import OcclusionNetwork
from lms_fer_ml.face.networks.pipeline import FaceAttributeModel
from lms_fer_ml.face.networks.pose import PoseHead
from lms_fer_ml.face.networks.quantization import quantize_model
from lms_fer_ml.training import serialization

DESCRIBE_OUTPUTS = [
    *CONFIRM_OUTPUTS,
    "landmarks",
    "pose",
    "probabilities",
    "measures",
    "occlusions",
]


def load_attribute_model(weights_directory: Path, is_quantized: bool = True) -> FaceAttributeModel:
    """Load the model. For an expression-only model, the bundled one gives the other outputs."""

    def load_network(directory: Path) -> ldfer.LDFER:
        network = ldfer.load_ldfer(directory)
        return quantize_model(network) if is_quantized else network

    pose_head = serialization.load_weights(PoseHead(), registry.get_bundled_directory("pose"))
    occlusion = serialization.load_weights(
        OcclusionNetwork(), registry.get_bundled_directory("occlusion")
    )
    network = load_network(weights_directory)
    if isinstance(network, ldfer.MultiTaskLDFER):
        return FaceAttributeModel(network, pose_head, occlusion).eval()
    bundled_network = load_network(registry.get_bundled_directory(registry.EXPRESSION_MODEL))
    assert isinstance(bundled_network, ldfer.MultiTaskLDFER)
    return FaceAttributeModel(bundled_network, pose_head, occlusion, network).eval()


def export_attribute_model(weights_directory: Path, output_directory: Path) -> None:
    for filename in (registry.DESCRIBE_GRAPH, registry.FLOAT_DESCRIBE_GRAPH):
        model = load_attribute_model(weights_directory, filename == registry.DESCRIBE_GRAPH)
        export_face_graph(model, ["frames", "hints"], DESCRIBE_OUTPUTS, output_directory / filename)


if __name__ == "__main__":
    export_attribute_model(Path(sys.argv[1]), Path(sys.argv[2]))
