"""Normalization of the origins that admins allow."""

import re
from urllib.parse import urlsplit

from lms_fer_ml.errors import InputError

DEFAULT_PORTS = {"http": 80, "https": 443}
# Excludes userinfo, backslashes and wildcards: URL parsers handle them inconsistently, and origins
# are written to the Content-Security-Policy header.
NETLOC_PATTERN = re.compile(r"([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?", re.IGNORECASE)


def parse_origin(url: str) -> str:
    """Return the normalized origin of `url`. Raise InputError unless it is a valid HTTP(S) URL."""
    try:
        url_parts = urlsplit(url)
        netloc_match = NETLOC_PATTERN.fullmatch(url_parts.netloc)
        if netloc_match and url_parts.scheme in DEFAULT_PORTS and not re.search(r"\s", url):
            port_suffix = (
                ""
                if url_parts.port in (None, DEFAULT_PORTS[url_parts.scheme])
                else f":{url_parts.port}"
            )
            return f"{url_parts.scheme}://{netloc_match[1].lower()}{port_suffix}"
    except ValueError:
        pass
    raise InputError(f"{url[:200]!r} is not a valid URL, such as https://lms.example.edu.")
