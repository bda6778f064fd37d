import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('courses', '0005_consent_covers_playback'),
    ]

    operations = [
        migrations.CreateModel(
            name='Department',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200, unique=True, verbose_name='name')),
                ('digested_week', models.DateField(null=True)),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='OidcProvider',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, verbose_name='name on the sign-in button')),
                ('issuer', models.CharField(max_length=255, verbose_name='issuer')),
                ('client_id', models.CharField(max_length=255, verbose_name='client ID')),
                ('client_secret', models.CharField(max_length=1000, verbose_name='client secret')),
                ('groups_claim', models.CharField(default='groups', max_length=200, verbose_name='groups claim')),
                ('extra_scopes', models.CharField(blank=True, max_length=200, verbose_name='extra scopes')),
                ('metadata', models.JSONField(default=dict)),
                ('auth_method', models.CharField(default='client_secret_basic', max_length=30)),
                ('allows_passwords', models.BooleanField(default=True)),
            ],
        ),
        migrations.AddField(
            model_name='person',
            name='wants_department_digest',
            field=models.BooleanField(db_default=True, default=True, verbose_name='Email me a weekly digest of my departments'),
        ),
        migrations.AlterField(
            model_name='outgoingmail',
            name='kind',
            field=models.CharField(choices=[('invitation', 'Invitation'), ('password_reset', 'Password reset'), ('digest', 'Digest'), ('department_digest', 'Weekly digest')], max_length=20),
        ),
        migrations.AddField(
            model_name='course',
            name='department',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='courses', to='courses.department'),
        ),
        migrations.AddField(
            model_name='outgoingmail',
            name='department',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='mails', to='courses.department'),
        ),
        migrations.CreateModel(
            name='GroupMapping',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('group', models.CharField(max_length=255, verbose_name='group')),
                ('role', models.CharField(choices=[('admin', 'Admin'), ('instructor', 'Instructor'), ('manager', 'Manager')], max_length=10, verbose_name='role')),
                ('department', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='group_mappings', to='courses.department')),
            ],
            options={
                'ordering': ['group', 'id'],
            },
        ),
        migrations.CreateModel(
            name='DepartmentManager',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('department', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='managers', to='courses.department')),
                ('person', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='manager_roles', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('department', 'person'), name='unique_manager')],
            },
        ),
        migrations.CreateModel(
            name='OidcIdentity',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('issuer', models.CharField(max_length=255)),
                ('subject', models.CharField(max_length=255)),
                ('groups', models.JSONField(default=list)),
                ('signed_in_at', models.DateTimeField(null=True)),
                ('person', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='oidc_identity', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('issuer', 'subject'), name='unique_oidc_subject')],
            },
        ),
    ]
