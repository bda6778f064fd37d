"""The admin's lists, a course's people and a department's reports."""

from benchmarks.commands.simulated_site import LEARNER_COUNT
from benchmarks.commands.timer import contains
from lms_fer.courses.models import AuditEvent, Course, Department, OutgoingMail
from lms_fer.courses.services import audit
from lms_fer.courses.services.disclosure import MIN_GROUP_SIZE
from lms_fer.lessons.models import VideoOrigin
from lms_fer.lms.models import Platform
from lms_fer.reports.services.totals import publication

COURSE_COUNT = 10
LIST_ROW_COUNT = 5
SNAPSHOTS_PER_SESSION = 12


def measure_department(timer, site):
    department = Department.objects.create(name="Sciences")
    for index in range(COURSE_COUNT * site.scale):
        course = Course.objects.create(title=f"Science {index}", department=department)
        site.enroll_people(course, 1, "instructor")
        enrollments = site.enroll_people(course, MIN_GROUP_SIZE)
        activity = course.activities.create(title="Lab")
        site.record_sessions(activity, enrollments, SNAPSHOTS_PER_SESSION)
    publication.publish_due_cells()  # as the periodic job does
    path = f"/departments/{department.pk}/"
    is_complete_report = contains(f">{MIN_GROUP_SIZE}+<", COURSE_COUNT)
    for row_name, row_path, is_expected in (
        ("by course", path, is_complete_report),
        ("by instructor", f"{path}instructors/", is_complete_report),
        ("in the console", f"/console{path}", contains("Science ", COURSE_COUNT * site.scale)),
    ):
        label = f"A department of {COURSE_COUNT} courses: {row_name}"
        timer.time_get(label, site.admin_browser, row_path, is_expected)


def measure_people(timer, site):
    AuditEvent.objects.bulk_create(
        audit.build_change(
            site.admin.person,
            audit.Change.ENROLLED,
            course=site.course,
            person=person,
            old="",
            new="learner",
        )
        for person in site.people
    )
    OutgoingMail.objects.bulk_create(
        OutgoingMail(kind="digest", person=person, status="failed", error="Mailbox full")
        for person in site.people
    )
    has_people = contains("Person ", 10)
    for row_name, path, is_expected in (
        ("a course's people", f"/courses/{site.course.pk}/people/", has_people),
        ("the admin's people", "/console/people/", has_people),
        ("a search of them", "/console/people/?q=person+1", has_people),
        ("the audit log", "/console/audit/", has_people),
        ("undelivered email", "/console/mail/", contains("Mailbox full", 50)),
    ):
        timer.time_get(
            f"{LEARNER_COUNT} learners: {row_name}", site.admin_browser, path, is_expected
        )


def measure_settings(timer, site):
    row_count = LIST_ROW_COUNT * site.scale
    for index in range(row_count):
        department = Department.objects.create(name=f"Faculty {index}")
        department.managers.create(person=site.people[index])
        Platform.objects.create(issuer=f"https://lms{index}.example")
        VideoOrigin.objects.create(origin=f"https://video{index}.example")
    for row_name, path, text in (
        ("departments", "departments/", "Faculty "),
        ("LMSs", "lms/", "https://lms"),
        ("video sites", "video-sites/", "https://video"),
    ):
        label = f"The console's list of {LIST_ROW_COUNT} {row_name}"
        timer.time_get(label, site.admin_browser, f"/console/{path}", contains(text, row_count))


def measure_group(timer, site):
    measure_department(timer, site)
    measure_people(timer, site)
    measure_settings(timer, site)
