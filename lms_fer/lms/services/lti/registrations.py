"""LTI registration: manual, by Dynamic Registration, or by Canvas's JSON configuration."""

import dataclasses
from collections.abc import Sequence
from typing import Any, cast
from urllib.parse import urlsplit

import requests
from django.db import transaction
from django.templatetags.static import static
from django.urls import reverse
from pylti1p3.dynamic_registration import DynamicRegistration
from pylti1p3.exception import LtiException

from lms_fer import http_client
from lms_fer.courses.models import Person
from lms_fer.courses.services import audit
from lms_fer.exceptions import RequestError
from lms_fer.lms.models import MAX_URL_LENGTH, Platform, Registration
from lms_fer.lms.services import provisioning, signed_tokens
from lms_fer.lms.services.lti.claims import REPORT_CUSTOM_PARAMETERS
from lms_fer.lms.services.lti.roster_client import ROSTER_SCOPE
from lms_fer_ml.errors import InputError

LINK_SIGNER = signed_tokens.OneTimeSigner("registration link", signed_tokens.MAX_TOKEN_AGE)
TOOL_CONFIGURATION_KEY = "https://purl.imsglobal.org/spec/lti-tool-configuration"
TOOL_DESCRIPTION = "Facial expression timelines and engagement reports, for learners who consent."


@dataclasses.dataclass(frozen=True)
class ToolUrls:
    """The absolute URLs of the tool's LTI endpoints."""

    base: str

    @property
    def login(self) -> str:
        return self.base + reverse("lti-login")

    @property
    def launch(self) -> str:
        return self.base + reverse("lti-launch")

    @property
    def keys(self) -> str:
        return self.base + reverse("lti-keys")

    @property
    def canvas(self) -> str:
        return self.base + reverse("lti-canvas")


@transaction.atomic
def register_manually(
    actor: Person | str,
    issuer: str,
    client_id: str,
    deployment_ids: Sequence[str],
    auth_url: str,
    token_url: str,
    jwks_url: str,
    origins: Sequence[str] = (),
    authorization_server: str = "",
) -> Registration:
    """Upsert the platform `issuer` and the registration `client_id`.

    Allowlist `origins` and the origins of `issuer`, `auth_url`, `token_url` and `jwks_url`.
    """
    platform = provisioning.add_platform(issuer, [issuer, auth_url, token_url, jwks_url, *origins])
    urls = {
        "auth_url": auth_url,
        "token_url": token_url,
        "jwks_url": jwks_url,
        "authorization_server": authorization_server,
    }
    return save_registration(actor, platform, client_id, deployment_ids, urls)


def save_registration(
    actor: Person | str,
    platform: Platform,
    client_id: str,
    deployment_ids: Sequence[str],
    urls: dict[str, str],
) -> Registration:
    """Upsert the registration `client_id`: overwrite `urls` and merge `deployment_ids`."""
    registration, _ = platform.registrations.update_or_create(
        client_id=client_id, defaults={**urls, "keys": []}
    )
    registration.deployment_ids = sorted({*registration.deployment_ids, *deployment_ids})
    registration.save()
    audit.record_change(actor, audit.Change.LMS_REGISTERED, subject=str(registration))
    return registration


@dataclasses.dataclass
class ToolRegistration(DynamicRegistration):
    actor: Person | str
    tool_urls: ToolUrls
    origins: list[str]
    configuration_url: str
    registration_token: Any

    def get_request_session(self) -> requests.Session:
        return http_client.AllowlistSession(self.origins)

    def get_openid_configuration_endpoint(self) -> str:
        return self.configuration_url

    def get_registration_token(self) -> str:
        return self.registration_token

    def get_openid_configuration(self) -> dict[str, Any]:
        """Fetch the OpenID configuration, and validate its endpoint origins and issuer."""
        configuration = super().get_openid_configuration()
        for name in ("authorization_endpoint", "token_endpoint", "jwks_uri"):
            http_client.require_allowed_origin(str(configuration[name]), self.origins)
        # Prevents account takeover: an existing `issuer` must share an origin with `self.origins`.
        issuer = provisioning.parse_external_id("issuer", configuration["issuer"])
        existing_platform = Platform.objects.filter(issuer=issuer).first()
        if existing_platform and not set(existing_platform.origins) & set(self.origins):
            raise RequestError(
                403,
                "issuer_taken",
                f"The issuer {issuer} is already registered with different origins.",
            )
        return configuration

    def lti_registration_data(self) -> dict[str, Any]:
        target_link = {"target_link_uri": self.tool_urls.launch}
        placements = ["ContentArea", "https://canvas.instructure.com/lti/link_selection"]
        return {
            "application_type": "web",
            "client_name": "lms-fer",
            "logo_uri": self.tool_urls.base + static("icon.svg"),
            "response_types": self.response_types,
            "grant_types": self.grant_types,
            "token_endpoint_auth_method": "private_key_jwt",
            "initiate_login_uri": self.tool_urls.login,
            "redirect_uris": [self.tool_urls.launch],
            "jwks_uri": self.tool_urls.keys,
            "scope": ROSTER_SCOPE,
            TOOL_CONFIGURATION_KEY: {
                **target_link,
                "domain": urlsplit(self.tool_urls.base).netloc,
                "description": TOOL_DESCRIPTION,
                "claims": ["iss", "sub", "name"],
                "messages": [
                    {
                        "type": "LtiDeepLinkingRequest",
                        "label": "lms-fer",
                        "placements": placements,
                        **target_link,
                    }
                ],
                "https://canvas.instructure.com/lti/privacy_level": "name_only",
            },
        }

    @transaction.atomic
    def complete_registration(
        self, openid_configuration: dict[str, Any], openid_registration: dict[str, Any]
    ) -> Registration:
        deployment_id = openid_registration[TOOL_CONFIGURATION_KEY].get(
            "deployment_id"
        ) or openid_registration.get("deployment_id")
        authorization_server = openid_configuration.get("authorization_server") or ""
        urls = {
            "authorization_server": str(authorization_server)[:MAX_URL_LENGTH],
            "auth_url": openid_configuration["authorization_endpoint"],
            "token_url": openid_configuration["token_endpoint"],
            "jwks_url": openid_configuration["jwks_uri"],
        }
        return save_registration(
            self.actor,
            provisioning.add_platform(openid_configuration["issuer"], self.origins),
            provisioning.parse_external_id("client", openid_registration["client_id"]),
            [str(deployment_id)] if deployment_id else [],
            urls,
        )


def register_dynamically(
    link_payload: dict[str, Any],
    tool_urls: ToolUrls,
    configuration_url: str,
    registration_token: str | None,
) -> Registration:
    """Run Dynamic Registration, and consume the nonce in `link_payload` on success."""
    admin_id = link_payload.get("admin")
    admin = Person.objects.filter(pk=admin_id).first() if admin_id else None
    try:
        registration = ToolRegistration(
            admin or "A registration link",
            tool_urls,
            link_payload["origins"],
            configuration_url,
            registration_token,
        ).register()
    except (requests.RequestException, LtiException) as error:
        raise RequestError(
            424,
            "registration_failed",
            f"Dynamic Registration failed. {http_client.format_request_error(error)}",
        ) from error
    except InputError as error:
        raise InputError(
            f"{error} Create a registration link that includes this origin, under Admin, LMS."
        ) from error
    except (AssertionError, AttributeError, KeyError, TypeError) as error:
        raise RequestError(
            424, "registration_failed", f"The LMS's response is not an LTI configuration: {error}"
        ) from error
    LINK_SIGNER.consume_token(link_payload)
    return cast(Registration, registration)


def build_canvas_configuration(tool_urls: ToolUrls) -> dict[str, Any]:
    placements = [
        {"placement": "link_selection", "message_type": "LtiDeepLinkingRequest"},
        {
            "placement": "course_navigation",
            "message_type": "LtiResourceLinkRequest",
            "text": "Engagement",
            "custom_fields": REPORT_CUSTOM_PARAMETERS,
        },
    ]
    return {
        "title": "lms-fer",
        "description": TOOL_DESCRIPTION,
        "oidc_initiation_url": tool_urls.login,
        "target_link_uri": tool_urls.launch,
        "public_jwk_url": tool_urls.keys,
        "scopes": [ROSTER_SCOPE],
        "extensions": [
            {
                "platform": "canvas.instructure.com",
                "domain": urlsplit(tool_urls.base).netloc,
                "privacy_level": "name_only",
                "settings": {"text": "lms-fer", "placements": placements},
            }
        ],
    }
