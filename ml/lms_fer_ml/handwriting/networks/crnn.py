"""The text line network: a CNN, then a bidirectional LSTM with one time step per 4 columns."""

from torch import Tensor, nn

from lms_fer_ml.handwriting.networks.encoders import build_conv_block
from lms_fer_ml.handwriting.preprocessing.normalization import LINE_HEIGHT

OUTPUT_STRIDE = 4


class CRNN(nn.Module):
    class_parameter_prefixes = ("output.", "shortcut.")

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            build_conv_block(1, 16, 5, stride=2),
            build_conv_block(16, 32),
            nn.MaxPool2d(2),
            build_conv_block(32, 64),
            nn.MaxPool2d((2, 1)),
            build_conv_block(64, 64),
            build_conv_block(64, 96),
            nn.MaxPool2d((2, 1)),
        )
        self.columns = nn.Sequential(nn.Dropout(0.1), nn.Linear(96 * LINE_HEIGHT // 16, 128))
        self.context = nn.LSTM(128, 128, batch_first=True, bidirectional=True)
        self.output = nn.Sequential(nn.Dropout(0.2), nn.Linear(256, num_classes))
        self.shortcut = nn.Linear(128, num_classes)

    def forward(self, images: Tensor) -> Tensor:
        """Return log probabilities, batch × time steps × classes."""
        column_features = self.columns(self.convolutions(images).permute(0, 3, 1, 2).flatten(2))
        return (
            self.output(self.context(column_features)[0]) + self.shortcut(column_features)
        ).log_softmax(-1)
