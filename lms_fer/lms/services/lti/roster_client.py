"""The client for LTI Names and Role Provisioning Services. It returns a whole roster or raises."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

import requests
from pylti1p3.service_connector import ServiceConnector

from lms_fer.http_client import AllowlistSession, InvalidResponseError
from lms_fer.lms.models import Registration
from lms_fer.lms.services.lti import keys

ROSTER_SCOPE = "https://purl.imsglobal.org/spec/lti-nrps/scope/contextmembership.readonly"
ROSTER_MEDIA_TYPE = "application/vnd.ims.lti-nrps.v2.membershipcontainer+json"
MAX_PAGE_COUNT = 1000
# RFC 8288. The parsers in pylti1p3 and requests both miss valid forms, such as rel="next last".
LINK_PARAMETER_PATTERN = re.compile(
    r'\s*+;\s*+([\w*.-]*+)\s*+(?:=\s*+("(?:[^"\\]|\\.)*+"|[^\s;,"<>]*+))?+'
)
LINK_PATTERN = re.compile(rf"[\s,]*+<([^>]*+)>((?:{LINK_PARAMETER_PATTERN.pattern})*+)\s*+(?:,|$)")


class RosterConnector(ServiceConnector):
    """Caches `access_token` per instance, because the default cache key omits the client id."""

    access_token: str | None = None

    def _get_cached_access_token(self, scope_key: str) -> str | None:
        return self.access_token

    def _cache_access_token(self, scope_key: str, access_token: str, expires_in: float) -> None:
        self.access_token = access_token


def parse_next_link(link_header: str) -> str | None:
    """Return the target with the relation `next` in `link_header`, or None if there is none.

    Raise InvalidResponseError for a malformed header, which may refer to an unread page.
    """
    remainder = link_header
    while remainder.strip(", \t"):
        link_match = LINK_PATTERN.match(remainder)
        parameters = LINK_PARAMETER_PATTERN.findall(link_match[2]) if link_match else []
        relations = [value for name, value in parameters if name.lower() == "rel"]
        if not link_match or not relations:
            raise InvalidResponseError(f"The Link header {link_header!r:.200} is malformed.")
        if "next" in relations[0].strip("\"'").lower().split():
            return link_match[1].strip()
        remainder = remainder[link_match.end() :]
    return None


def parse_members(response: requests.Response) -> list[dict[str, Any]]:
    response.raise_for_status()
    if response.status_code != 200:
        raise InvalidResponseError(f"The status is HTTP {response.status_code}; expected 200.")
    try:
        page = response.json()
    except requests.JSONDecodeError:
        page = None
    match page:
        case {"members": list(members)} if all(isinstance(member, dict) for member in members):
            return members
    raise InvalidResponseError("The response is not a Names and Roles membership list.")


def fetch_members(registration: Registration, roster_url: str) -> Iterator[dict[str, Any]]:
    """Yield the members on every page of `roster_url`."""
    http_session = AllowlistSession(registration.platform.origins)
    connector = RosterConnector(keys.build_pylti_registration(registration), http_session)
    try:
        authorization = "Bearer " + connector.get_access_token([ROSTER_SCOPE])
    except KeyError, TypeError:
        raise InvalidResponseError("The token response has no access_token.") from None
    headers = {"Authorization": authorization, "Accept": ROSTER_MEDIA_TYPE}
    visited_urls: set[str] = set()
    page_url = roster_url
    while page_url not in visited_urls and len(visited_urls) < MAX_PAGE_COUNT:
        visited_urls.add(page_url)
        response = http_session.get(page_url, headers=headers)
        yield from parse_members(response)
        next_link = parse_next_link(response.headers.get("Link", ""))
        if next_link is None:
            return
        page_url = urljoin(page_url, next_link)
    raise InvalidResponseError(
        f"The roster's pagination has a cycle or exceeds {MAX_PAGE_COUNT} pages."
    )
