"""Signed, expiring, single-use tokens."""

import secrets
from datetime import timedelta
from typing import Any, NamedTuple

from django.core import signing
from django.utils import timezone

from lms_fer.exceptions import RequestError
from lms_fer.lms.models import SpentNonce

MAX_TOKEN_AGE = timedelta(days=1)


class OneTimeSigner(NamedTuple):
    """Signs one type of token. `name` is the signing salt, and appears in error messages."""

    name: str
    max_age: timedelta

    def create_token(self, **payload: Any) -> str:
        """Return a token that contains `payload` and a new nonce."""
        return signing.dumps(
            {"nonce": secrets.token_hex(16), **payload}, salt=self.name, compress=True
        )

    def verify_token(self, token: str) -> dict[str, Any]:
        """Verify and decode `token` (signature, age, replay) without consuming its nonce."""
        try:
            payload = signing.loads(token, salt=self.name, max_age=self.max_age)
        except signing.SignatureExpired:
            raise RequestError(400, "expired", f"This {self.name} has expired.") from None
        except signing.BadSignature:
            detail = f"This {self.name} has a missing or invalid signature."
            raise RequestError(400, "not_ours", detail) from None
        if SpentNonce.objects.filter(pk=payload["nonce"]).exists():
            raise self.build_replay_error()
        return payload

    def consume_token(self, payload: dict[str, Any]) -> None:
        """Insert `payload["nonce"]` into SpentNonce. Raise RequestError on a duplicate nonce."""
        _, is_created = SpentNonce.objects.get_or_create(pk=payload["nonce"])
        if not is_created:
            raise self.build_replay_error()

    def build_replay_error(self) -> RequestError:
        return RequestError(
            400, "replayed", f"This {self.name} has already been used, and cannot be replayed."
        )


def delete_expired_nonces() -> None:
    SpentNonce.objects.filter(spent_at__lt=timezone.now() - MAX_TOKEN_AGE).delete()
