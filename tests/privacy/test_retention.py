from datetime import timedelta

from django.utils import timezone

from lms_fer.capture.models import Session, Snapshot
from lms_fer.courses.models import Site
from lms_fer.privacy.services import retention
from lms_fer.reports.models import Alert
from tests.support.factories import build_observation


def test_retention_deletes_only_expired_sessions(site_fixture):
    _, recent_session = (
        site_fixture.learner.create_session(
            site_fixture.activity,
            [(0, build_observation())],
            timezone.now() - timedelta(days=age_days),
        )
        for age_days in (181, 179)
    )
    retention.apply_retention()
    assert list(Session.objects.all()) == [recent_session]


def create_class_alert(site_fixture, age_days):
    end_time = timezone.now() - timedelta(days=age_days)
    return Alert.objects.create(
        activity=site_fixture.activity,
        start=end_time,
        end=end_time,
        engagement=0.3,
        usual=0.8,
        coverage=1,
        learners=5,
    )


def test_retention_deletes_only_expired_alerts(site_fixture):
    create_class_alert(site_fixture, age_days=181)
    recent_alert = create_class_alert(site_fixture, age_days=179)
    retention.apply_retention()
    assert list(Alert.objects.all()) == [recent_alert]


def test_retention_in_presence_mode_deletes_recent_alerts(site_fixture):
    create_class_alert(site_fixture, age_days=0)
    Site.objects.update(mode="presence")
    retention.apply_retention()
    assert not Alert.objects.exists()


def test_one_run_deletes_every_expired_row_that_was_counted(site_fixture, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_DELAY_SECONDS", 0)
    monkeypatch.setattr(retention, "SNAPSHOT_BATCH_SIZE", 25)
    learner, activity = site_fixture.learner, site_fixture.activity
    start_time = timezone.now() - timedelta(days=19)
    for observation_count in [*[0, 1, 2] * 20, 70]:
        learner.create_session(activity, [(0, build_observation())] * observation_count, start_time)
    recent_session = learner.create_session(activity, [(0, build_observation())])
    learner.person.playback_spans.create(
        activity=activity, started_at=start_time, start_seconds=0, end_seconds=1
    )
    learner.person.confusion_signals.create(activity=activity, at=start_time)
    assert retention.count_expiring_rows(180) == {}
    assert retention.count_expiring_rows(18) == {
        "Sessions": 61,
        "Parts of videos played": 1,
        "Presses of “I'm lost”": 1,
    }
    Site.objects.update(retention_days=18)
    retention.delete_expired_batches(Site.get_current().retention_cutoff)
    assert Snapshot.objects.count() == 131 - 25
    retention.apply_retention()
    assert retention.count_expiring_rows(18) == {}
    assert list(Snapshot.objects.values_list("session", flat=True)) == [recent_session.pk]
