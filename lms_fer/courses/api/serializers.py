from rest_framework import serializers

from lms_fer.courses.models import MAX_INTERVAL_SECONDS, MIN_INTERVAL_SECONDS, Activity, Course
from lms_fer.courses.services.membership import ChangeKind


class PolicySerializer(serializers.Serializer):
    interval_seconds = serializers.IntegerField(
        min_value=MIN_INTERVAL_SECONDS,
        max_value=MAX_INTERVAL_SECONDS,
        allow_null=True,
        help_text="Null inherits the interval of the parent course or the site.",
    )
    effective_interval_seconds = serializers.IntegerField(read_only=True)


class ActivitySerializer(serializers.ModelSerializer):
    class Meta:
        model = Activity
        fields = ["id", "title", "is_archived"]


class CourseSerializer(serializers.ModelSerializer):
    activities = ActivitySerializer(many=True, read_only=True)

    class Meta:
        model = Course
        fields = ["id", "title", "is_archived", "totals_only", "activities"]


class PairingSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=100, write_only=True, help_text="The device name.")
    code = serializers.CharField(
        read_only=True, help_text="The code that the learner enters at `url`."
    )
    url = serializers.URLField(read_only=True)
    secret = serializers.CharField(read_only=True)


class ClaimSerializer(serializers.Serializer):
    secret = serializers.CharField(max_length=100, write_only=True)
    token = serializers.CharField(
        read_only=True, allow_null=True, help_text="Null until the pairing is confirmed."
    )


class RosterQuerySerializer(serializers.Serializer):
    preview = serializers.BooleanField(default=False, help_text="If true, nothing is saved.")
    encoding = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=40,
        help_text="A CSV file's encoding. Detected by default.",
    )


class RosterPersonSerializer(serializers.Serializer):
    email = serializers.EmailField()
    name = serializers.CharField()
    role = serializers.CharField()
    changes = serializers.ListField(
        source="kinds",
        child=serializers.ChoiceField(ChangeKind.choices),
        help_text="Empty if nothing changes.",
    )


class RosterSerializer(serializers.Serializer):
    people = RosterPersonSerializer(many=True)
    encoding = serializers.CharField(allow_null=True, help_text="Null for a spreadsheet.")
    skipped_rows = serializers.ListField(child=serializers.IntegerField())
