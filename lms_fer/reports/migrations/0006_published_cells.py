import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('capture', '0007_image_key_and_expression_deletion'),
        ('courses', '0006_departments_and_campus_sign_in'),
        ('lessons', '0001_initial'),
        ('reports', '0005_unadjusted_engagement'),
    ]

    operations = [
        migrations.CreateModel(
            name='Cell',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('open', models.FloatField(default=0)),
                ('seen', models.FloatField(default=0)),
                ('rated', models.FloatField(default=0)),
                ('engagement', models.FloatField(default=0)),
                ('expression_effect', models.FloatField(default=0)),
                ('unadjusted', models.FloatField(default=0)),
                ('unadjusted_engagement', models.FloatField(db_default=0, default=0)),
                ('neutral', models.FloatField(default=0)),
                ('happiness', models.FloatField(default=0)),
                ('surprise', models.FloatField(default=0)),
                ('sadness', models.FloatField(default=0)),
                ('anger', models.FloatField(default=0)),
                ('disgust', models.FloatField(default=0)),
                ('fear', models.FloatField(default=0)),
                ('contempt', models.FloatField(default=0)),
                ('on_screen', models.FloatField(default=0)),
                ('looking_away', models.FloatField(default=0)),
                ('looking_down', models.FloatField(default=0)),
                ('eyes_closed', models.FloatField(default=0)),
                ('yawning', models.FloatField(default=0)),
                ('first_start', models.DateTimeField(db_index=True)),
                ('median_start', models.DateTimeField()),
                ('learner_count', models.PositiveIntegerField(default=0)),
                ('new_learner_count', models.PositiveIntegerField(default=0)),
                ('session_count', models.PositiveIntegerField(default=0)),
                ('last_enrollment_id', models.BigIntegerField()),
                ('expression_curves', models.JSONField(null=True)),
                ('presence_curves', models.JSONField()),
                ('activity', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cells', to='courses.activity')),
                ('course', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cells', to='courses.course')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='UsedInput',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('session', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='used_input', to='capture.session')),
                ('signal', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='used_input', to='lessons.confusionsignal')),
                ('span', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='used_input', to='lessons.playbackspan')),
            ],
        ),
    ]
