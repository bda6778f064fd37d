import io
import re
import unicodedata
from datetime import datetime, timedelta

import openpyxl
import pytest
from django.core.files.base import ContentFile
from django.test import Client
from hypothesis import given, strategies

from lms_fer.courses.models import Person
from lms_fer.courses.services import mail, password_links, roster
from lms_fer_ml.errors import InputError

ROSTER_CSV = (
    "email,name,role\na@school.example,Nguyễn Ánh,learner\nb@school.example,Zoë Müller,instructor\n"
)
EXPECTED_MEMBERS = [
    roster.Member("a@school.example", "Nguyễn Ánh", "learner"),
    roster.Member("b@school.example", "Zoë Müller", "instructor"),
]
PASSWORD_FIELDS = dict.fromkeys(["new_password1", "new_password2"], "correct horse staple")


def build_xlsx_roster():
    workbook = openpyxl.Workbook()
    buffer = io.BytesIO()
    workbook.active["A1"] = "Notes"
    sheet = workbook.create_sheet()
    for row in [
        ["Class of 2027"],
        [],
        *([None, *line.split(",")] for line in ROSTER_CSV.splitlines()),
    ]:
        sheet.append(row)
    workbook.save(buffer)
    return buffer.getvalue()


ROSTER_FILES = {
    "UTF-8": ROSTER_CSV.encode(),
    "Excel": ("sep=;\r\n" + ROSTER_CSV.replace(",", ";").replace("\n", "\r\n")).encode("utf-8-sig"),
    "Unicode text": ROSTER_CSV.replace(",", "\t").encode("utf-16"),
    "NFD": unicodedata.normalize("NFD", ROSTER_CSV).encode(),
    "Windows Vietnamese": ROSTER_CSV.replace("ễ", "ê\u0303").encode("cp1258"),
    "title row": (
        "Class of 2027,,\n\n" + ROSTER_CSV.replace("email,name", " E-Mail ,FULL NAME") + ",,\n\n"
    ).encode(),
    "two name columns": "Họ,Tên,Email,Vai trò\nNguyễn,Ánh,A@School.example,Sinh viên\n"
    "Zoë,Müller,b@school.example,Giáo viên".encode(),
    "XLSX": build_xlsx_roster(),
}


@pytest.mark.parametrize("format_name", ROSTER_FILES)
def test_parse_roster_returns_same_members_for_each_format(format_name):
    parsed_roster = roster.parse_roster(ROSTER_FILES[format_name])
    assert (parsed_roster.members, parsed_roster.errors) == (EXPECTED_MEMBERS, [])


@pytest.mark.parametrize(
    "name", ["Zoë Müller", "João Conceição", "Íris Ðórsdóttir", "Niccolò Cantù"]
)
def test_parse_roster_preserves_cp1252_names(name):
    assert (
        roster.parse_roster(f"email;name\na@school.example;{name}".encode("cp1252")).members[0].name
        == name
    )


@given(
    strategies.sampled_from(list(ROSTER_FILES.values())),
    strategies.integers(0, 5000),
    strategies.binary(max_size=4),
)
def test_parse_roster_returns_members_or_errors_for_corrupt_file(data, offset, replacement_bytes):
    offset %= len(data)
    try:
        parsed_roster = roster.parse_roster(data[:offset] + replacement_bytes + data[offset + 3 :])
        parse_result = [parsed_roster.members, parsed_roster.errors]
    except InputError as error:
        parse_result = [str(error)]
    assert any(parse_result)


def upload_roster(site_fixture, data):
    return site_fixture.instructor.browser.post(
        f"/courses/{site_fixture.course.pk}/roster/", {"file": ContentFile(data, "roster.csv")}
    )


def import_roster(site_fixture):
    """Preview and confirm the default roster, and return the HTML of the member list."""
    signed_rows = re.search(
        'name="rows" value="(.*?)"', upload_roster(site_fixture, ROSTER_FILES["UTF-8"]).text
    )[1]
    return site_fixture.instructor.browser.post(
        f"/courses/{site_fixture.course.pk}/roster/", {"rows": signed_rows}, follow=True
    ).text


def test_preview_reports_each_invalid_row_and_blocks_import(site_fixture):
    page_html = upload_roster(
        site_fixture,
        (
            ROSTER_CSV + "nobody,X,\nc@school.example,C,dean\n"
            "d@school.example,Nguy?n,\na@school.example,Other,\n"
        ).encode(),
    ).text
    assert re.findall(r"Row (\d+):", page_html) == ["4", "5", "6", "7"]
    assert 'name="rows"' not in page_html


def test_preview_reports_missing_email_column(site_fixture):
    assert "No Email column was found" in upload_roster(site_fixture, b"name\nA").text


def test_preview_is_under_people_tab(site_fixture):
    page_html = upload_roster(site_fixture, ROSTER_FILES["UTF-8"]).text
    assert re.findall(r"aria-current[^>]*>([^<]*)", page_html) == ["Settings", "People"]


def test_preview_creates_no_users(site_fixture):
    initial_user_count = Person.objects.count()
    upload_roster(site_fixture, ROSTER_FILES["UTF-8"])
    assert Person.objects.count() == initial_user_count


def test_repeated_import_creates_no_duplicate_users(site_fixture):
    assert "2 new to this site" in import_roster(site_fixture)
    assert "0 new to this site" in import_roster(site_fixture)
    assert site_fixture.get_report()["learners_enrolled"] == 4


def create_invitation_url(site_fixture):
    invitation_url_pattern = r'value="(http://testserver/account/invitation/.*?)"'
    invitation_urls = re.findall(invitation_url_pattern, import_roster(site_fixture))
    assert len(invitation_urls) == len(EXPECTED_MEMBERS)
    return invitation_urls[0]


def test_invitation_url_is_single_use(site_fixture, client):
    url = create_invitation_url(site_fixture)
    assert "Statistics" in client.post(client.get(url).url, PASSWORD_FIELDS, follow=True).text
    assert "has been used" in Client().get(url, follow=True).text


def test_invitation_url_expires_after_three_days(site_fixture, monkeypatch):
    url = create_invitation_url(site_fixture)
    expired_time = datetime.now() + timedelta(days=4)  # noqa: DTZ005
    monkeypatch.setattr(password_links.token_generator, "_now", lambda: expired_time)
    assert "has expired" in Client().get(url, follow=True).text


def test_invitation_url_is_hidden_for_account_with_wider_access(site_fixture):
    Person.objects.create(username="root", email="a@school.example", password="!", is_admin=True)
    other_instructor = Person.objects.create(
        username="b@school.example", email="b@school.example", password="!"
    )
    site_fixture.other_course.enrolments.create(person=other_instructor, role="instructor")
    assert "/invitation/" not in import_roster(site_fixture)


def test_invitations_are_emailed_instead_of_displayed_when_email_is_configured(
    site_fixture, settings, mailoutbox
):
    settings.EMAIL_URL = "memorymail://"
    assert "/invitation/" not in import_roster(site_fixture)
    mail.process_mail_outbox()
    assert [(message.to, "/invitation/" in message.body) for message in mailoutbox] == [
        ([member.email], True) for member in EXPECTED_MEMBERS
    ]


def test_resend_invitation_emails_only_selected_member(site_fixture, settings, mailoutbox):
    import_roster(site_fixture)
    settings.EMAIL_URL = "memorymail://"
    enrollment = site_fixture.course.enrolments.get(person__email="a@school.example")
    site_fixture.instructor.browser.post(
        f"/courses/{site_fixture.course.pk}/people/{enrollment.pk}/invite/"
    )
    mail.process_mail_outbox()
    assert [message.to for message in mailoutbox] == [["a@school.example"]]


def test_parse_roster_reports_unclosed_quote():
    parsed_roster = roster.parse_roster(b'email,name\na@school.example,"An\nb@school.example,Bo')
    (error_message,) = parsed_roster.errors
    assert parsed_roster.members == []
    assert "not closed" in error_message


@pytest.mark.parametrize("megabytes", [3, 6])
def test_upload_rejects_roster_over_size_limit(site_fixture, megabytes):
    assert (
        "larger than the 2 MB limit" in upload_roster(site_fixture, bytes(megabytes * 2**20)).text
    )
