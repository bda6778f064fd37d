"""The PyTorch networks for formulas (WAP), text lines (CRNN) and characters (CosineNet)."""

from torch import nn

from lms_fer_ml.handwriting.kinds import LINE, MATH
from lms_fer_ml.handwriting.networks.cosine import CosineNet
from lms_fer_ml.handwriting.networks.crnn import CRNN
from lms_fer_ml.handwriting.networks.wap import WAP


def build_network(kind: str, num_classes: int, variant: str) -> nn.Module:
    if kind == MATH:
        return WAP(num_classes, variant)
    return CRNN(num_classes) if kind == LINE else CosineNet(num_classes)
