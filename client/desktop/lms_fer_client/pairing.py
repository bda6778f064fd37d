"""Obtains an API token with a pairing code. The token is persisted only in the system keyring."""

import contextlib
import platform
import threading
from typing import NamedTuple

import keyring
from keyring.errors import KeyringError

from lms_fer_client.api import ApiClient
from lms_fer_client.errors import CaptureError

KEYRING_SERVICE = "lms-fer-client"
POLL_INTERVAL_SECONDS = 2
MAX_DEVICE_NAME_LENGTH = 100


class PairingRequest(NamedTuple):
    code: str
    url: str
    secret: str


def start_pairing(api_client: ApiClient) -> PairingRequest:
    device_name = platform.node()[:MAX_DEVICE_NAME_LENGTH] or KEYRING_SERVICE
    response = api_client.request_json("POST", "pairings/", json={"name": device_name})
    try:
        return PairingRequest(*(response[field] for field in PairingRequest._fields))
    except KeyError, TypeError:
        raise CaptureError("invalid_server") from None


def poll_for_token(
    api_client: ApiClient, pairing_request: PairingRequest, cancel_event: threading.Event
) -> str | None:
    """Return the token once `pairing_request` is confirmed, or None if `cancel_event` is set."""
    delay_seconds: float = POLL_INTERVAL_SECONDS
    body = {"secret": pairing_request.secret}
    while not cancel_event.wait(delay_seconds):
        try:
            if token := api_client.request_json("POST", "pairings/claim/", json=body)["token"]:
                return token
        except CaptureError as error:
            if error.code != "unreachable":
                raise
            delay_seconds = max(POLL_INTERVAL_SECONDS, error.retry_after)
    return None


def load_token(api_client: ApiClient) -> str | None:
    with contextlib.suppress(KeyringError):
        return keyring.get_password(KEYRING_SERVICE, api_client.url)
    return None


def save_token(api_client: ApiClient, token: str) -> bool:
    """Set `token` on `api_client`. Return False if it could not be stored in the keyring."""
    api_client.token = token
    try:
        keyring.set_password(KEYRING_SERVICE, api_client.url, token)
    except KeyringError:
        return False
    return True


def delete_token(api_client: ApiClient) -> None:
    """Clear the token of `api_client`, and the keyring entry if it stores the same token."""
    if load_token(api_client) == api_client.token:
        with contextlib.suppress(KeyringError):
            keyring.delete_password(KEYRING_SERVICE, api_client.url)
    api_client.token = None


def revoke_token(api_client: ApiClient) -> None:
    """Revoke `api_client.token` on the server, then delete it locally."""
    try:
        api_client.request_json("DELETE", "me/token/")
    except CaptureError as error:
        if error.code != "signed_out":
            raise
    delete_token(api_client)
