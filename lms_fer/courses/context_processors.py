from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from lms_fer.courses.models import Site
from lms_fer.courses.services.oidc import providers


def get_site_context(request: HttpRequest) -> dict[str, Any]:
    return {
        "current_site": SimpleLazyObject(Site.get_current),
        "allows_passwords": SimpleLazyObject(providers.are_passwords_allowed),
        "sends_email": bool(settings.EMAIL_URL),
    }
