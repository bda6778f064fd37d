from django.db import connection
from django.test.utils import CaptureQueriesContext

from lms_fer.reports.models import SessionTrace
from lms_fer.reports.services.lessons.fingerprints import compute_fingerprints
from lms_fer.reports.services.report_filter import ReportFilter
from lms_fer.reports.services.rollups import recompute
from tests.reports.review_helpers import record_class


def test_traces_are_selected_by_activity_id_without_a_join(site_fixture):
    record_class(site_fixture.create_learners(1), site_fixture.activity)
    site_fixture.course.activities.create(title="No data")
    recompute.refresh_rollups()
    with CaptureQueriesContext(connection) as queries:
        fingerprints = compute_fingerprints(ReportFilter(site_fixture.course), {})
    assert list(fingerprints) == [site_fixture.activity.pk]
    [trace_sql] = [query["sql"] for query in queries if SessionTrace._meta.db_table in query["sql"]]
    assert site_fixture.activity._meta.db_table not in trace_sql
