"""Helpers for the page views of several apps."""

from typing import Any

from django.conf import settings
from django.core.paginator import Page, Paginator
from django.http import HttpRequest

DEFAULT_PAGE_SIZE = 50


def paginate_queryset(
    request: HttpRequest, object_list: Any, page_size: int = DEFAULT_PAGE_SIZE
) -> Page:
    return Paginator(object_list, page_size).get_page(request.GET.get("page"))


def get_public_url(request: HttpRequest) -> str:
    """Return LMS_FER_URL, or the origin of `request` if LMS_FER_URL is unset."""
    return settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"
