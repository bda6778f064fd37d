from datetime import timedelta
from typing import Any

from django.db import migrations
from django.db.models import Exists, F, OuterRef


def mark_server_ends(apps: Any, schema_editor: Any) -> None:
    """Set `end_reason` on stored sessions that the server ended, so their silence is not a gap."""
    Session = apps.get_model("capture", "Session")
    Snapshot = apps.get_model("capture", "Snapshot")
    ended_sessions = Session.objects.filter(ended_at__isnull=False, end_reason="")
    next_sessions = Session.objects.filter(
        learner=OuterRef("learner"),
        started_at__gte=OuterRef("ended_at"),
        started_at__lt=OuterRef("ended_at") + timedelta(seconds=1),
    ).exclude(pk=OuterRef("pk"))
    ended_sessions.filter(Exists(next_sessions)).update(end_reason="moved")
    # An end after an hour of silence came from a withdrawal or a new notice.
    final_snapshots = Snapshot.objects.filter(
        session=OuterRef("pk"), captured_at__gt=OuterRef("ended_at") - timedelta(hours=1)
    )
    ended_sessions.filter(~Exists(final_snapshots)).update(end_reason="paused")


def mark_rollups_stale(apps: Any, schema_editor: Any) -> None:
    # A snapshot can precede its session's start by up to an hour.
    Session = apps.get_model("capture", "Session")
    Session.objects.update(stale_from=F("started_at") - timedelta(days=1))


class Migration(migrations.Migration):
    dependencies = [("reports", "0003_lesson_time")]

    operations = [
        migrations.RunPython(mark_server_ends, migrations.RunPython.noop),
        migrations.RunPython(mark_rollups_stale, mark_rollups_stale),
    ]
