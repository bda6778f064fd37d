from rest_framework import serializers

from lms_fer.reports.api.serializers import StatsSerializer


class SummaryQuerySerializer(serializers.Serializer):
    course = serializers.CharField(help_text="The LMS's course id (the LTI context id).")
    deployment = serializers.CharField(
        required=False, help_text="The LTI deployment id. Required if several have this course id."
    )
    activity = serializers.CharField(required=False, help_text="The LTI resource link id.")
    learner = serializers.CharField(required=False, help_text="The LTI subject.")


class LinkedLearnerSerializer(StatsSerializer):
    learner = serializers.CharField()
    sessions = serializers.IntegerField()


class SummarySerializer(StatsSerializer):
    learners_counted = serializers.IntegerField()
    learners_enrolled = serializers.IntegerField()
    learners = LinkedLearnerSerializer(many=True)
