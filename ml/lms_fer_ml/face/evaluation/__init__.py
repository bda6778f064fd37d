"""Evaluation of the face pipeline on its exported ONNX models."""
