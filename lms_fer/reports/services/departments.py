"""A department's totals. They are sums of published cells, so no difference reveals a learner."""

import dataclasses
from collections import defaultdict
from datetime import date

from lms_fer.courses.models import Course, Department, Enrolment, Person, Role
from lms_fer.reports.services.statistics import GroupStats
from lms_fer.reports.services.totals import queries


@dataclasses.dataclass(frozen=True)
class DepartmentRow:
    """The `totals` of a course or an instructor. `details` names its instructors or courses."""

    label: str
    details: list[str]
    totals: GroupStats


@dataclasses.dataclass(frozen=True)
class DepartmentReport:
    department: Department
    start_date: date | None = None
    end_date: date | None = None

    def get_instructor_enrollments(self) -> list[Enrolment]:
        enrollments = Enrolment.objects.filter_current().filter(
            course__department=self.department, role=Role.INSTRUCTOR
        )
        return list(
            enrollments.select_related("person", "course").order_by(
                "person__name", "person", "course__title"
            )
        )

    def compute_totals(self) -> GroupStats:
        return queries.compute_totals(self.department.courses.all(), self.start_date, self.end_date)

    def compute_course_rows(self) -> list[DepartmentRow]:
        instructor_names = defaultdict(list)
        for enrollment in self.get_instructor_enrollments():
            instructor_names[enrollment.course_id].append(str(enrollment.person))
        courses = list(self.department.courses.all())
        totals = queries.compute_totals_by_course(courses, self.start_date, self.end_date)
        return [
            DepartmentRow(course.title, instructor_names[course.pk], totals[course.pk])
            for course in courses
        ]

    def compute_instructor_rows(self) -> list[DepartmentRow]:
        """Return a row for each instructor, over their courses in this department only."""
        courses_by_instructor: dict[Person, list[Course]] = defaultdict(list)
        for enrollment in self.get_instructor_enrollments():
            courses_by_instructor[enrollment.person].append(enrollment.course)
        totals = queries.compute_totals_by_group(
            courses_by_instructor, self.start_date, self.end_date
        )
        return [
            DepartmentRow(str(instructor), [course.title for course in courses], totals[instructor])
            for instructor, courses in courses_by_instructor.items()
        ]
