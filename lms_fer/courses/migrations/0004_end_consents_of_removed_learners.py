from typing import Any

from django.db import migrations
from django.utils import timezone


def end_consents(apps: Any, schema_editor: Any) -> None:
    apps.get_model("courses", "Consent").objects.filter(withdrawn_at=None).exclude(
        enrolment__is_active=True, enrolment__role="learner"
    ).update(withdrawn_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [("courses", "0003_groups_audit_changes_and_mail")]

    operations = [migrations.RunPython(end_consents, migrations.RunPython.noop)]
