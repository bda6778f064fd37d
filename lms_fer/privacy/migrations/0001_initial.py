from typing import Any

import django.utils.timezone
from django.db import migrations, models


def save_current_notice(apps: Any, schema_editor: Any) -> None:
    field_names = ("consent_version", "mode", "analysis", "retention_days", "notice_text")
    for field_values in apps.get_model("courses", "Site").objects.values(*field_names):
        apps.get_model("privacy", "NoticeRevision").objects.create(**field_values)


class Migration(migrations.Migration):

    initial = True

    dependencies = [("courses", "0002_on_device_analysis")]

    operations = [
        migrations.CreateModel(
            name='NoticeRevision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('published_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('consent_version', models.PositiveIntegerField()),
                ('mode', models.CharField(max_length=10)),
                ('analysis', models.CharField(max_length=13)),
                ('retention_days', models.PositiveSmallIntegerField()),
                ('notice_text', models.TextField(blank=True)),
            ],
        ),
        migrations.RunPython(save_current_notice, migrations.RunPython.noop),
    ]
