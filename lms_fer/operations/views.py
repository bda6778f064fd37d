from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from lms_fer.api import build_error_response
from lms_fer.courses.models import Site
from lms_fer.exceptions import RequestError
from lms_fer.operations.jobs import health
from lms_fer.operations.metrics import SiteCollector


@login_not_required
def check_health(request: HttpRequest) -> JsonResponse:
    """Return 503 if the database is unreachable, uploads are rejected or a job is late.

    `?scope=server` checks only the database, for a load balancer.
    """
    try:
        Site.objects.exists()
        error = None if request.GET.get("scope") == "server" else health.find_health_error()
    except Error:
        error = RequestError(503, "unavailable", "The database is unavailable.")
    return build_error_response(error) if error else JsonResponse({"status": "ok"})


@login_not_required
def export_metrics(request: HttpRequest) -> HttpResponse:
    token = settings.METRICS_TOKEN
    authorization = request.headers.get("Authorization", "")
    if not token or not constant_time_compare(authorization, f"Bearer {token}"):
        raise Http404
    return HttpResponse(generate_latest(SiteCollector()), content_type=CONTENT_TYPE_LATEST)
