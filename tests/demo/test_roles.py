import pytest
from django.contrib import auth
from django.contrib.auth.models import AnonymousUser
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpResponse

from lms_fer.courses.models import Person
from lms_fer.demo.middleware import UNLOCKED_SESSION_KEY, demo_role_middleware
from lms_fer.lms import authentication


def sign_in_lms_learner(request):
    authentication.sign_in(request, Person.objects.create(username="lms-learner"))


@pytest.mark.parametrize(
    ("was_unlocked", "action", "is_unlocked"),
    [
        (True, sign_in_lms_learner, True),
        (False, sign_in_lms_learner, False),
        (True, auth.logout, False),
    ],
)
def test_roles_stay_unlocked_after_lms_sign_in_but_not_sign_out(
    db, rf, was_unlocked, action, is_unlocked
):
    def view(request):
        action(request)
        return HttpResponse()

    request = rf.post("/")
    request.user, request.session = AnonymousUser(), SessionStore()
    request.session[UNLOCKED_SESSION_KEY] = was_unlocked
    request.session.save()
    demo_role_middleware(view)(request)
    assert request.session.get(UNLOCKED_SESSION_KEY, False) == is_unlocked
