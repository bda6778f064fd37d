import django.db.models.deletion
import django.utils.timezone
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('courses', '0004_end_consents_of_removed_learners'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='VideoOrigin',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('origin', models.CharField(max_length=255, unique=True)),
            ],
            options={
                'ordering': ['origin'],
            },
        ),
        migrations.CreateModel(
            name='ConfusionSignal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ('position', models.FloatField(null=True)),
                ('activity', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='confusion_signals', to='courses.activity')),
                ('learner', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='confusion_signals', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='LessonContent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('duration_seconds', models.FloatField(null=True)),
                ('video_url', models.URLField(blank=True, max_length=2000)),
                ('activity', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='content', to='courses.activity')),
            ],
        ),
        migrations.CreateModel(
            name='MediaFile',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('kind', models.CharField(choices=[('video', 'Video'), ('captions', 'Captions'), ('slides', 'Slides')], max_length=8)),
                ('name', models.CharField(max_length=255)),
                ('size_bytes', models.PositiveBigIntegerField()),
                ('fingerprint', models.CharField(blank=True, max_length=100)),
                ('updated_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('is_ready', models.BooleanField(default=False)),
                ('content_type', models.CharField(blank=True, max_length=20)),
                ('cues', models.JSONField(default=list)),
                ('slide_texts', models.JSONField(default=list)),
                ('slide_start_seconds', models.JSONField(default=list)),
                ('activity', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='media_files', to='courses.activity')),
            ],
        ),
        migrations.CreateModel(
            name='Meeting',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('started_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('ended_at', models.DateTimeField(null=True)),
                ('activity', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='meetings', to='courses.activity')),
            ],
            options={
                'ordering': ['started_at'],
            },
        ),
        migrations.CreateModel(
            name='Mark',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('note', models.CharField(blank=True, max_length=200)),
                ('meeting', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='marks', to='lessons.meeting')),
            ],
            options={
                'ordering': ['at'],
            },
        ),
        migrations.CreateModel(
            name='PlaybackConsent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('version', models.PositiveIntegerField()),
                ('given_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('withdrawn_at', models.DateTimeField(null=True)),
                ('enrolment', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='playback_consents', to='courses.enrolment')),
            ],
        ),
        migrations.CreateModel(
            name='PlaybackSpan',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.UUIDField(default=uuid.uuid4)),
                ('started_at', models.DateTimeField(db_index=True)),
                ('start_seconds', models.FloatField()),
                ('end_seconds', models.FloatField()),
                ('activity', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='playback_spans', to='courses.activity')),
                ('learner', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='playback_spans', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='SlideChange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('slide_number', models.PositiveSmallIntegerField()),
                ('meeting', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='slide_changes', to='lessons.meeting')),
                ('slides', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='lessons.mediafile')),
            ],
            options={
                'ordering': ['at'],
            },
        ),
        migrations.AddConstraint(
            model_name='mediafile',
            constraint=models.UniqueConstraint(condition=models.Q(('is_ready', True)), fields=('activity', 'kind'), name='one_ready_file_per_kind'),
        ),
        migrations.AddConstraint(
            model_name='meeting',
            constraint=models.UniqueConstraint(condition=models.Q(('ended_at', None)), fields=('activity',), name='one_open_meeting_per_activity'),
        ),
        migrations.AddConstraint(
            model_name='playbackspan',
            constraint=models.UniqueConstraint(fields=('learner', 'key'), name='one_span_per_key'),
        ),
    ]
