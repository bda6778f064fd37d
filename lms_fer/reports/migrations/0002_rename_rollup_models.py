from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("reports", "0001_initial")]

    # Setting db_table first keeps RenameModel from renaming the tables.
    operations = [
        migrations.AlterModelTable("Minute", "reports_minute"),
        migrations.AlterModelTable("Summary", "reports_summary"),
        migrations.RenameModel("Minute", "MinuteRollup"),
        migrations.RenameModel("Summary", "SessionRollup"),
    ]
