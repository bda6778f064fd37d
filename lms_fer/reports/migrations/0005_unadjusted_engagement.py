from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('reports', '0004_recompute_rollups'),
    ]

    operations = [
        migrations.AddField(
            model_name='minuterollup',
            name='unadjusted_engagement',
            field=models.FloatField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name='sessionrollup',
            name='unadjusted_engagement',
            field=models.FloatField(db_default=0, default=0),
        ),
    ]
