"""Records of submitted forms, with which a duplicate request gets the first one's response."""

import base64
import json
import time
from datetime import timedelta

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.http import HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from lms_fer.courses.models import FormSubmission

REPLAY_WINDOW_SECONDS = 60
MAX_WAIT_SECONDS = 10
POLL_INTERVAL_SECONDS = 0.05


class Submission:
    """One form submission, identified by a `fingerprint` of the request that is never stored.

    A response can hold a secret or a cookie, so it is encrypted with a key from `fingerprint`.
    """

    def __init__(self, fingerprint: str) -> None:
        self.digest = salted_hmac("lms_fer.form.id", fingerprint, algorithm="sha256").hexdigest()
        key = salted_hmac("lms_fer.form.key", fingerprint, algorithm="sha256").digest()
        self.cipher = Fernet(base64.urlsafe_b64encode(key))
        self.rows = FormSubmission.objects.filter(digest=self.digest)

    def claim(self) -> bool:
        """Return True if this request may run, after waiting for a concurrent duplicate to end."""
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        while True:
            row, is_created = FormSubmission.objects.get_or_create(digest=self.digest)
            if is_created or row.encrypted_response is not None or time.monotonic() > deadline:
                return is_created
            time.sleep(POLL_INTERVAL_SECONDS)

    def release(self) -> None:
        self.rows.delete()

    def save_response(self, response: HttpResponse) -> None:
        payload = {
            "status": response.status_code,
            "headers": dict(response.headers),
            "cookies": [cookie.OutputString() for cookie in response.cookies.values()],
            "content": base64.b64encode(response.content).decode(),
        }
        self.rows.update(
            encrypted_response=self.cipher.encrypt(json.dumps(payload).encode()).decode()
        )

    def load_response(self) -> HttpResponse | None:
        """Return the saved response, or None if there is none from REPLAY_WINDOW_SECONDS."""
        encrypted_response = self.rows.values_list("encrypted_response", flat=True).first() or ""
        try:
            payload = json.loads(self.cipher.decrypt(encrypted_response, ttl=REPLAY_WINDOW_SECONDS))
        except InvalidToken:
            return None
        response = HttpResponse(
            base64.b64decode(payload["content"]),
            status=payload["status"],
            headers=payload["headers"],
        )
        for cookie in payload["cookies"]:
            response.cookies.load(cookie)
        return response


def delete_expired_submissions() -> None:
    """Clear the responses that can no longer be replayed, and delete rows older than a session."""
    now = timezone.now()
    FormSubmission.objects.filter(
        created_at__lt=now - timedelta(seconds=settings.SESSION_COOKIE_AGE)
    ).delete()
    FormSubmission.objects.filter(
        created_at__lt=now - timedelta(seconds=2 * REPLAY_WINDOW_SECONDS), encrypted_response__gt=""
    ).update(encrypted_response="")
