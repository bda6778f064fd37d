"""Session lookups. Each raises Http404 if the user is not authorized to access the session."""

from uuid import UUID

from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from lms_fer.capture.models import Session
from lms_fer.capture.services import sessions
from lms_fer.courses.permissions import get_current_user
from lms_fer.courses.services import audit


def get_own_session_or_404(request: HttpRequest, session_id: UUID) -> Session:
    return get_object_or_404(get_current_user(request).sessions, pk=session_id)


def get_visible_session_or_404(request: HttpRequest, session_id: UUID) -> Session:
    """Return session `session_id` if the user may view it, and audit access by non-owners."""
    person = get_current_user(request)
    visible_sessions = sessions.get_visible_sessions(person)
    session = get_object_or_404(
        visible_sessions.select_related("learner", "activity__course"), pk=session_id
    )
    audit.record_learner_view(person, session.learner, session.activity.course)
    return session
