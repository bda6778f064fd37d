import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('courses', '0005_consent_covers_playback'),
        ('lms', '0001_initial'),
        ('sessions', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Membership',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('roster_role', models.CharField(choices=[('unlisted', 'Unlisted'), ('no_access', 'No Access'), ('learner', 'Learner'), ('instructor', 'Instructor')], default='unlisted', max_length=10)),
                ('instructor_until', models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='SignInLink',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(db_index=True, max_length=100)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name='linkedcourse',
            name='one_course_a_context',
        ),
        migrations.AddField(
            model_name='delivery',
            name='body',
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name='delivery',
            name='fingerprint',
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name='delivery',
            name='has_expressions',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='delivery',
            name='replaced_ids',
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name='delivery',
            name='revision',
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name='endpoint',
            name='is_disabled',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='endpoint',
            name='paused_until',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='endpoint',
            name='skip_alerts_before',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='endpoint',
            name='skip_sessions_before',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='linkedactivity',
            name='external_title',
            field=models.CharField(blank=True, db_default='', default='', max_length=200),
        ),
        migrations.AddField(
            model_name='linkedcourse',
            name='deployment_id',
            field=models.CharField(default='', max_length=255, null=True),
        ),
        migrations.AddField(
            model_name='linkedcourse',
            name='external_title',
            field=models.CharField(blank=True, db_default='', default='', max_length=200),
        ),
        migrations.AddField(
            model_name='linkedcourse',
            name='report_link_ids',
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name='linkedcourse',
            name='roster_warning',
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name='registration',
            name='authorization_server',
            field=models.CharField(blank=True, max_length=2000),
        ),
        migrations.AddConstraint(
            model_name='linkedcourse',
            constraint=models.UniqueConstraint(fields=('platform', 'external_id', 'deployment_id'), name='unique_context'),
        ),
        migrations.AddField(
            model_name='membership',
            name='course',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to='lms.linkedcourse'),
        ),
        migrations.AddField(
            model_name='membership',
            name='person',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='signinlink',
            name='person',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='signinlink',
            name='session',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='sessions.session'),
        ),
        migrations.AddConstraint(
            model_name='membership',
            constraint=models.UniqueConstraint(fields=('course', 'person'), name='unique_membership'),
        ),
        migrations.AddConstraint(
            model_name='signinlink',
            constraint=models.UniqueConstraint(fields=('session', 'key'), name='unique_sign_in_link'),
        ),
    ]
