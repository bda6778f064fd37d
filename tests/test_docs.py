"""The manual's links and menu paths agree with its files and the site's tabs."""

import re
from pathlib import Path

import pytest

from lms_fer.courses.models import Course, Mode, Site
from lms_fer.courses.templatetags import navigation

ROOT = Path(__file__).parents[1]
DOCUMENT_PATHS = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def read_prose(path):
    return re.sub(r"```.*?```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)


def list_anchors(path):
    headings = re.findall(r"^#+ (.+)", read_prose(path), flags=re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def is_valid_link(document_path, link):
    relative_path, _, anchor = link.partition("#")
    target_path = document_path.parent / relative_path if relative_path else document_path
    return target_path.exists() and (not anchor or anchor in list_anchors(target_path))


def test_relative_links_have_a_target():
    broken_links = [
        (path.name, link)
        for path in DOCUMENT_PATHS
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(path))
        if not is_valid_link(path, link)
    ]
    assert broken_links == []


@pytest.mark.parametrize(
    ("filename", "get_tabs"),
    [
        ("admins.md", navigation.get_console_tabs),
        (
            "instructors.md",
            lambda: navigation.get_course_tabs(Course(), Site(mode=Mode.EXPRESSION)),
        ),
    ],
)
def test_guide_names_existing_subtabs(filename, get_tabs):
    subtabs = {(tab, subtab.label) for tab, group in get_tabs().items() for subtab in group}
    text = read_prose(ROOT / "docs" / filename)
    documented_subtabs = set(re.findall(r"(\w+) → (\w[\w -]*\w)", text))
    assert documented_subtabs
    assert documented_subtabs - subtabs == set()
