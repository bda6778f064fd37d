from lms_fer.capture.models import Snapshot
from lms_fer.reports.models import MinuteRollup, SessionRollup
from tests.support.factories import build_observation


def test_erasure_deletes_only_requesting_learners_data(site_fixture):
    erased_session = site_fixture.learner.create_session(
        site_fixture.activity, [(0, build_observation(0.2))]
    )
    retained_session = site_fixture.other_learner.create_session(
        site_fixture.activity, [(0, build_observation(0.9))]
    )
    assert site_fixture.get_report()["learners_counted"] == 2
    site_fixture.learner.request_api("delete", "me/data/")
    for model in (Snapshot, MinuteRollup, SessionRollup):
        assert list(model.objects.values_list("session", flat=True)) == [retained_session.pk]
    assert site_fixture.get_report()["engagement"] == 0.9
    assert site_fixture.other_learner.upload_snapshot(erased_session.pk).status_code == 404
