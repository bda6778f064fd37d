"""A real OpenID provider on loopback, and a user agent that signs in through it."""

import html
import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urljoin

import requests
from django.test import Client

from tests.support.processes import (
    ManagedProcess,
    find_executable,
    find_free_port,
    is_listening,
    skip_missing_dependency,
)
from tests.support.waiting import wait_until

SCRIPT_PATH = Path(__file__).with_name("oidc-provider.js")
CLIENT_SECRET = "a secret with+reserved/characters:%"


class OidcServer(ManagedProcess):
    def __init__(self, directory, site_urls):
        if not (SCRIPT_PATH.parents[2] / "node_modules" / "oidc-provider").exists():
            skip_missing_dependency("oidc-provider (npm ci)")
        port = find_free_port()
        self.issuer = f"http://127.0.0.1:{port}"
        self.accounts_path = directory / "accounts.json"
        self.accounts = {}
        clients_path = directory / "clients.json"
        client = {
            "client_id": "lms-fer",
            "client_secret": CLIENT_SECRET,
            "redirect_uris": [f"{url}/account/oidc/callback/" for url in site_urls],
        }
        clients_path.write_text(json.dumps([client]))
        arguments = [SCRIPT_PATH, port, clients_path, self.accounts_path]
        super().__init__(find_executable("node"), *arguments, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(port))

    def set_account(self, subject, **claims):
        defaults = {"email": f"{subject}@school.example", "email_verified": True, "groups": []}
        self.accounts[subject] = defaults | claims
        self.accounts_path.write_text(json.dumps(self.accounts))

    def get_form_values(self, **overrides):
        return {
            "name": "Campus ID",
            "issuer": self.issuer,
            "client_id": "lms-fer",
            "client_secret": CLIENT_SECRET,
            "groups_claim": "groups",
        } | overrides


class UserAgent:
    """One browser: a test client for the site, and a cookie jar for the provider."""

    def __init__(self, client=None):
        self.client = client or Client()
        self.provider_session = requests.Session()
        self.login_prompt_count = 0

    def authorize(self, subject, path="/account/oidc/"):
        """Submit the provider's forms as `subject`, and return the callback URL."""
        url, form_values = self.client.get(path)["Location"], None
        while not url.startswith("http://testserver"):
            response = self.provider_session.request(
                "POST" if form_values else "GET", url, data=form_values, allow_redirects=False
            )
            response.raise_for_status()
            if response.is_redirect:
                url, form_values = urljoin(url, response.headers["Location"]), None
                continue
            url = urljoin(url, html.unescape(re.search(r'action="(.+?)"', response.text)[1]))
            form_values = dict(re.findall(r'hidden" name="(\w+)" value="(.*?)"', response.text))
            if form_values.get("prompt") == "login":
                self.login_prompt_count += 1
                form_values["login"] = subject
        return url

    def sign_in(self, subject, path="/account/oidc/"):
        return self.client.get(self.authorize(subject, path))

    def get_user(self):
        """Return the signed-in person, or None."""
        response = self.client.get("/")
        return response.wsgi_request.user if response.status_code == 200 else None
