"""Single-use URLs at which a person chooses a password."""

from typing import Any

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from lms_fer.courses.models import Person


class TokenGenerator(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        return super()._make_hash_value(user, timestamp) + user.credential_salt


token_generator = TokenGenerator()


def build_password_link(person: Person, base_url: str) -> str:
    url_args = [urlsafe_base64_encode(str(person.pk).encode()), token_generator.make_token(person)]
    return base_url + reverse("invitation", args=url_args)
