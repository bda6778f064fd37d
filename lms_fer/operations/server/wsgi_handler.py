"""Rejects an incomplete or oversized body under a WSGI server, such as `runserver`."""

import io
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from lms_fer.api import build_error_response
from lms_fer.operations.server import request_body


def require_complete_body(application: WSGIApplication) -> WSGIApplication:
    def wrapper(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        content_length = environ.get("CONTENT_LENGTH", "")
        declared_length = int(content_length) if content_length.isdecimal() else 0
        if declared_length > request_body.MAX_BODY_BYTES:
            environ["BODY_ERROR"] = request_body.BodyTooLargeError(request_body.MAX_BODY_BYTES)
            environ["wsgi.input"] = request_body.RejectedBody(environ["BODY_ERROR"])
        else:
            body = environ["wsgi.input"].read(declared_length)
            if len(body) < declared_length:
                response = build_error_response(request_body.BodyCutOffError(len(body)))
                start_response(
                    f"{response.status_code} {response.reason_phrase}", [*response.items()]
                )
                return response
            environ["wsgi.input"] = io.BytesIO(body)
        return application(environ, start_response)

    return wrapper
