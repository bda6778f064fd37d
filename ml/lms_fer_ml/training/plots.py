"""Plots of training curves and confusion matrices."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lms_fer_ml.training.metrics import ClassPredictions


def plot_training_curves(history: Sequence[Mapping[str, float]], path: Path) -> None:
    """Plot the per-epoch training loss and validation metrics in `history`, and save to `path`."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    loss_axes, validation_axes = figure.subplots(1, 2)
    for name in history[0]:
        axes = loss_axes if name == "loss" else validation_axes
        axes.plot(
            range(1, len(history) + 1),
            [epoch_metrics[name] for epoch_metrics in history],
            ".-",
            label=name,
        )
    loss_axes.set(title="Training loss", xlabel="epoch")
    validation_axes.set(title="Validation", xlabel="epoch")
    validation_axes.legend()
    figure.savefig(path, dpi=110)


def plot_confusion_matrices(
    predictions_by_title: Mapping[str, ClassPredictions], path: Path
) -> None:
    """Save a grid of confusion matrices, one per entry of `predictions_by_title`, to `path`."""
    column_count = min(4, len(predictions_by_title))
    row_count = math.ceil(len(predictions_by_title) / column_count)
    figure = Figure(figsize=(4.2 * column_count, 4.2 * row_count), layout="constrained")
    for subplot_index, (title, predictions) in enumerate(predictions_by_title.items(), start=1):
        axes = figure.add_subplot(row_count, column_count, subplot_index)
        counts = predictions.compute_confusion_matrix()
        row_fractions = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        axes.imshow(row_fractions, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(counts):
            color = "white" if row_fractions[row, column] > 0.5 else "black"
            axes.text(column, row, str(count or ""), ha="center", va="center", size=8, color=color)
        axes.set_xticks(range(len(counts)), predictions.class_names, rotation=45, ha="right")
        axes.set_yticks(range(len(counts)), predictions.class_names)
        axes.set(title=title, xlabel="answer", ylabel="label")
    figure.savefig(path, dpi=90)
