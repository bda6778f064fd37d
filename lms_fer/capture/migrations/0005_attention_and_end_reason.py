from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('capture', '0004_rename_queue_and_rate_limit_models'),
    ]

    operations = [
        migrations.AddField(
            model_name='session',
            name='end_reason',
            field=models.CharField(blank=True, choices=[('paused', 'Paused'), ('fault', 'Fault')], db_default='', max_length=6),
        ),
        migrations.AddField(
            model_name='snapshot',
            name='attention',
            field=models.CharField(choices=[('on_screen', 'on_screen'), ('looking_away', 'looking_away'), ('looking_down', 'looking_down'), ('eyes_closed', 'eyes_closed'), ('yawning', 'yawning')], max_length=12, null=True),
        ),
        migrations.AddField(
            model_name='snapshot',
            name='eye_opening',
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name='snapshot',
            name='mouth_opening',
            field=models.FloatField(null=True),
        ),
    ]
