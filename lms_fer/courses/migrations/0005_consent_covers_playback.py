from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("courses", "0004_end_consents_of_removed_learners")]

    operations = [
        migrations.AddField("consent", "covers_playback", models.BooleanField(default=False)),
        migrations.AlterField("consent", "covers_playback", models.BooleanField(default=True)),
    ]
