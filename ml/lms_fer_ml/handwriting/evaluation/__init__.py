"""Evaluation of the handwriting models."""
