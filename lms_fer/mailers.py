"""Derives the mail settings from EMAIL_URL and LMS_FER_URL."""

from typing import Any
from urllib.parse import urlsplit

from environ import Env

SMTP_TIMEOUT_SECONDS = 10


def parse_email_url(url: str) -> dict[str, Any]:
    """Return the BACKEND for `url` and only the OPTIONS it supports; others raise an error."""
    config = Env.email_url_config(url)
    backend = config["EMAIL_BACKEND"]
    options = {}
    if backend == Env.EMAIL_SCHEMES["smtp"]:
        options = {
            "host": config["EMAIL_HOST"],
            "port": config["EMAIL_PORT"],
            "username": config["EMAIL_HOST_USER"],
            "password": config["EMAIL_HOST_PASSWORD"],
            "use_tls": bool(config.get("EMAIL_USE_TLS")),
            "use_ssl": bool(config.get("EMAIL_USE_SSL")),
            "timeout": SMTP_TIMEOUT_SECONDS,
        }
    elif backend == Env.EMAIL_SCHEMES["filemail"]:
        options = {"file_path": config["EMAIL_FILE_PATH"]}
    return {"BACKEND": backend, "OPTIONS": options}


def get_default_sender(public_url: str) -> str:
    """Return a valid address at the host of `public_url`, which may be empty or an IPv6 URL."""
    hostname = urlsplit(public_url).hostname or "localhost"
    return f"lms-fer@[IPv6:{hostname}]" if ":" in hostname else f"lms-fer@{hostname}"
