import io
import json

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.test import RequestFactory

from lms_fer.operations.server import wsgi_handler


@pytest.mark.parametrize(
    ("variables", "expected_code"),
    [
        ({"CONTENT_LENGTH": "15"}, "notice_changed"),
        ({"CONTENT_LENGTH": "16"}, "body_cut_off"),
        ({"CONTENT_LENGTH": str(10**9)}, "body_too_large"),
        ({"HTTP_TRANSFER_ENCODING": "chunked"}, "length_required"),
    ],
)
def test_body_is_complete_or_rejected(transactional_db, site_fixture, variables, expected_code):
    path = f"/api/v1/courses/{site_fixture.course.pk}/consent/"
    environ = RequestFactory().generic("POST", path).environ | {
        **site_fixture.unconsented_learner.api.defaults,
        **variables,
        "CONTENT_TYPE": "application/json",
        "wsgi.input": io.BytesIO(b'{"version": 99}'),
    }
    response = wsgi_handler.require_complete_body(WSGIHandler())(environ, lambda *_: None)
    assert json.loads(b"".join(response))["code"] == expected_code
