import math
import re
from datetime import datetime
from typing import Any

from django.utils.dateparse import parse_datetime
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lms_fer.capture.models import EndReason, SelfReportRating, Snapshot
from lms_fer.capture.services.framing import FramingAdvice
from lms_fer.courses.models import AnalysisLocation
from lms_fer_ml.face.outputs import EXPRESSIONS, MEASURES, OCCLUSIONS
from lms_fer_ml.image_structure import MAX_SIDE
from lms_fer_ml.images import MAX_FRAME_SIDE

MAX_SAFE_INTEGER = 2**53 - 1
# `box` and `landmarks` coordinates can exceed the frame bounds if the face is partly cropped.
COORDINATE_RANGE = (-2 * MAX_FRAME_SIDE, 3 * MAX_FRAME_SIDE)
PROBABILITY_SUM_TOLERANCE = 0.01
MAX_FACE_COUNT = 100
MAX_SECONDS = 1e7


class AwareDateTimeField(serializers.DateTimeField):
    """An ISO 8601 timestamp that must include a UTC offset."""

    def to_internal_value(self, value: Any) -> datetime:
        try:
            # An unescaped "+" in a query string is decoded as a space.
            timestamp = parse_datetime(re.sub(r"(?<=\d)(T[\d:.]+) (?=\d)", r"\1+", value))
        except ValueError:
            timestamp = None
        if timestamp is None:
            raise serializers.ValidationError(
                "Must be an ISO 8601 timestamp, such as 2027-01-04T09:30:00Z."
            )
        if timestamp.tzinfo is None:
            raise serializers.ValidationError(
                "The timestamp has no time zone. Add Z or an offset such as +07:00."
            )
        return timestamp


class SecondsField(serializers.FloatField):
    """A non-negative number of seconds."""

    def __init__(self, max_value: float = MAX_SECONDS, **options: Any) -> None:
        super().__init__(min_value=0, max_value=max_value, **options)

    def to_internal_value(self, value: Any) -> float:
        seconds = super().to_internal_value(value)
        if math.isnan(seconds):
            raise serializers.ValidationError("Must be a number; got NaN.")
        return seconds


class UploadSerializer(serializers.Serializer):
    seq = serializers.IntegerField(min_value=0, max_value=MAX_SAFE_INTEGER)
    captured_at = AwareDateTimeField()
    sent_at = AwareDateTimeField(
        required=False, help_text="The client's time at upload, used to correct clock skew."
    )
    position = SecondsField(required=False, help_text="The lesson position in seconds.")


class IntervalSerializer(serializers.Serializer):
    interval_seconds = serializers.IntegerField()


class StartSerializer(serializers.Serializer):
    activity = serializers.IntegerField(min_value=0, max_value=MAX_SAFE_INTEGER)
    off_page = serializers.BooleanField(
        default=False, help_text="True if the client cannot detect which page the learner reads."
    )


class EndSerializer(serializers.Serializer):
    reason = serializers.ChoiceField(
        [EndReason.PAUSED.value, EndReason.FAULT.value],
        required=False,
        help_text="Omitted if the learner left the lesson.",
    )
    age_seconds = SecondsField(required=False, help_text="How long ago capture stopped.")


class SelfReportSerializer(serializers.Serializer):
    feeling = serializers.ChoiceField(SelfReportRating.values)
    age_seconds = SecondsField(required=False, help_text="How long ago the learner answered.")


class StartedSerializer(IntervalSerializer):
    id = serializers.UUIDField()


class ConsentSerializer(serializers.Serializer):
    version = serializers.IntegerField(
        required=False, help_text="The version of the notice that the learner read."
    )
    given_at = serializers.DateTimeField(read_only=True)


class NoticeSerializer(serializers.Serializer):
    version = serializers.IntegerField()
    html = serializers.CharField()
    given_at = serializers.DateTimeField(
        allow_null=True, help_text="Null if there is no active consent."
    )


class ObservationSerializer(serializers.ModelSerializer):
    expression = serializers.ChoiceField(EXPRESSIONS, allow_null=True)
    probabilities = serializers.DictField(child=serializers.FloatField(), allow_null=True)
    box = serializers.ListField(child=serializers.IntegerField(), allow_null=True)

    class Meta:
        model = Snapshot
        fields = [
            *("seq", "captured_at", "position", "status", "expression", "probabilities"),
            *("box", "yaw", "pitch", "engagement", "model", "on_device", "misread"),
            *("attention", "eye_opening", "mouth_opening"),
        ]


@extend_schema_field(OpenApiTypes.ANY)
class TensorField(serializers.Field):
    """A scalar or nested list of numbers with a fixed `shape` and an inclusive value range."""

    def __init__(self, shape: tuple[int, ...], min_value: float, max_value: float) -> None:
        self.shape = shape
        self.min_value = min_value
        self.max_value = max_value
        shape_description = "×".join(map(str, shape)) + " numbers" if shape else "a number"
        self.requirement = f"Must be {shape_description} from {min_value} to {max_value}."
        super().__init__(help_text=self.requirement)

    def is_valid_tensor(self, value: Any, shape: tuple[int, ...]) -> bool:
        if not shape:
            return type(value) in (int, float) and self.min_value <= value <= self.max_value
        has_expected_length = isinstance(value, list) and len(value) == shape[0]
        return has_expected_length and all(self.is_valid_tensor(item, shape[1:]) for item in value)

    def to_internal_value(self, value: Any) -> Any:
        if not self.is_valid_tensor(value, self.shape):
            raise serializers.ValidationError(self.requirement)
        return value


class FaceSerializer(serializers.Serializer):
    box = TensorField((4,), *COORDINATE_RANGE)
    score = TensorField((), 0, 1)
    landmarks = TensorField((5, 2), *COORDINATE_RANGE)
    pose = TensorField((2,), -180, 180)
    probabilities = TensorField((len(EXPRESSIONS),), 0, 1)
    measures = TensorField((len(MEASURES),), -1000, 1000)
    occlusions = TensorField((len(OCCLUSIONS),), 0, 1)

    def validate_box(self, box: list[float]) -> list[float]:
        left, top, right, bottom = box
        if right <= left or bottom <= top:
            raise serializers.ValidationError(
                f"Must be [left, top, right, bottom] with a positive width and height; got {box}."
            )
        return box

    def validate_probabilities(self, probabilities: list[float]) -> list[float]:
        if abs(sum(probabilities) - 1) > PROBABILITY_SUM_TOLERANCE:
            raise serializers.ValidationError(
                f"The sum is {sum(probabilities):g}; "
                f"it must be within {PROBABILITY_SUM_TOLERANCE} of 1."
            )
        return probabilities


class ImageSizeSerializer(serializers.Serializer):
    width = serializers.IntegerField(min_value=1, max_value=MAX_SIDE)
    height = serializers.IntegerField(min_value=1, max_value=MAX_SIDE)


class OutputsSerializer(serializers.Serializer):
    width = serializers.IntegerField(min_value=1, max_value=MAX_FRAME_SIDE)
    height = serializers.IntegerField(min_value=1, max_value=MAX_FRAME_SIDE)
    model = serializers.CharField(max_length=40, help_text="The model's `version`.")
    faces = serializers.IntegerField(source="face_count", min_value=0, max_value=MAX_FACE_COUNT)
    blank = serializers.BooleanField(source="is_blank")
    face = FaceSerializer(required=False, allow_null=True)


class FramingSerializer(serializers.Serializer):
    advice = serializers.ChoiceField([advice.value for advice in FramingAdvice], allow_null=True)


class DeviceModelSerializer(serializers.Serializer):
    version = serializers.CharField()
    locate = serializers.CharField(help_text="A path under /api/v1/.")
    describe = serializers.CharField(help_text="A path under /api/v1/.")
    runtime = serializers.CharField(
        allow_null=True, help_text="The URL of the onnxruntime-web directory."
    )


class PreviewModelSerializer(DeviceModelSerializer):
    confidence_threshold = serializers.FloatField()
    mouth_covered_probability = serializers.FloatField()
    min_face_height_ratio = serializers.FloatField()


class PlanSerializer(serializers.Serializer):
    person = serializers.IntegerField()
    name = serializers.CharField()
    analysis = serializers.ChoiceField(AnalysisLocation.values)
    model = DeviceModelSerializer(allow_null=True)
    preview_model = PreviewModelSerializer(help_text="For the overlay on the learner's preview.")
