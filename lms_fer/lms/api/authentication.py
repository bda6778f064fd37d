"""Authentication of an LMS by its read key."""

from django.contrib.auth.models import AnonymousUser
from drf_spectacular.authentication import TokenScheme
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request
from rest_framework.views import APIView

from lms_fer.courses.services import tokens
from lms_fer.lms.models import ReadKey


class ReadKeyAuthentication(authentication.TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[AnonymousUser, ReadKey]:
        read_key = (
            ReadKey.objects.filter(digest=tokens.hash_secret(key))
            .select_related("platform")
            .first()
        )
        if read_key is None:
            raise exceptions.AuthenticationFailed("The key is unknown or revoked.")
        return AnonymousUser(), read_key


class ReadKeyScheme(TokenScheme):
    target_class = "lms_fer.lms.api.authentication.ReadKeyAuthentication"
    name = "lmsKey"
    priority = 1


class HasReadKey(permissions.BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        return isinstance(request.auth, ReadKey)
