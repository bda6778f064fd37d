"""Creation of the first admin, at the URL that `lms-fer serve` prints while no admin exists."""

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.crypto import constant_time_compare, salted_hmac

from lms_fer.capture.services import consent
from lms_fer.console.forms import FirstAdminForm, RegionForm
from lms_fer.courses.models import Person, Site


def derive_setup_secret() -> str:
    return salted_hmac("lms_fer.first_run", "link", algorithm="sha256").hexdigest()[:40]


@login_not_required
@transaction.atomic
def create_first_admin(request: HttpRequest, secret: str) -> HttpResponse:
    if not constant_time_compare(secret, derive_setup_secret()):
        raise Http404
    Site.get_current(lock=True)
    if Person.objects.filter(is_admin=True).exists():
        raise Http404
    account_form = FirstAdminForm(request.POST or None, instance=Person(is_admin=True))
    region_form = RegionForm(request.POST or None)
    if not (account_form.is_valid() and region_form.is_valid()):
        context = {"account_form": account_form, "region_form": region_form}
        return render(request, "console/set_up.html", context)
    admin = account_form.save()
    consent.update_site_settings(
        admin, region=region_form.cleaned_data["region"], mode=region_form.cleaned_data["mode"]
    )
    auth.login(request, admin, settings.PASSWORD_BACKEND)
    return redirect("home")
