"""The face pipeline modules that are exported to ONNX. Frames are N×H×W uint8 grayscale."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import nms

from lms_fer_ml.face.networks import geometry
from lms_fer_ml.face.networks.ldfer import INPUT_SIZE, LDFER, MultiTaskLDFER
from lms_fer_ml.face.networks.mtcnn import Refiner
from lms_fer_ml.face.networks.proposer import ProposalNetwork, propose_boxes
from lms_fer_ml.face.outputs import MEASURE_STATISTICS

MIN_HALF_FRAME_FACE_SIZE = 40  # in frame pixels; smaller faces need the full resolution
MAX_CANDIDATES = 6
MAX_CANDIDATE_IOU = 0.3
CONFIDENT_PROPOSAL_LOG_ODDS = 2.0
LANDMARK_SCORE_THRESHOLD = 0.5
CONFIDENT_FACE_SCORE = 0.95
# Thresholds on the sum of the proposal network's and O-Net's log-odds.
MIN_FACE_LOG_ODDS = 0.2
CONFIDENT_LOG_ODDS = 2.0
# False positives are mostly small: log-odds are penalized per octave below REFERENCE_FACE_SIZE.
REFERENCE_FACE_SIZE = 125
SMALL_FACE_PENALTY = 2.75
# A face smaller than this fraction of the primary face's size is treated as background.
MIN_SECOND_FACE_RATIO = 0.6
BLANK_STD_THRESHOLD = 2.0
MIN_TRACKING_IOU = 0.7
TRAINING_RESOLUTION = 48  # the size of the faces on which an expression-only model is trained


class FaceDetector(nn.Module):
    """Maps one frame to the primary face box, the foreground face count and a blank-frame flag."""

    def __init__(self, proposer: ProposalNetwork) -> None:
        super().__init__()
        self.proposer = proposer
        self.refine = Refiner()

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        frame = frames[:, None].float()
        half_frame = geometry.downsample_by_two(frame)
        boxes, log_odds = propose_boxes(self.proposer, half_frame)
        boxes = boxes * 2
        # Small-face detection costs four times as much, and a large face makes it irrelevant.
        is_large = (
            geometry.compute_longest_sides(boxes) * MIN_SECOND_FACE_RATIO > MIN_HALF_FRAME_FACE_SIZE
        )
        needs_small_faces = (log_odds * is_large).max() <= CONFIDENT_PROPOSAL_LOG_ODDS
        boxes, log_odds = self.add_small_face_candidates(needs_small_faces, frame, boxes, log_odds)
        # ONNX's NonMaxSuppression needs positive scores.
        candidate_indices = nms(boxes, log_odds + 100, MAX_CANDIDATE_IOU)[:MAX_CANDIDATES]
        faces = self.refine(frame, boxes[candidate_indices])
        octaves_below_reference = (
            REFERENCE_FACE_SIZE
            / geometry.compute_longest_sides(faces.boxes).clamp(10, REFERENCE_FACE_SIZE)
        ).log() / math.log(2)
        log_odds = (
            log_odds[candidate_indices]
            + compute_log_odds(faces.scores)
            - SMALL_FACE_PENALTY * octaves_below_reference
        )
        box, face_count = select_primary_face(faces.boxes, log_odds)
        thumbnail = functional.avg_pool2d(half_frame, 4, ceil_mode=True)
        is_blank = (thumbnail - thumbnail.mean()).square().mean() < BLANK_STD_THRESHOLD**2
        return box, face_count, is_blank

    def add_small_face_candidates(
        self, condition: Tensor, frame: Tensor, boxes: Tensor, log_odds: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Append small-face candidates if `condition` is true. Exported as an ONNX If node."""
        if not condition:
            return boxes, log_odds
        small_boxes, small_log_odds = propose_boxes(self.proposer, frame)
        return torch.cat([boxes, small_boxes]), torch.cat([log_odds, small_log_odds])


def compute_log_odds(scores: Tensor) -> Tensor:
    return ((scores + 1e-4) / (1 - scores + 1e-4)).log()


def select_primary_face(boxes: Tensor, log_odds: Tensor) -> tuple[Tensor, Tensor]:
    """Return the box of the largest confident face, and the number of faces of similar size.

    Without a confident face, return the best box. Only boxes above MIN_FACE_LOG_ODDS are counted.
    """
    areas = geometry.compute_areas(boxes)
    intersections = geometry.compute_intersection_area(boxes[:, None], boxes)
    # A box is a duplicate if it and a higher-scoring box share over half of the smaller area.
    is_same_face = intersections > 0.5 * torch.minimum(areas[:, None], areas)
    log_odds = log_odds - 100 * (is_same_face & (log_odds > log_odds[:, None])).sum(dim=1)
    is_confident = log_odds > CONFIDENT_LOG_ODDS
    side_lengths = geometry.compute_longest_sides(boxes)
    primary_index = torch.where(is_confident, CONFIDENT_LOG_ODDS + side_lengths, log_odds).argmax()
    is_foreground = side_lengths > MIN_SECOND_FACE_RATIO * side_lengths[primary_index]
    return boxes[primary_index], (is_foreground & (log_odds > MIN_FACE_LOG_ODDS)).sum()


class PresenceModel(nn.Module):
    """The `confirm` graph, for presence mode: outputs each frame's box, score and lost flag."""

    def __init__(self) -> None:
        super().__init__()
        self.refine = Refiner()

    def forward(self, frames: Tensor, boxes: Tensor) -> tuple[Tensor, ...]:
        squares = geometry.make_square_boxes(boxes)
        faces = self.refine(frames[:, None].float(), squares)
        return faces.boxes, faces.scores, is_track_lost(squares, faces.boxes, faces.scores)


class FaceAttributeModel(nn.Module):
    """The `describe` graph. It has PresenceModel's outputs, and the face's attributes.

    `expression_network`, if given, replaces the expression output of `network`.
    """

    def __init__(
        self,
        network: MultiTaskLDFER,
        pose: nn.Module,
        occlusion: nn.Module,
        expression_network: LDFER | None = None,
    ) -> None:
        super().__init__()
        self.refine = Refiner()
        self.network = network
        self.pose = pose
        self.occlusion = occlusion
        self.expression_network = expression_network

    def forward(self, frames: Tensor, boxes: Tensor) -> tuple[Tensor, ...]:
        frames = frames[:, None].float()
        squares = geometry.make_square_boxes(boxes)
        faces = self.refine(frames, squares)
        transforms = compute_face_transforms(squares, faces.landmarks, faces.scores)
        crops = geometry.warp_images(frames, transforms, INPUT_SIZE) / 255
        features = self.network.extract_features(crops)
        logits = (
            self.expression_network(extract_reduced_crops(frames, transforms) / 255)
            if self.expression_network
            else self.network.classifier(features)
        )
        means, standard_deviations = torch.tensor(list(MEASURE_STATISTICS.values())).T
        return (
            faces.boxes,
            faces.scores,
            is_track_lost(squares, faces.boxes, faces.scores),
            faces.landmarks,
            self.pose(faces.features),
            logits.softmax(dim=1),
            self.network.regressor(features) * standard_deviations + means,
            self.occlusion(crops).sigmoid(),
        )


def is_track_lost(squares: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
    has_moved = geometry.compute_iou(squares, geometry.make_square_boxes(boxes)) < MIN_TRACKING_IOU
    return has_moved | (scores < CONFIDENT_FACE_SCORE)


def compute_face_transforms(squares: Tensor, landmarks: Tensor, scores: Tensor) -> Tensor:
    """Return landmark alignments, or box transforms for scores up to LANDMARK_SCORE_THRESHOLD."""
    has_landmarks = (scores > LANDMARK_SCORE_THRESHOLD)[:, None, None]
    return torch.where(
        has_landmarks,
        geometry.compute_alignment_transform(landmarks),
        geometry.compute_box_transform(squares),
    )


def extract_reduced_crops(frames: Tensor, transforms: Tensor) -> Tensor:
    """Return LDFER's input, with faces over INPUT_SIZE first downsampled to TRAINING_RESOLUTION."""
    is_large = (transforms[:, :, 0].square().sum(dim=1) > INPUT_SIZE**2)[:, None, None]
    # One warp handles both cases: a small face occupies only the top-left INPUT_SIZE square.
    scale = 2 * TRAINING_RESOLUTION / INPUT_SIZE
    corner_transform = torch.tensor([[[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2]]])
    transforms = torch.where(
        is_large, transforms, geometry.compose_transforms(transforms, corner_transform)
    )
    crops = geometry.warp_images(frames, transforms, 2 * TRAINING_RESOLUTION)
    resampled_crops = functional.interpolate(
        geometry.downsample_by_two(crops), INPUT_SIZE, mode="bilinear"
    )
    return torch.where(is_large[:, None], resampled_crops, crops[:, :, :INPUT_SIZE, :INPUT_SIZE])
