"""Views for the capture window, embed tokens and plugin events."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import render
from django.urls import reverse

from lms_fer.capture.views import build_activity_context
from lms_fer.courses import permissions
from lms_fer.courses.models import Role
from lms_fer.exceptions import RequestError
from lms_fer.lms import authentication
from lms_fer.lms.authentication import cross_site_view
from lms_fer.lms.middleware import get_registered_origins
from lms_fer.lms.models import LinkedActivity
from lms_fer.lms.services import embed, plugin_events, sign_ins


def build_window_config(external_ids: tuple[str, ...] | None) -> dict[str, Any]:
    """Return window.js's settings. `external_ids` is (issuer, subject, course, activity)."""
    return {
        "origins": get_registered_origins(),
        "externalIds": external_ids,
        "enterUrl": reverse("embed-enter"),
        "signOutUrl": reverse("embed-sign-out"),
        "connectUrl": reverse("embed-window"),
        "apiUrl": reverse("home") + "api/v1/",
    }


def show_capture_window(request: HttpRequest, activity_id: int) -> HttpResponse:
    context = build_activity_context(request, activity_id)
    linked_activities = LinkedActivity.objects.filter(
        activity=activity_id, course__platform__people__person=permissions.get_current_user(request)
    )
    external_ids = linked_activities.values_list(
        "course__platform__issuer",
        "course__platform__people__subject",
        "course__external_id",
        "external_id",
    ).first()
    window_config = build_window_config(external_ids) | {
        "activity": activity_id,
        "person": request.user.pk,
        "csrfToken": get_token(request),
    }
    return render(request, "lms/window.html", context | {"lesson": window_config})


@login_not_required
def show_embed_window(request: HttpRequest) -> HttpResponse:
    """Render the embed script's popup window, which requests a token from `window.opener`."""
    return render(request, "lms/window.html", {"lesson": build_window_config(None)})


@cross_site_view
def sign_in_with_embed_token(request: HttpRequest) -> HttpResponse:
    """Authenticate by the POST field `token`, from the embedding site or the capture window."""
    token = request.POST.get("token", "")
    origin = request.headers.get("Origin", "")
    if authentication.is_same_origin(request):
        return enter_activity(
            request, embed.validate_embed_token(token, request.POST.get("origin", ""))
        )
    if origin == "null":
        return confirm_report_sign_in(request, embed.parse_embed_token(token))
    embed_token = embed.validate_embed_token(token, origin)
    launch_result = embed.provision_embed_token(embed_token)
    authentication.sign_in(request, launch_result.person, embed_token.link_keys)
    return HttpResponseRedirect(launch_result.redirect_url, status=303)


def enter_activity(request: HttpRequest, embed_token: embed.EmbedToken) -> JsonResponse:
    """Sign the capture window in, and return the activity of `embed_token`."""
    launch_result = embed.provision_embed_token(embed_token)
    activity = launch_result.activity
    if launch_result.role != Role.LEARNER or activity is None:
        raise RequestError(
            403, "not_a_lesson", "Capture needs a learner's token that names an activity."
        )
    link_keys = [
        *embed_token.link_keys,
        *sign_ins.build_browser_keys(request.POST.get("browser")),
        sign_ins.build_course_key(activity.course_id),
    ]
    authentication.sign_in(request, launch_result.person, link_keys)
    return JsonResponse(
        {
            "activity": activity.pk,
            "title": activity.title,
            "window": reverse("window", args=[activity.pk]),
        }
    )


def confirm_report_sign_in(request: HttpRequest, embed_token: embed.EmbedToken) -> HttpResponse:
    """Ask the user to confirm a token sent with `Origin: null`, which prevents login CSRF."""
    if embed_token.launch_data.role != Role.INSTRUCTOR:
        detail = (
            "The request's origin is null. The page that posts a learner's token must send "
            "the header Referrer-Policy: strict-origin-when-cross-origin."
        )
        raise RequestError(403, "wrong_origin", detail)
    launch_result = embed.provision_embed_token(embed_token)
    ticket = authentication.create_login_ticket(
        request, launch_result.person, launch_result.redirect_url, embed_token.link_keys
    )
    return render(request, "lms/confirm_sign_in.html", {"launch": launch_result, "ticket": ticket})


@cross_site_view
def receive_event(request: HttpRequest) -> HttpResponse:
    return JsonResponse(plugin_events.handle_event(request.POST.get("token", "")))
