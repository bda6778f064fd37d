import re
from datetime import timedelta
from typing import Any

from django.db import migrations
from django.utils import timezone

# Canvas's 40 hexadecimal digits and Sakai's UUIDs cannot collide between deployments.
GLOBALLY_UNIQUE_ID_PATTERN = re.compile(r"[0-9a-f-]{32,}", re.IGNORECASE)


def assign_deployments(apps: Any, schema_editor: Any) -> None:
    """Set `deployment_id` to the platform's only deployment, or to null if it is ambiguous."""
    for platform in apps.get_model("lms", "Platform").objects.all():
        deployment_ids = {
            deployment_id
            for registration in platform.registrations.all()
            for deployment_id in registration.deployment_ids
        }
        if len(deployment_ids) == 1:
            platform.courses.update(deployment_id=deployment_ids.pop())
        elif deployment_ids:
            for linked_course in platform.courses.all():
                if not GLOBALLY_UNIQUE_ID_PATTERN.fullmatch(linked_course.external_id):
                    platform.courses.filter(pk=linked_course.pk).update(deployment_id=None)


def expire_embedded_instructors(apps: Any, schema_editor: Any) -> None:
    """Make instructors who came from an embed token depend on the next token."""
    for platform in apps.get_model("lms", "Platform").objects.filter(registrations=None):
        apps.get_model("courses", "Enrolment").objects.filter(
            role="instructor", person__link__platform=platform, course__link__platform=platform
        ).update(confirmed_until=timezone.now() + timedelta(hours=4))


class Migration(migrations.Migration):
    dependencies = [
        ("courses", "0003_groups_audit_changes_and_mail"),
        ("lms", "0002_deployments_memberships_and_corrections"),
    ]

    operations = [
        migrations.RunPython(assign_deployments, migrations.RunPython.noop),
        migrations.RunPython(expire_embedded_instructors, migrations.RunPython.noop),
    ]
