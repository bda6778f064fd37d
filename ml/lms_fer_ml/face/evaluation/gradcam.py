"""Grad-CAM (Selvaraju et al., 2017) heatmaps for the predicted expression."""

import math
from pathlib import Path

import cv2
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from lms_fer_ml.face.networks.ldfer import LDFER
from lms_fer_ml.face.outputs import EXPRESSIONS
from lms_fer_ml.face.training.task import FaceDataset

# Heatmaps use the third dense block's 4×4 output. The last block's 2×2 is too coarse to localize.
LAST_TRANSITION_INDEX = 9
COLUMN_COUNT = 8


def compute_heatmaps(model: LDFER, crops: Tensor) -> tuple[Tensor, Tensor]:
    """Return each crop's class probabilities, and a heatmap in [0, 1] for its top class."""
    crops = crops.to(model.classifier.weight.device)
    transition = model.features[LAST_TRANSITION_INDEX]
    assert isinstance(transition, nn.Sequential)
    activations = transition[:2](
        model.features[:LAST_TRANSITION_INDEX](model.preprocess_faces(crops))
    )
    features = model.features[LAST_TRANSITION_INDEX + 1 :](transition[2:](activations))
    logits = model.classifier(features.mean(dim=(2, 3)))
    (gradients,) = torch.autograd.grad(logits.max(dim=1).values.sum(), activations)
    channel_weights = gradients.mean(dim=(2, 3), keepdim=True)
    heatmaps = (channel_weights * activations).sum(dim=1).relu().detach().cpu()
    heatmap_maxima = heatmaps.amax(dim=(1, 2), keepdim=True).clamp(min=1e-9)
    return logits.softmax(dim=1).detach().cpu(), heatmaps / heatmap_maxima


def select_class_examples(faces: FaceDataset, count_per_class: int) -> Tensor:
    """Return the indices of the first `count_per_class` faces of each class."""
    labels = [label for label in faces.labels.unique() if label >= 0]
    return torch.cat([(faces.labels == label).nonzero()[:count_per_class, 0] for label in labels])


def plot_heatmaps(model: LDFER, faces: FaceDataset, indices: Tensor, path: Path) -> None:
    """Save a grid of the faces at `indices`, each overlaid with its heatmap, to `path`."""
    crops = faces.extract_crops(indices)
    probabilities, heatmaps = compute_heatmaps(model.eval(), crops)
    row_count = math.ceil(len(indices) / COLUMN_COUNT)
    figure = Figure(figsize=(1.6 * COLUMN_COUNT, 1.95 * row_count), layout="constrained")
    for index, crop in enumerate(crops[:, 0]):
        axes = figure.add_subplot(row_count, COLUMN_COUNT, index + 1)
        heatmap = cv2.resize(
            heatmaps[index].numpy(), tuple(crop.shape), interpolation=cv2.INTER_CUBIC
        )
        axes.imshow(crop.numpy(), cmap="gray")
        axes.imshow(heatmap.clip(0, 1), cmap="inferno", alpha=0.45, vmin=0, vmax=1)
        label = EXPRESSIONS[int(faces.labels[indices[index]])]
        prediction = EXPRESSIONS[int(probabilities[index].argmax())]
        axes.set_title(f"label: {label}\n{prediction} {probabilities[index].max():.0%}", size=9)
        axes.set_axis_off()
    figure.savefig(path, dpi=100)
