import re
from pathlib import Path

import pytest
from django.core.files.base import ContentFile

from lms_fer.courses.models import Enrolment, Person
from lms_fer.courses.services import membership, roster
from tests.support.factories import UserClient
from tests.support.spreadsheets import build_ods, build_ods_row

ROSTER_DIRECTORY = Path(__file__).parent / "rosters"
ANNA = ("anna@example.edu", "Anna Berg", "learner")
MIA = ("mia@example.edu", "Mia Stone", "instructor")
EXPECTED_PEOPLE = {
    "moodle-participants.csv": [ANNA, MIA],
    "roster-moodle-upload.csv": [MIA],
    "roster-lms-roles.csv": [
        ANNA,
        ("tom@example.edu", "Tom Field", "instructor"),
        ("leo@example.edu", "Leo Park", "instructor"),
        MIA,
    ],
    "roster-canvas-gradebook.csv": [ANNA],
    "roster-preferred-first.csv": [ANNA],
    "roster-vi-ho-lot.csv": [
        ("an@example.edu", "Nguyễn Văn An", "learner"),
        ("an2@example.edu", "Trần Thị An", "learner"),
    ],
    "roster-zero-width.csv": [ANNA],
    "roster-cp1252.csv": [
        ("j@example.edu", "João Simões", "learner"),
        ("i@example.edu", "Niccolò Rossi", "learner"),
    ],
    "roster-cp1250.csv": [
        ("luk@example.edu", "Łukasz Wiśniewski", "learner"),
        ("jiri@example.edu", "Jiří Dvořák", "learner"),
    ],
    "roster-cp1251.csv": [
        ("anna@example.edu", "Анна Берг", "learner"),
        ("ivan@example.edu", "Иван Полев", "learner"),
    ],
    "roster.xls": [("anh@example.edu", "Nguyễn Ánh", "learner")],
}


def post_roster(site_fixture, content, query=""):
    url = f"/api/v1/courses/{site_fixture.course.pk}/roster/{query}"
    return site_fixture.instructor.api.generic("POST", url, content, content_type="text/csv")


def list_people(response):
    return [(row["email"], row["name"], row["role"]) for row in response.json()["people"]]


def list_stored_people(course):
    enrollments = course.enrolments.filter_current().exclude(person__email="")
    return set(enrollments.values_list("person__email", "person__name", "role"))


def create_member(site_fixture, email, name, role):
    return UserClient(email, site_fixture.course, role, email=email, name=name)


@pytest.mark.parametrize("file_name", sorted(path.name for path in ROSTER_DIRECTORY.iterdir()))
def test_exported_roster_enrolls_expected_people(site_fixture, file_name):
    if file_name == "moodle-participants.csv":
        create_member(site_fixture, *MIA)
    response = post_roster(site_fixture, (ROSTER_DIRECTORY / file_name).read_bytes())
    assert list_people(response) == EXPECTED_PEOPLE[file_name]
    assert list_stored_people(site_fixture.course) == set(EXPECTED_PEOPLE[file_name])


@pytest.mark.parametrize(
    ("header", "row", "expected_name", "expected_role"),
    [
        ("Name,Surname,Student Email", "Anna,Berg,{}", "Anna Berg", ""),
        ("Name,Surname,E-mail address *", "Anna Berg,Berg,{}", "Anna Berg", ""),
        ("First Name,Name,Parent Email,Email", "Anna,Berg,p@example.edu,{}", "Anna Berg", ""),
        ("Forename,Middle Name,Last,UserEmail", "Anna,Mae,Berg,{}", "Anna Mae Berg", ""),
        ("Ｎａｍｅ,Email,Role", "Anna Berg,{},ＴＡ", "Anna Berg", "instructor"),
        ("Prénom,Nom,Adresse de courriel", "Anna,Berg,{}", "Anna Berg", ""),
        ("Họ và tên,,Email", "Nguyễn Văn,An,{}", "Nguyễn Văn An", ""),
        ("Ho,Ten dem,Ten,Email,Vai tro", "Lê,Thị,An,{},Trợ giảng", "Lê Thị An", "instructor"),
        ("Sortable Name,Login ID,Role", '"Berg, Anna",{},TaEnrollment', "Anna Berg", "instructor"),
        (
            "Email: office@example.edu\nEmail,Roles",
            'Anna <{}>,"Student, Teacher"',
            "",
            "instructor",
        ),
    ],
)
def test_headings_yield_whole_name_and_role(header, row, expected_name, expected_role):
    content = f"{header}\n{row.format('anna@example.edu')}".encode()
    expected_member = roster.Member("anna@example.edu", expected_name, expected_role)
    assert roster.parse_roster(content).members == [expected_member]


def test_ods_roster_skips_observer(site_fixture):
    rows = [["Email", "Name", "Role"], ANNA, ["p@example.edu", "Pat Berg", "Observer"]]
    response = post_roster(site_fixture, build_ods(*map(build_ods_row, rows)))
    assert list_people(response) == [ANNA]
    assert response.json()["skipped_rows"] == [3]


def test_preview_lists_the_changes_that_import_saves(site_fixture, monkeypatch):
    monkeypatch.setattr(membership, "IMPORT_BATCH_SIZE", 3)
    create_member(site_fixture, "same@example.edu", "Sam", "instructor")
    create_member(site_fixture, "renamed@example.edu", "Rn", "learner")
    create_member(site_fixture, "promoted@example.edu", "Pia", "learner")
    create_member(site_fixture, "removed@example.edu", "Rem", "learner")
    Enrolment.objects.filter(person__name="Rem").update(is_active=False)
    initial_people = list_stored_people(site_fixture.course)
    content = (
        "email,name,role\nsame@example.edu,,\nRenamed@example.edu,Ren,\n"
        "promoted@example.edu,Pia,TA\nremoved@example.edu,Rem,\nnew@example.edu,Neo,"
    )
    preview = post_roster(site_fixture, content, "?preview=true")
    assert [row["changes"] for row in preview.json()["people"]] == [
        [],
        ["renamed"],
        ["new_role"],
        ["enrolled_again"],
        ["added"],
    ]
    assert list_stored_people(site_fixture.course) == initial_people
    assert post_roster(site_fixture, content).json() == preview.json()
    assert list_stored_people(site_fixture.course) == set(list_people(preview))
    assert ("same@example.edu", "Sam", "instructor") in list_people(preview)


def test_roster_changes_neither_own_role_nor_admin_name(site_fixture):
    Person.objects.filter(username="instructor").update(email="me@example.edu")
    Person.objects.filter(username="admin").update(email="root@example.edu", name="Root")
    response = post_roster(
        site_fixture, "email,name,role\nme@example.edu,Me,student\nroot@example.edu,X,"
    )
    assert list_people(response) == [
        ("me@example.edu", "Me", "instructor"),
        ("root@example.edu", "Root", "learner"),
    ]


def test_inviting_current_instructor_keeps_role(site_fixture):
    create_member(site_fixture, *MIA)
    site_fixture.instructor.browser.post(
        f"/courses/{site_fixture.course.pk}/people/",
        {"email": "Mia@example.edu", "role": "learner"},
    )
    assert list_stored_people(site_fixture.course) == {MIA}


def test_encoding_can_be_chosen_in_api_and_preview(site_fixture):
    content = "Name;Email\nŞule Yılmaz;sule@example.edu".encode("cp1254")
    response = post_roster(site_fixture, content, "?preview=true&encoding=windows-1254")
    assert list_people(response) == [("sule@example.edu", "Şule Yılmaz", "learner")]
    browser = site_fixture.instructor.browser
    url = f"/courses/{site_fixture.course.pk}/roster/"
    page_html = browser.post(url, {"file": ContentFile(content, "roster.csv")}).text
    assert "was read as cp125" in page_html
    signed_file = re.search('name="signed_file" value="(.*?)"', page_html)[1]
    assert (
        "Şule Yılmaz" in browser.post(url, {"signed_file": signed_file, "encoding": "cp1254"}).text
    )


@pytest.mark.parametrize(
    ("content", "query", "expected_status"),
    [
        (b"", "", 400),
        (b"email\na@example.edu\nnobody", "", 400),
        (b"email,role1,role2\na@example.edu,student,teacher", "", 400),
        (b"email,role\na@example.edu," + b"ta;" * 30, "", 400),
        (b"email\na@example.edu", "?encoding=rot13", 400),
        (b"email,name\na@example.edu,\xe9", "?encoding=utf-8", 400),
        (b"email\na@example.edu", "?preview=maybe", 400),
        pytest.param(bytes(roster.MAX_FILE_BYTES + 1), "", 413, id="too large"),
    ],
)
def test_invalid_request_enrolls_nobody(site_fixture, content, query, expected_status):
    assert post_roster(site_fixture, content, query).status_code == expected_status
    assert list_stored_people(site_fixture.course) == set()
