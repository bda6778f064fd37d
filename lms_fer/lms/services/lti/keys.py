"""The tool's signing key, and a cache of each platform's public keys."""

from datetime import timedelta
from typing import Any

import jwt
import pylti1p3.registration
import requests
from django.db.models import F, Value
from django.db.models.functions import Greatest
from django.utils import timezone
from pylti1p3.dynamic_registration import generate_key_pair

from lms_fer import http_client
from lms_fer.exceptions import RequestError
from lms_fer.lms.models import Registration, ToolKey
from lms_fer_ml.errors import InputError

JWKS_CACHE_TTL = timedelta(hours=1)
# Token bucket for JWKS fetches, which any unauthenticated request with an unknown `kid` triggers.
FETCH_REFILL_INTERVAL = timedelta(seconds=10)
FETCH_BURST_SIZE = 3


def get_or_create_tool_key() -> ToolKey:
    if tool_key := ToolKey.objects.first():
        return tool_key
    private_key, public_key = generate_key_pair(2048)
    tool_key, _ = ToolKey.objects.get_or_create(
        pk=1, defaults={"private": private_key, "public": public_key}
    )
    return tool_key


def get_tool_key_set() -> dict[str, Any]:
    return {"keys": [pylti1p3.registration.Registration.get_jwk(get_or_create_tool_key().public)]}


def build_pylti_registration(registration: Registration) -> pylti1p3.registration.Registration:
    tool_key = get_or_create_tool_key()
    return (
        pylti1p3.registration.Registration()
        .set_issuer(registration.platform.issuer)
        .set_client_id(registration.client_id)
        .set_auth_token_url(registration.token_url)
        .set_auth_audience(registration.authorization_server)
        .set_tool_private_key(tool_key.private)
        .set_tool_public_key(tool_key.public)
    )


def get_platform_key(registration: Registration, key_id: Any) -> jwt.Key:
    """Return public key `key_id` of `registration`. Refetch the JWKS on cache miss or expiry."""

    def get_cached_keys() -> list[dict[str, Any]]:
        return [key for key in registration.keys if key.get("kid") == key_id]

    needs_fetch = not get_cached_keys() or registration.keys_expire_at < timezone.now()
    if needs_fetch and consume_fetch_quota(registration):
        try:
            fetch_platform_keys(registration)
        except (requests.RequestException, InputError) as error:
            if not get_cached_keys():
                detail = (
                    f"The LMS's key set could not be fetched from {registration.jwks_url}. "
                    f"{http_client.format_request_error(error)}"
                )
                raise RequestError(424, "keys_unavailable", detail) from error
    try:
        return jwt.Key.load(jwt.PyJWK(get_cached_keys()[0], "RS256").key, "RS256")
    except IndexError, ValueError, jwt.PyJWTError:
        detail = f"The LMS's key set has no valid key with the token's kid, {key_id!r:.100}."
        raise RequestError(400, "unknown_key", detail) from None


def consume_fetch_quota(registration: Registration) -> bool:
    """Consume one JWKS fetch from the quota of `registration`. Return False if rate limited."""
    now = timezone.now()
    updated_count = Registration.objects.filter(
        pk=registration.pk,
        refetches_spent_until__lte=now + FETCH_REFILL_INTERVAL * (FETCH_BURST_SIZE - 1),
    ).update(
        refetches_spent_until=Greatest(F("refetches_spent_until"), Value(now))
        + FETCH_REFILL_INTERVAL
    )
    return updated_count > 0


def fetch_platform_keys(registration: Registration) -> None:
    response = http_client.AllowlistSession(registration.platform.origins).get(
        registration.jwks_url
    )
    response.raise_for_status()
    match response.json():
        case {"keys": list(keys)}:
            registration.keys = [key for key in keys if isinstance(key, dict)]
        case _:
            raise http_client.InvalidResponseError("The response is not a JSON Web Key Set.")
    registration.keys_expire_at = timezone.now() + JWKS_CACHE_TTL
    registration.save(update_fields=["keys", "keys_expire_at"])
