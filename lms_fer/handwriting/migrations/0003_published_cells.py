import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("handwriting", "0002_rename_queue_model"),
    ]

    operations = [
        migrations.AddField(
            model_name="answer",
            name="is_published",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name="AnswerCell",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("first_confirmed_at", models.DateTimeField(db_index=True)),
                ("learner_count", models.PositiveIntegerField()),
                ("counts", models.JSONField()),
                (
                    "question",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cells",
                        to="handwriting.question",
                    ),
                ),
            ],
        ),
    ]
