"""Creation of ONNX Runtime inference sessions on the CPU or CUDA."""

import os
from pathlib import Path

# ONNX Runtime sends telemetry unless ORT_DISABLE_TELEMETRY is set before `import onnxruntime`.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from lms_fer_ml.errors import InputError

DEVICES = ("auto", "cpu", "cuda")
CUDA_PROVIDER = "CUDAExecutionProvider"
CPU_PROVIDER = "CPUExecutionProvider"


def should_use_cuda(device: str) -> bool:
    return device != "cpu" and CUDA_PROVIDER in onnxruntime.get_available_providers()


def create_inference_session(
    path: Path, device: str = "cpu", thread_count: int = 1
) -> onnxruntime.InferenceSession:
    if device not in DEVICES:
        raise InputError(f"The device is {device!r}, but must be one of {', '.join(DEVICES)}.")
    if should_use_cuda(device):
        onnxruntime.preload_dlls()  # loads the CUDA libraries from their Python packages
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    session = onnxruntime.InferenceSession(
        path,
        options,
        providers=[CUDA_PROVIDER, CPU_PROVIDER] if should_use_cuda(device) else [CPU_PROVIDER],
    )
    # A provider that fails to initialize only logs a warning, so check the active providers.
    if device == "cuda" and CUDA_PROVIDER not in session.get_providers():
        raise InputError(
            "The device is 'cuda', but ONNX Runtime cannot use CUDA here. "
            "Install onnxruntime-gpu on a machine with an NVIDIA GPU, or choose 'cpu'."
        )
    return session
