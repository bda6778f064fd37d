"""A question's answers, which are formulas in several notations."""

from django.utils import timezone

from benchmarks.commands.simulated_site import LEARNER_COUNT
from benchmarks.commands.timer import contains
from lms_fer.handwriting.models import Answer
from lms_fer.handwriting.services import notation

FORMULA_TEMPLATES = (
    *("x^2 + {0}x - {1}", "x² + {0}x − {1}", r"\frac{{{0}}}{{{1}}}", "{0}/{1}", "{0}.{1}"),
    *(r"\sqrt{{x + {0}}} = {1}", "x = {0} or x = -{1}", "(x - {0})(x + {1})"),
)
PREVIEW_TERM_COUNT = 5


def measure_group(timer, site):
    question = site.course.questions.create(kind="math", prompt="Solve $x^2 = 4$.")
    # Nearly all texts differ, which is the worst case for grouping.
    Answer.objects.bulk_create(
        Answer(
            question=question,
            learner=person,
            status="confirmed",
            text=site.rng.choice(FORMULA_TEMPLATES).format(*site.rng.sample(range(1, 100), 2)),
            confirmed_at=timezone.now(),
        )
        for person in site.people
    )
    path = f"/questions/{question.pk}/"
    formula = " + ".join([r"\frac{x^2}{3}"] * PREVIEW_TERM_COUNT * site.scale)
    # Only the small input would fit in the cache.
    clear_parser_cache = notation.parse_answer.cache_clear
    has_all_learners = contains("Person ", len(site.people))
    for row_name, client, row_path, is_expected in (
        ("the page", site.instructor_browser, f"{path}answers/", contains("<math", 50)),
        ("the call", site.instructor.api, f"/api/v1{path}answers/", has_all_learners),
        ("the CSV", site.instructor.api, f"/api/v1{path}answers.csv", has_all_learners),
        ("a learner's page", site.learner_browser, path, contains("Solve")),
    ):
        label = f"A question with {LEARNER_COUNT} answers: {row_name}"
        timer.time_get(label, client, row_path, is_expected, prepare=clear_parser_cache)
    timer.time_request(
        f"The preview of an answer with {PREVIEW_TERM_COUNT} fractions",
        lambda: site.learner_browser.post(f"{path}preview/", {"text": formula}),
        contains("<mfrac", PREVIEW_TERM_COUNT * site.scale),
        prepare=clear_parser_cache,
    )
