from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('capture', '0007_image_key_and_expression_deletion'),
    ]

    operations = [
        migrations.AddField(
            model_name='snapshot',
            name='baseline',
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name='snapshot',
            name='measures',
            field=models.JSONField(null=True),
        ),
    ]
