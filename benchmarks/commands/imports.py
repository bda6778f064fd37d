"""Rosters, gradebooks and the early warning."""

import html
import re

import numpy as np
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmarks.commands.timer import contains, measure_call
from lms_fer.early_warning.models import Entry
from lms_fer.early_warning.services import scoring
from tests.support.gradebooks import encode_csv, encode_ods, encode_xlsx

ROW_COUNT = 500  # a tenth of the limit
ITEM_COUNT = 20
# With ten times the items, this gradebook is near the limits on columns and cells.
WIDE_ROW_COUNT = 1000
WIDE_ITEM_COUNT = 49
ENCODERS = {"CSV": encode_csv, "XLSX": encode_xlsx, "ODS": encode_ods}


def post_file(browser, path, content):
    return browser.post(path, {"file": SimpleUploadedFile("upload", content)})


def get_hidden_field(response, name):
    """Return the hidden input `name` of the page `response`, as form data."""
    return {name: html.unescape(re.search(f'name="{name}" value="([^"]*)"', response.text)[1])}


def import_roster(site, course_id, content):
    return site.instructor.api.post(f"/api/v1/courses/{course_id}/roster/", content, "text/csv")


def measure_rosters(timer, site):
    row_count = ROW_COUNT * site.scale
    browser = site.instructor_browser

    def prepare_file(encode):
        """Return a new course's ID, and a roster of new people."""
        people = [site.build_person() for _ in range(row_count)]
        rows = [["Name", "Email"], *([person.name, person.email] for person in people)]
        return site.create_course().pk, encode(rows)

    for format_name, encode in ENCODERS.items():
        course_id, content = prepare_file(encode)
        path = f"/courses/{course_id}/roster/"
        timer.time_request(
            f"A roster of {ROW_COUNT} rows: the preview, {format_name}",
            lambda path=path, content=content: post_file(browser, path, content),
            contains("@school.example", row_count),
        )
    files = []
    timer.time_request(
        f"A roster of {ROW_COUNT} rows: the import by `roster/`, CSV",
        lambda: import_roster(site, *files.pop()),
        lambda response: len(response.json()["people"]) == row_count,
        prepare=lambda: files.append(prepare_file(encode_csv)),
    )


def build_gradebook_rows(people, item_count):
    """Return a Moodle export for `people`, whose grades depend on a latent ability."""
    rng = np.random.default_rng(0)
    abilities = rng.normal(size=(len(people), 1))
    grades = (70 + 12 * abilities + rng.normal(0, 8, (len(people), item_count))).clip(1, 99).round()
    grades[rng.normal(size=grades.shape) > abilities + 2] = 0
    item_headings = [f"Quiz: Week {index} (Real)" for index in range(item_count)]
    return [
        ["First name", "Last name", "Email address", *item_headings, "Course total (Real)"],
        *(
            [
                *person.name.split(),
                person.email,
                *(f"{x:g}" if x else "-" for x in [*row, sum(row)]),
            ]
            for person, row in zip(people, grades.tolist(), strict=True)
        ),
    ]


def measure_gradebook(timer, site, label, learner_count, item_count, format_names):
    """Time the previews and the import of a gradebook in a new course, and return the course."""
    course = site.create_course()
    people = [item.person for item in site.enroll_people(course, learner_count)]
    path = f"/courses/{course.pk}/early-warning/"
    rows = build_gradebook_rows(people, item_count)
    for format_name in format_names:
        content = ENCODERS[format_name](rows)
        preview = timer.time_request(
            f"{label}: the preview, {format_name}",
            lambda content=content: post_file(site.instructor_browser, path, content),
            contains('name="usage', item_count),
        )
    form_data = get_hidden_field(preview, "preview")
    timer.time_request(
        f"{label}: the import",
        lambda: site.instructor_browser.post(f"{path}import/", form_data),
        lambda _: Entry.objects.filter(gradebook__course=course).count() == len(people),
        status=302,
    )
    return course


def measure_early_warning(timer, site):
    learner_count = ROW_COUNT * site.scale
    label = f"A gradebook of {ROW_COUNT} learners (always {ITEM_COUNT} items)"
    course = measure_gradebook(timer, site, label, learner_count, ITEM_COUNT, ["CSV", "ODS"])
    label = f"Early warning for {ROW_COUNT} learners"
    timer.timings[f"{label}: the scoring job"], _ = measure_call(scoring.score_pending_gradebooks)
    path = f"/courses/{course.pk}/early-warning/"
    timer.time_get(f"{label}: the page", site.instructor_browser, path, contains("/message/", 20))
    timer.time_get(
        f"{label}: the call",
        site.instructor.api,
        f"/api/v1{path}",
        lambda response: response.json()["learners_judged"] == learner_count,
    )


def measure_wide_gradebook(timer, site):
    label = f"A gradebook of {WIDE_ITEM_COUNT} items (always {WIDE_ROW_COUNT:,} learners)"
    measure_gradebook(timer, site, label, WIDE_ROW_COUNT, WIDE_ITEM_COUNT * site.scale, ["CSV"])


def measure_group(timer, site):
    measure_rosters(timer, site)
    measure_early_warning(timer, site)
    measure_wide_gradebook(timer, site)
