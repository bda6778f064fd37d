"""The two steps of an LTI launch: OIDC login initiation, and validation of the ID token."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from pylti1p3.exception import LtiException
from pylti1p3.message_validators import DeepLinkMessageValidator, ResourceMessageValidator

from lms_fer.exceptions import RequestError
from lms_fer.lms.models import MAX_ID_LENGTH, Registration
from lms_fer.lms.services import jwt_validation
from lms_fer.lms.services.lti import keys
from lms_fer.lms.services.lti.claims import CLAIM_PREFIX
from lms_fer.lms.services.provisioning import parse_external_id
from lms_fer.lms.services.signed_tokens import OneTimeSigner

STATE_SIGNER = OneTimeSigner("launch", timedelta(minutes=10))


def build_auth_request(parameters: Mapping[str, Any], launch_url: str) -> tuple[str, str]:
    """Return the OIDC authentication request URL and nonce for the login initiation `parameters`.

    `launch_url` is sent as `redirect_uri`.
    """
    if not parameters.get("login_hint"):
        detail = "The login_hint parameter is missing. This URL must be opened by an LMS."
        raise RequestError(400, "no_login_hint", detail)
    registration = find_registration(parameters)
    state_token = STATE_SIGNER.create_token(registration=registration.pk)
    nonce = STATE_SIGNER.verify_token(state_token)["nonce"]
    query_parameters = {
        "scope": "openid",
        "response_type": "id_token",
        "response_mode": "form_post",
        "prompt": "none",
        "client_id": registration.client_id,
        "redirect_uri": launch_url,
        "state": state_token,
        "nonce": nonce,
        "login_hint": parameters["login_hint"],
    }
    if "lti_message_hint" in parameters:
        query_parameters["lti_message_hint"] = parameters["lti_message_hint"]
    separator = "&" if "?" in registration.auth_url else "?"
    return registration.auth_url + separator + urlencode(query_parameters), nonce


def find_registration(parameters: Mapping[str, Any]) -> Registration:
    """Return the unique registration matching `iss` and optional `client_id` in `parameters`."""
    issuer = parse_external_id("issuer", parameters.get("iss"))
    client_id = parameters.get("client_id")
    registrations = [
        registration
        for registration in Registration.objects.filter(platform__issuer=issuer)
        if client_id in (None, "", registration.client_id)
    ]
    if not registrations:
        detail = f"No registration has the issuer {issuer} and the client_id {client_id!r:.100}."
        raise RequestError(400, "unknown_platform", detail)
    if len(registrations) > 1:
        detail = f"client_id is required, because {issuer} has {len(registrations)} registrations."
        raise RequestError(400, "unknown_platform", detail)
    return registrations[0]


def validate_launch(state_token: str, id_token: str) -> tuple[Registration, dict[str, Any]]:
    """Validate `id_token`, consume `state_token`, and return the registration and the claims."""
    state = STATE_SIGNER.verify_token(state_token)
    registration = (
        Registration.objects.select_related("platform").filter(pk=state["registration"]).first()
    )
    if registration is None:
        raise RequestError(400, "unknown_platform", "This LMS is no longer registered.")
    header, _ = jwt_validation.decode_unverified_token(id_token)
    claims = jwt_validation.verify_token(
        id_token,
        keys.get_platform_key(registration, header.get("kid")),
        required_claims=["exp", "iat", "nonce"],
        audience=registration.client_id,
        issuer=registration.platform.issuer,
    )
    if claims.get("azp", registration.client_id) != registration.client_id:
        raise RequestError(400, "bad_token", "The token's authorized party (azp) is not this tool.")
    if claims["nonce"] != state["nonce"]:
        raise RequestError(400, "wrong_nonce", "The token's nonce does not match the launch state.")
    deployment_id = claims.get(CLAIM_PREFIX + "deployment_id")
    if deployment_id not in registration.deployment_ids:
        detail = (
            f"The deployment {str(deployment_id)[:MAX_ID_LENGTH]} is not registered. "
            "An admin can add it."
        )
        raise RequestError(403, "unknown_deployment", detail)
    validate_message(claims)
    STATE_SIGNER.consume_token(state)
    return registration, claims


def validate_message(claims: dict[str, Any]) -> None:
    for validator in (ResourceMessageValidator(), DeepLinkMessageValidator()):
        if validator.can_validate(claims):
            try:
                validator.validate(claims)
            except (LtiException, AttributeError) as error:
                detail = f"The launch is not valid LTI 1.3: {error}."
                raise RequestError(400, "bad_message", detail) from None
            return
    detail = "message_type must be LtiResourceLinkRequest or LtiDeepLinkingRequest."
    raise RequestError(400, "bad_message", detail)
