"""Affine transforms, image sampling and box arithmetic.

A transform is a 2×3 affine matrix from the square [-0.5, 0.5]² to pixel coordinates, in which the
first pixel covers [0, 1]². A box is (left, top, right, bottom) in the same coordinates.
"""

import torch
from torch import Tensor
from torch.nn import functional

# Positions of the eyes, nose and mouth corners in LDFER's input: the mean face of FER+, made
# symmetric and scaled by 1.08 so that the border of a tight crop is rarely sampled.
LANDMARK_TEMPLATE = ((-0.2, -0.14), (0.2, -0.14), (0.0, 0.09), (-0.168, 0.3), (0.168, 0.3))

AffineRow = tuple[Tensor, Tensor, Tensor]


def build_affine_transform(x_row: AffineRow, y_row: AffineRow) -> Tensor:
    return torch.stack([torch.stack(x_row, dim=1), torch.stack(y_row, dim=1)], dim=1)


def compose_transforms(outer_transforms: Tensor, inner_transforms: Tensor) -> Tensor:
    """Return the transforms that apply `inner_transforms`, then `outer_transforms`."""
    product = outer_transforms[:, :, :2] @ inner_transforms
    return torch.cat([product[:, :, :2], product[:, :, 2:] + outer_transforms[:, :, 2:]], dim=2)


def transform_points(transforms: Tensor, points: Tensor) -> Tensor:
    return points @ transforms[:, :, :2].transpose(1, 2) + transforms[:, None, :, 2]


def compute_box_transform(boxes: Tensor) -> Tensor:
    """Return the transform to the smallest concentric square that contains each box."""
    left, top, right, bottom = boxes.unbind(dim=1)
    side_length = compute_longest_sides(boxes)
    zero = torch.zeros_like(side_length)
    return build_affine_transform(
        (side_length, zero, (left + right) / 2), (zero, side_length, (top + bottom) / 2)
    )


def compute_alignment_transform(landmarks: Tensor) -> Tensor:
    """Return the least-squares similarity transform from LANDMARK_TEMPLATE to N×5×2 landmarks."""
    template = torch.tensor(LANDMARK_TEMPLATE)
    centroid = template.mean(dim=0)
    x, y = ((template - centroid) / (template - centroid).square().sum()).unbind(dim=1)
    landmark_x, landmark_y = landmarks.unbind(dim=2)
    cosine = (landmark_x * x + landmark_y * y).sum(dim=1)
    sine = (landmark_y * x - landmark_x * y).sum(dim=1)
    return build_affine_transform(
        (cosine, -sine, landmark_x.mean(dim=1) - cosine * centroid[0] + sine * centroid[1]),
        (sine, cosine, landmark_y.mean(dim=1) - sine * centroid[0] - cosine * centroid[1]),
    )


def compute_axis_centers(size: int) -> Tensor:
    return (torch.arange(size) + 0.5) / size - 0.5


def compute_pixel_centers(size: int) -> Tensor:
    centers = compute_axis_centers(size)
    return torch.stack(torch.meshgrid(centers, centers, indexing="xy"), dim=-1)


def get_image_shape(images: Tensor) -> Tensor:
    """Return height and width as a tensor, so that they stay dynamic in an exported graph."""
    return torch._shape_as_tensor(images)[2:].float()


def warp_images(images: Tensor, transforms: Tensor, size: int) -> Tensor:
    """Return a size×size bilinear crop for each transform.

    `images` holds either one image per transform, or a single image that all transforms sample.
    """
    grid_transforms = transforms * (2 / get_image_shape(images).flip(0))[:, None] - torch.tensor(
        [0.0, 0.0, 1.0]
    )
    # One matrix product per axis is much faster than transforming every pixel coordinate.
    centers = compute_axis_centers(size)
    zeros = torch.zeros(size)
    ones = torch.ones(size)
    column_basis = torch.stack([centers, zeros, ones, zeros, ones, zeros]).T.reshape(size, 2, 3)
    column_terms = (
        column_basis.transpose(0, 1).flatten(0, 1) @ grid_transforms.transpose(1, 2)
    ).view(-1, 2, 2 * size)
    grid = (torch.stack([ones, centers], dim=1) @ column_terms).view(images.size(0), -1, size, 2)
    crops = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    return crops.view(-1, 1, size, size)


def warp_images_antialiased(images: Tensor, transforms: Tensor, size: int) -> Tensor:
    """Like `warp_images`, but antialiased where the transform downscales the image."""
    return downsample_by_two(warp_images(images, transforms, 2 * size))


def crop_square_boxes(images: Tensor, squares: Tensor, size: int) -> Tensor:
    """Equal to `warp_images_antialiased` for axis-aligned squares, but separable, so faster."""
    top_left = squares[:, :2, None, None]
    bottom_right = squares[:, 2:, None, None]
    coordinates = (
        top_left
        + (bottom_right - top_left) * (compute_axis_centers(2 * size).view(size, 2) + 0.5)
        - 0.5
    )
    max_coordinates = get_image_shape(images).flip(0)[:, None, None] - 1
    coordinates = torch.minimum(coordinates.relu(), max_coordinates)
    floor_coordinates = coordinates.floor()
    tap_indices = torch.cat(
        [floor_coordinates, torch.minimum(floor_coordinates + 1, max_coordinates)], dim=3
    ).long()
    fractions = coordinates - floor_coordinates
    tap_weights = torch.cat([1 - fractions, fractions], dim=3)[:, :, :, None] / 2
    crops = images[:, 0]
    for axis in (1, 0):
        row_offsets = torch.arange(crops.size(0))[:, None, None] * crops.size(1)
        rows = functional.embedding(
            tap_indices[:, axis] + row_offsets, crops.reshape(-1, crops.size(2))
        )
        crops = (tap_weights[:, axis] @ rows)[:, :, 0].transpose(1, 2)
    return crops[:, None]


def downsample_by_two(images: Tensor) -> Tensor:
    """Return the mean of each 2×2 block. In ONNX Runtime, Resize is faster than AveragePool."""
    size = (images.size(2) + 1) // 2, (images.size(3) + 1) // 2
    return functional.interpolate(images, size, mode="bilinear")


def compute_longest_sides(boxes: Tensor) -> Tensor:
    return torch.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])


def make_square_boxes(boxes: Tensor) -> Tensor:
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    half_sides = compute_longest_sides(boxes)[:, None] / 2
    return torch.cat([centers - half_sides, centers + half_sides], dim=1)


def compute_areas(boxes: Tensor) -> Tensor:
    extent = (boxes[..., 2:] - boxes[..., :2]).clamp(min=0)
    return extent[..., 0] * extent[..., 1]


def compute_intersection_area(boxes: Tensor, other_boxes: Tensor) -> Tensor:
    top_left = torch.maximum(boxes[..., :2], other_boxes[..., :2])
    return compute_areas(
        torch.cat([top_left, torch.minimum(boxes[..., 2:], other_boxes[..., 2:])], dim=-1)
    )


def compute_iou(boxes: Tensor, other_boxes: Tensor) -> Tensor:
    """Return the intersection over union of each pair of boxes."""
    intersection = compute_intersection_area(boxes, other_boxes)
    return intersection / (compute_areas(boxes) + compute_areas(other_boxes) - intersection)
