"""Datasets and training for the early warning model."""
