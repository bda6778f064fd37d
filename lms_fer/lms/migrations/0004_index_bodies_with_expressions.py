from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('capture', '0006_session_login_and_page'),
        ('lms', '0003_assign_deployments'),
        ('reports', '0002_rename_rollup_models'),
    ]

    operations = [
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(condition=models.Q(('has_expressions', True)), fields=['endpoint'], name='bodies_with_expressions'),
        ),
    ]
