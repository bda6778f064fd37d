"""Confirmed answers grouped by equality, for the instructor's page and the CSV export."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from django.db.models import Count, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from lms_fer.courses.models import Course, Person, Site
from lms_fer.courses.services import visibility
from lms_fer.handwriting.models import Answer, Question
from lms_fer.handwriting.services import answer_cells, notation
from lms_fer_ml import table_writers


@dataclasses.dataclass(frozen=True)
class AnswerGroup:
    text: str
    count: int
    # Each has `id`, `name`, `text` and `formatted_text`. Empty in a totals-only course.
    learners: list[dict]
    other_texts: list[str]  # the group's less frequent spellings


def get_visible_answers(course: Course, viewer: Person) -> QuerySet[Answer]:
    """Return the confirmed, unexpired answers in `course` of the learners whom `viewer` may see."""
    return Answer.objects.filter(
        learner__in=visibility.get_visible_learners(viewer, course).values("person"),
        changed_at__gte=Site.get_current().retention_cutoff,
    ).exclude(confirmed_at=None)


def annotate_answer_counts(course: Course, viewer: Person) -> QuerySet:
    """Return the questions of `course`, each with the `answer_count` that `viewer` may see."""
    rows: QuerySet
    total: Count | Sum
    if course.totals_only:
        answer_cells.publish_course_answers(course)
        rows, total = answer_cells.get_unexpired_cells(), Sum("learner_count")
    else:
        rows, total = get_visible_answers(course, viewer), Count("pk")
    totals = rows.filter(question=OuterRef("pk")).values("question").annotate(total=total)
    return course.questions.annotate(answer_count=Coalesce(Subquery(totals.values("total")), 0))


def group_answers(question: Question, viewer: Person) -> list[AnswerGroup]:
    """Group the equal answers to `question` that `viewer` may see, in descending `count`."""
    if question.course.totals_only:
        return build_groups(question.kind, answer_cells.count_published_answers(question), [])
    answers = get_visible_answers(question.course, viewer).filter(question=question)
    learners: list[dict] = [
        {"id": learner_id, "name": name or username, "text": text}
        for text, learner_id, name, username in answers.order_by(
            "learner__name", "learner"
        ).values_list("text", "learner", "learner__name", "learner__username")
    ]
    return build_groups(question.kind, Counter(learner["text"] for learner in learners), learners)


def build_groups(kind: str, counts: Counter[str], learners: Iterable[dict]) -> list[AnswerGroup]:
    """Merge the equal texts of `counts`, and assign each of `learners` by their `text`."""
    keys, formatted_texts = {}, {}
    spelling_counts_by_key: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in counts.items():
        # Consecutive calls share one parse of `text`, through the cache of `parse_answer`.
        keys[text] = notation.get_group_key(kind, text)
        formatted_texts[text] = notation.format_answer(kind, text)
        spelling_counts_by_key[keys[text]][formatted_texts[text]] += count
    learners_by_key = defaultdict(list)
    for learner in learners:
        text = learner["text"]
        learners_by_key[keys[text]].append(learner | {"formatted_text": formatted_texts[text]})
    groups = []
    for key, spelling_counts in spelling_counts_by_key.items():
        text, *other_texts = sorted(
            sorted(spelling_counts), key=lambda text: -spelling_counts[text]
        )
        groups.append(AnswerGroup(text, spelling_counts.total(), learners_by_key[key], other_texts))
    return sorted(groups, key=lambda group: (-group.count, group.text))


def generate_csv_chunks(question: Question, viewer: Person) -> Iterator[str]:
    """Return the CSV of `question`: a row per learner, or per group in a `totals_only` course."""
    groups = group_answers(question, viewer)
    rows: list[list]
    if question.course.totals_only:
        rows = [["answer", "learners"]]
        rows += [[escape_answer(group.text), group.count] for group in groups]
    else:
        rows = [["id", "name", "answer"]]
        rows += [
            [
                learner["id"],
                table_writers.escape_formula(learner["name"]),
                escape_answer(learner["formatted_text"]),
            ]
            for group in groups
            for learner in group.learners
        ]
    return table_writers.generate_csv_chunks(rows, is_escaped=True)


def escape_answer(text: str) -> str:
    """Escape `text` as a spreadsheet formula, unless it is a number such as -12.5."""
    return text if notation.NUMBER_PATTERN.fullmatch(text) else table_writers.escape_formula(text)
