import csv
import importlib
import io

import pytest
from django.apps import apps
from django.utils import timezone

from lms_fer.courses.models import Enrolment, Person
from lms_fer.handwriting.models import Answer
from lms_fer.handwriting.services import notation
from tests.support.questions import QuestionClient

migration = importlib.import_module("lms_fer.handwriting.migrations.0006_convert_stored_answers")


def submit_answers(site_fixture, question, texts):
    learners = site_fixture.create_learners(len(texts))
    for learner, text in zip(learners, texts, strict=True):
        assert question.confirm_answer(learner, text).json()["text"] == text
    return learners


def get_counts(question):
    return [(group["text"], group["count"]) for group in question.get_groups()]


def remove_learner(site_fixture, learner):
    site_fixture.course.enrolments.filter(person=learner.person).update(is_active=False)


@pytest.fixture
def totals_only(site_fixture):
    site_fixture.course.totals_only = True
    site_fixture.course.save()


@pytest.mark.parametrize(
    ("kind", "expected_cells"),
    [
        (
            "math",
            {
                "−12.5": "-12.5",
                "1 1/2": r"1\frac{1}{2}",
                "x^10": "x^{10}",
                "{1,2,3}": r"\{1,2,3\}",
                "-1+A1": "'-1 + A1",
                "=A1": "'= A1",
            },
        ),
        ("line", {"-12.5": "-12.5", "Paris.": "Paris.", "-1+A1": "'-1+A1", "-1\n=A1": "'-1\n=A1"}),
    ],
)
def test_typed_text_is_kept_and_csv_has_latex_or_number(site_fixture, kind, expected_cells):
    question = QuestionClient(site_fixture, kind)
    learners = submit_answers(site_fixture, question, list(expected_cells))
    rows = csv.DictReader(io.StringIO(question.get_csv()))
    cells = {int(row["id"]): row["answer"] for row in rows}
    assert [cells[learner.person.pk] for learner in learners] == list(expected_cells.values())


def test_csv_escapes_learner_name(site_fixture, question):
    site_fixture.learner.person.name = "=A1"
    site_fixture.learner.person.save()
    question.confirm_answer(site_fixture.learner, "4")
    assert question.get_csv().splitlines()[-1].endswith(",'=A1,4")


def test_group_shows_most_frequent_spelling_and_lists_others(site_fixture):
    question = QuestionClient(site_fixture, "line")
    submit_answers(site_fixture, question, ["Paris.", "paris", "paris", "Rome"])
    assert get_counts(question) == [("paris", 3), ("Rome", 1)]
    assert "Also written as: <span>Paris.</span>" in question.get_instructor_page()


def test_removed_learner_is_not_counted(site_fixture, question):
    removed_learner, _ = submit_answers(site_fixture, question, ["4", "4"])
    remove_learner(site_fixture, removed_learner)
    assert get_counts(question) == [("4", 1)]
    assert "1 of 4 learners answered" in question.get_instructor_page()


def test_totals_only_course_does_not_publish_removed_learner(site_fixture, totals_only, question):
    removed_learner, *_ = submit_answers(site_fixture, question, ["4"] * 6)
    remove_learner(site_fixture, removed_learner)
    question.edit_question(is_open=False)
    assert get_counts(question) == [("4", 5)]


def test_published_total_is_unchanged_by_removal_or_edit(site_fixture, totals_only, question):
    learners = submit_answers(site_fixture, question, ["4"] * 5)
    question.edit_question(is_open=False)
    assert get_counts(question) == [("4", 5)]
    for learner in learners[:4]:
        remove_learner(site_fixture, learner)
    question.edit_question(kind="line")
    assert get_counts(question) == [("4", 5)]
    assert "· 5 answers" in question.get_instructor_page()  # the course now has 4 learners


@pytest.mark.parametrize(
    ("kind", "texts", "expected_text"),
    [
        ("line", ["PARIS!!", "PARIS!!", "Paris", "Paris.", "pArIs"], "paris"),
        ("line", ["PARIS!!", *["Paris"] * 5], "Paris"),
        ("math", ["x²", "x^2", "x**2", "x^{2}", "x^2."], "x^{2}"),
    ],
)
def test_totals_only_course_shows_no_rare_spelling(
    site_fixture, totals_only, kind, texts, expected_text
):
    question = QuestionClient(site_fixture, kind)
    submit_answers(site_fixture, question, texts)
    question.edit_question(is_open=False)
    assert get_counts(question) == [(expected_text, len(texts))]
    assert "Also written as" not in question.get_instructor_page()


def test_migrated_answers_group_with_new_ones(site_fixture, question):
    stored_texts = ["- 1 2 . 5", "x ²", "1 1 / 2", "x = 2 o r x = 3"]
    learners = site_fixture.create_learners(8)
    stored_question = site_fixture.course.questions.get()
    for learner, text in zip(learners[:4], stored_texts, strict=True):
        stored_question.answers.create(
            learner=learner.person, text=text, confirmed_at=timezone.now()
        )
    cell = stored_question.cells.create(
        first_confirmed_at=timezone.now(), learner_count=5, counts=[["- 1 2 . 5", 5]]
    )
    change_times = set(Answer.objects.values_list("changed_at", flat=True))

    migration.format_formulas(apps, None)

    assert set(Answer.objects.values_list("changed_at", flat=True)) == change_times
    cell.refresh_from_db()
    assert cell.counts == [["-12.5", 5]]
    for learner, text in zip(learners[4:], ["-12.5", "x^2", "11/2", "x = 2 or x = 3"], strict=True):
        question.confirm_answer(learner, text)
    assert [count for _, count in get_counts(question)] == [2] * 4


def test_migration_keeps_questions_on_custom_line_model(site_fixture, settings, tmp_path):
    QuestionClient(site_fixture, "line")
    settings.CUSTOM_MODELS_DIR = tmp_path
    (tmp_path / "line").mkdir()
    migration.keep_custom_line_model(apps, None)
    assert site_fixture.course.questions.get().language == "other"


def test_csv_parses_each_answer_once_when_they_exceed_the_cache(site_fixture, question):
    answer_count = notation.parse_answer.cache_info().maxsize + 1
    people = Person.objects.bulk_create(Person(username=index) for index in range(answer_count))
    Enrolment.objects.bulk_create(
        Enrolment(course=site_fixture.course, person=person, role="learner") for person in people
    )
    fields = {"question": site_fixture.course.questions.get(), "confirmed_at": timezone.now()}
    Answer.objects.bulk_create(
        Answer(learner=person, text=f"x+{person.pk}", **fields) for person in people
    )
    notation.parse_answer.cache_clear()
    assert question.get_csv().count("x") == answer_count
    assert notation.parse_answer.cache_info().misses == answer_count
