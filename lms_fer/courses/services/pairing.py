"""Device pairing: a desktop client gets a token after a logged-in user confirms its code."""

import re
import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from lms_fer.courses.models import Pairing, Person
from lms_fer.courses.services import tokens
from lms_fer.exceptions import RequestError

PAIRING_TTL = timedelta(minutes=10)
# Excludes vowels, which could form words, and digits, which are visually ambiguous with letters.
CODE_ALPHABET = "BCDFGHJKLMNPQRSTVWXZ"
CODE_LENGTH = 8
# The pairing endpoint is unauthenticated, so the Pairing row count must be bounded.
MAX_OPEN_PAIRINGS = 5000
RETRY_AFTER_SECONDS = 60


def start_pairing(device_name: str) -> tuple[str, str]:
    """Create a pairing for `device_name`; return its display code and the `claim_token` secret."""
    Pairing.objects.filter(expires_at__lte=timezone.now()).delete()
    if Pairing.objects.count() >= MAX_OPEN_PAIRINGS:
        raise RequestError(
            429,
            "too_many_pairings",
            f"The number of open pairings has reached the maximum of {MAX_OPEN_PAIRINGS}.",
            RETRY_AFTER_SECONDS,
        )
    code = "".join(secrets.choice(CODE_ALPHABET) for _ in range(CODE_LENGTH))
    secret = secrets.token_urlsafe(32)
    Pairing.objects.create(
        code=code,
        digest=tokens.hash_secret(secret),
        name=device_name,
        expires_at=timezone.now() + PAIRING_TTL,
    )
    return f"{code[:4]}-{code[4:]}", secret


def get_unexpired_pairings() -> QuerySet[Pairing]:
    return Pairing.objects.filter(expires_at__gt=timezone.now())


def get_unconfirmed_pairings(entered_code: str) -> QuerySet[Pairing]:
    """Return unconfirmed pairings that match `entered_code`, ignoring case and punctuation."""
    return get_unexpired_pairings().filter(
        code=re.sub("[^A-Z0-9]", "", entered_code.upper()), person=None
    )


def confirm_pairing(entered_code: str, person: Person) -> bool:
    """Assign the pairing that matches `entered_code` to `person`. Return False if none matches."""
    return bool(get_unconfirmed_pairings(entered_code).update(person=person))


@transaction.atomic
def claim_token(secret: str) -> str | None:
    """Exchange the pairing matching `secret` for a limited token; return None if unconfirmed."""
    pairing = (
        get_unexpired_pairings()
        .select_for_update()
        .filter(digest=tokens.hash_secret(secret))
        .first()
    )
    if pairing is None:
        raise RequestError(410, "pairing_ended", "The pairing has expired or was already claimed.")
    if pairing.person is None:
        return None
    pairing.delete()
    return tokens.issue_token(pairing.person, pairing.name, is_limited=True)
