from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("handwriting", "0001_initial")]

    # Setting db_table first keeps RenameModel from renaming the table.
    operations = [
        migrations.AlterModelTable("WaitingPage", "handwriting_waitingpage"),
        migrations.RenameModel("WaitingPage", "QueuedAnswerImage"),
        migrations.AlterField(
            "QueuedAnswerImage",
            "answer",
            models.OneToOneField(
                to="handwriting.answer", on_delete=models.CASCADE, related_name="queued_image"
            ),
        ),
    ]
