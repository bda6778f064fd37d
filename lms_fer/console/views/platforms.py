"""LMS platform registration, credentials and delivery endpoints."""

import io
from typing import Any

from django.contrib import messages
from django.db.models import Count, F, OuterRef, Prefetch, Q, Subquery
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from lms_fer.courses import permissions
from lms_fer.courses.services import audit
from lms_fer.lms import forms
from lms_fer.lms.models import HAS_ROSTER_PROBLEM, Delivery, Endpoint, LinkedCourse, Platform
from lms_fer.lms.services import moodle_plugin, provisioning
from lms_fer.lms.services.delivery import outbox
from lms_fer.lms.services.lti import registrations
from lms_fer.lms.views.lti import get_tool_urls

# `auto_id` prefixes, which keep element IDs unique across forms that share field names.
LINK_FORM_AUTO_ID = "link_%s"
SITE_FORM_AUTO_ID = "site_%s"


def render_platform_list(request: HttpRequest, **context_overrides: Any) -> HttpResponse:
    failure_count = Count("endpoints__deliveries", filter=Q(endpoints__deliveries__error__gt=""))
    problem_courses = LinkedCourse.objects.filter(HAS_ROSTER_PROBLEM).only("platform")
    context = {
        "platforms": Platform.objects.annotate(failure_count=failure_count).prefetch_related(
            Prefetch("courses", problem_courses, to_attr="problem_courses")
        ),
        "tool_urls": get_tool_urls(request),
        "link_form": forms.OriginsForm(auto_id=LINK_FORM_AUTO_ID),
        "registration_form": forms.RegistrationForm(),
        "site_form": forms.EmbedSiteForm(auto_id=SITE_FORM_AUTO_ID),
    }
    return render(request, "console/platforms.html", context | context_overrides)


@permissions.admin_required
def list_platforms(request: HttpRequest) -> HttpResponse:
    """Render the platform list, with a new LTI dynamic registration URL on POST."""
    form = forms.OriginsForm(request.POST or None, auto_id=LINK_FORM_AUTO_ID)
    if not form.is_valid():
        return render_platform_list(request, link_form=form)
    link_token = registrations.LINK_SIGNER.create_token(admin=request.user.pk, **form.cleaned_data)
    url_path = reverse("lti-register", args=[link_token])
    return render_platform_list(request, registration_url=get_tool_urls(request).base + url_path)


@permissions.admin_required
def register_lti_platform(request: HttpRequest) -> HttpResponse:
    form = forms.RegistrationForm(request.POST or None)
    if not form.is_valid():
        return render_platform_list(request, registration_form=form)
    return redirect("platform", form.save(permissions.get_current_user(request)).platform_id)


@permissions.admin_required
def add_embed_platform(request: HttpRequest) -> HttpResponse:
    """Add a platform that uses the Moodle plugin or the embed script instead of LTI."""
    form = forms.EmbedSiteForm(request.POST or None, auto_id=SITE_FORM_AUTO_ID)
    if not form.is_valid():
        return render_platform_list(request, site_form=form)
    issuer = form.cleaned_data["issuer"].rstrip("/")
    platform = provisioning.add_platform(issuer, [issuer])
    record_change(request, audit.Change.SITE_ADDED, issuer)
    return redirect("platform", platform.pk)


def render_platform_page(
    request: HttpRequest, platform: Platform, **context_overrides: Any
) -> HttpResponse:
    is_finished = Q(deliveries__next_try_at=None)
    is_successful = Q(deliveries__error="", deliveries__attempts__gt=0)
    latest_failures = Delivery.objects.filter(endpoint=OuterRef("pk"), error__gt="").order_by(
        F("next_try_at").desc(nulls_last=True)
    )
    context = {
        "platform": platform,
        "tool_urls": get_tool_urls(request),
        "roster_problems": platform.roster_problems.select_related("course"),
        "endpoints": platform.endpoints.annotate(
            sent_count=Count("deliveries", filter=is_finished & is_successful),
            pending_count=Count("deliveries", filter=Q(deliveries__next_try_at__isnull=False)),
            failed_count=Count("deliveries", filter=is_finished & Q(deliveries__error__gt="")),
            error=Subquery(latest_failures.values("error")[:1]),
        ),
        "origins_form": forms.OriginsForm(initial={"origins": "\n".join(platform.origins)}),
        "key_form": forms.ReadKeyForm(platform),
        "endpoint_form": forms.EndpointForm(instance=Endpoint(platform=platform)),
    }
    return render(request, "console/platform.html", context | context_overrides)


def record_change(
    request: HttpRequest, change: audit.Change, subject: object, **values: Any
) -> None:
    admin = permissions.get_current_user(request)
    audit.record_change(admin, change, subject=str(subject), **values)


def record_list_change(
    request: HttpRequest, subject: object, setting: str, old: list[str], new: list[str]
) -> None:
    if old != new:
        values = {"setting": setting, "old": ", ".join(old), "new": ", ".join(new)}
        record_change(request, audit.Change.SETTING_CHANGED, subject, **values)


def redirect_after_save(request: HttpRequest, platform: Platform) -> HttpResponse:
    messages.success(request, _("Saved."))
    return redirect("platform", platform.pk)


@permissions.admin_required
def edit_platform(request: HttpRequest, platform_id: int) -> HttpResponse:
    """Render the page of platform `platform_id`, or update `Platform.origins` on POST."""
    platform = get_object_or_404(Platform, pk=platform_id)
    if request.method != "POST":
        return render_platform_page(request, platform)
    form = forms.OriginsForm(request.POST)
    if not form.is_valid():
        return render_platform_page(request, platform, origins_form=form)
    Platform.objects.filter(pk=platform.pk).update(**form.cleaned_data)
    record_list_change(request, platform, "origins", platform.origins, form.cleaned_data["origins"])
    return redirect_after_save(request, platform)


@permissions.admin_required
def create_read_key(request: HttpRequest, platform_id: int) -> HttpResponse:
    platform = get_object_or_404(Platform, pk=platform_id)
    form = forms.ReadKeyForm(platform, request.POST or None)
    if not form.is_valid():
        return render_platform_page(request, platform, key_form=form)
    secret = form.issue_read_key()
    record_change(request, audit.Change.KEY_CREATED, form.instance)
    return render_platform_page(request, platform, secret=secret)


@permissions.admin_required
def create_endpoint(request: HttpRequest, platform_id: int) -> HttpResponse:
    platform = get_object_or_404(Platform, pk=platform_id)
    form = forms.EndpointForm(request.POST or None, instance=Endpoint(platform=platform))
    if not form.is_valid():
        return render_platform_page(request, platform, endpoint_form=form)
    record_change(request, audit.Change.ENDPOINT_ADDED, form.save())
    return redirect_after_save(request, platform)


@require_POST
@permissions.admin_required
def set_deployment_ids(request: HttpRequest, platform_id: int, row_id: int) -> HttpResponse:
    platform = get_object_or_404(Platform, pk=platform_id)
    registration = get_object_or_404(platform.registrations, pk=row_id)
    deployment_ids = forms.StringListField(required=False).clean(request.POST.get("deployment_ids"))
    platform.registrations.filter(pk=row_id).update(deployment_ids=deployment_ids)
    record_list_change(
        request, registration, "deployment_ids", registration.deployment_ids, deployment_ids
    )
    return redirect_after_save(request, platform)


@require_POST
@permissions.admin_required
def retry_deliveries(request: HttpRequest, platform_id: int, row_id: int) -> HttpResponse:
    platform = get_object_or_404(Platform, pk=platform_id)
    outbox.retry_failed_deliveries(get_object_or_404(platform.endpoints, pk=row_id))
    return redirect_after_save(request, platform)


@permissions.admin_required
def download_moodle_plugin(request: HttpRequest) -> FileResponse:
    buffer = io.BytesIO()
    moodle_plugin.write_plugin_archive(buffer)
    buffer.seek(0)
    return FileResponse(buffer, as_attachment=True, filename=moodle_plugin.ARCHIVE_FILENAME)
