"""The confirmation page of every destructive action."""

from collections.abc import Iterable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

CONFIRMATION_FIELD = "confirmed"


def is_confirmed(request: HttpRequest) -> bool:
    """Return True if `request` was posted by the page from `render_confirmation`."""
    return request.POST.get(CONFIRMATION_FIELD) == "true"


def render_confirmation(
    request: HttpRequest,
    *,
    question: str,
    consequences: Iterable[str],
    button_label: str,
    cancel_url: str,
) -> HttpResponse:
    """Render a page that lists `consequences` and posts the fields of `request` again."""
    posted_fields = [
        (name, value)
        for name, values in request.POST.lists()
        if name not in ("csrfmiddlewaretoken", CONFIRMATION_FIELD)
        for value in values
    ]
    context = {
        "question": question,
        "consequences": consequences,
        "button_label": button_label,
        "cancel_url": cancel_url,
        "posted_fields": posted_fields,
    }
    return render(request, "confirmation.html", context)
