from datetime import timedelta

import django.db.models.deletion
from django.db import migrations, models

SUM_FIELDS = ["unadjusted", "on_screen", "looking_away", "looking_down", "eyes_closed", "yawning"]


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0006_session_login_and_page"),
        ("reports", "0002_rename_rollup_models"),
    ]

    operations = [
        *(
            migrations.AddField(model_name, field_name, models.FloatField(default=0))
            for model_name in ("minuterollup", "sessionrollup")
            for field_name in SUM_FIELDS
        ),
        migrations.RemoveField("sessionrollup", "steps"),
        migrations.RemoveField("minuterollup", "steps"),
        migrations.AddField("minuterollup", "records", models.BinaryField(default=b"")),
        migrations.AddField("alert", "start_seconds", models.FloatField(null=True)),
        migrations.AddField("alert", "end_seconds", models.FloatField(null=True)),
        migrations.AddField("alert", "reason", models.CharField(max_length=12, null=True)),
        migrations.CreateModel(
            name="SessionTrace",
            fields=[
                (
                    "session",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="trace",
                        serialize=False,
                        to="capture.session",
                    ),
                ),
                (
                    "activity",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="courses.activity",
                    ),
                ),
                (
                    "learner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="courses.person",
                    ),
                ),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField()),
                ("has_face", models.BooleanField()),
                ("records", models.BinaryField()),
            ],
            options={"db_table": "reports_trace"},
        ),
    ]
