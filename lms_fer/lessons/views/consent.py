from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from lms_fer.courses.permissions import get_own_enrollment_or_404
from lms_fer.exceptions import RequestError
from lms_fer.lessons.services import consent


@require_POST
def update_playback_consent(request: HttpRequest, course_id: int) -> HttpResponse:
    """Grant playback consent to the posted notice version `accept`; withdraw it if absent."""
    enrollment = get_own_enrollment_or_404(request, course_id)
    notice_version = request.POST.get("accept", "")
    try:
        if notice_version.isdecimal():
            consent.grant_playback_consent(enrollment, int(notice_version[:9]))
        else:
            consent.withdraw_playback_consent(enrollment)
    except RequestError as error:
        messages.error(request, error.detail)
    next_url = request.POST.get("back", "")
    if url_has_allowed_host_and_scheme(next_url, allowed_hosts=None):
        return HttpResponseRedirect(next_url)
    return redirect("course", course_id)
