"""Question lookups that raise Http404 unless the current user has the required role."""

from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from lms_fer.courses import permissions
from lms_fer.courses.services import access
from lms_fer.handwriting.models import Question


def get_learner_question(request: HttpRequest, question_id: int) -> Question:
    questions = Question.objects.filter(
        course__in=access.get_visible_courses(permissions.get_current_user(request))
    )
    question = get_object_or_404(questions.select_related("course"), pk=question_id)
    permissions.get_own_enrollment_or_404(request, question.course_id)
    return question


def get_instructor_question(request: HttpRequest, question_id: int) -> Question:
    questions = Question.objects.filter(
        course__in=access.get_taught_courses(permissions.get_current_user(request))
    )
    return get_object_or_404(questions.select_related("course"), pk=question_id)
