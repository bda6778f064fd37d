import secrets
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from lms_fer.courses.models import Person
from lms_fer.courses.services import tokens
from lms_fer.lms.models import (
    MAX_ID_LENGTH,
    MAX_URL_LENGTH,
    Endpoint,
    Platform,
    ReadKey,
    Registration,
)
from lms_fer.lms.services.lti import registrations
from lms_fer.origins import parse_origin
from lms_fer_ml.errors import InputError


def validate_url(url: str) -> None:
    try:
        parse_origin(url)
    except InputError as error:
        raise forms.ValidationError(str(error)) from None


def build_url_field(
    label: Any, max_length: int = MAX_URL_LENGTH, **options: Any
) -> forms.CharField:
    return forms.CharField(label=label, max_length=max_length, validators=[validate_url], **options)


class StringListField(forms.CharField):
    """A field that parses comma- or whitespace-separated input into a list of strings."""

    widget = forms.Textarea({"rows": 2})

    def clean(self, value: Any) -> list[str]:
        return super().clean(value).replace(",", " ").split()


class OriginsField(StringListField):
    def clean(self, value: Any) -> list[str]:
        urls = super().clean(value)
        for url in urls:
            validate_url(url)
        return sorted({parse_origin(url) for url in urls})


class OriginsForm(forms.Form):
    origins = OriginsField(
        label=_("LMS URL"),
        help_text=_("For example, https://moodle.example.edu. Enter one URL per line."),
    )


class EmbedSiteForm(forms.Form):
    issuer = build_url_field(
        _("Site URL"),
        MAX_ID_LENGTH,
        help_text=_("For Moodle, enter the exact site URL without a trailing slash."),
    )


class RegistrationForm(forms.Form):
    issuer = build_url_field(_("Issuer (platform ID)"), MAX_ID_LENGTH)
    client_id = forms.CharField(label=_("Client ID"), max_length=MAX_ID_LENGTH)
    deployment_ids = StringListField(label=_("Deployment IDs"))
    auth_url = build_url_field(_("Authentication request URL"))
    token_url = build_url_field(_("Access token URL"))
    jwks_url = build_url_field(_("Public keyset URL"))
    authorization_server = forms.CharField(
        label=_("Token audience"),
        max_length=MAX_URL_LENGTH,
        required=False,
        help_text=_("Required only if the LMS specifies an audience or an authorization server."),
    )
    origins = OriginsField(
        label=_("Additional LMS URLs"),
        required=False,
        help_text=_(
            "For Open edX, add the learning app and Studio, such as https://apps.lms.example.edu "
            "and https://studio.lms.example.edu."
        ),
    )

    def save(self, actor: Person | str = "The lti command") -> Registration:
        return registrations.register_manually(actor, **self.cleaned_data)


class ReadKeyForm(forms.ModelForm):
    course: Any = forms.ModelChoiceField(
        None, label=_("Course access"), required=False, empty_label=_("All courses in this LMS")
    )

    class Meta:
        model = ReadKey
        fields = ["name", "course"]

    def __init__(self, platform: Platform, data: Any = None) -> None:
        super().__init__(data, instance=ReadKey(platform=platform))
        course_field: Any = self.fields["course"]
        course_field.queryset = platform.courses.select_related("course")
        course_field.label_from_instance = lambda linked_course: linked_course.course.title

    def issue_read_key(self) -> str:
        """Generate a secret, save its hash as `ReadKey.digest`, and return the plaintext secret."""
        secret = f"lmsfer_read_{secrets.token_urlsafe(32)}"
        self.instance.digest = tokens.hash_secret(secret)
        self.save()
        return secret


class EndpointForm(forms.ModelForm):
    url = build_url_field(_("URL"))

    class Meta:
        model = Endpoint
        fields = ["kind", "url", "username", "password"]
        # A label derived from `verbose_name` would be capitalized as "XAPI".
        labels = {"username": _("xAPI username"), "password": _("xAPI password")}
        widgets = {"password": forms.PasswordInput({"autocomplete": "new-password"})}
