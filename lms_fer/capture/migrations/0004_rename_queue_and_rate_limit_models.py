from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("capture", "0003_shared_sealed_image")]

    # Setting db_table first keeps RenameModel from renaming the tables.
    operations = [
        migrations.AlterModelTable("WaitingImage", "capture_waitingimage"),
        migrations.AlterModelTable("Allowance", "capture_allowance"),
        migrations.RenameModel("WaitingImage", "QueuedSnapshotImage"),
        migrations.RenameModel("Allowance", "RateLimitBucket"),
    ]
