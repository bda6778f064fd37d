import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lms_fer.settings")
django.setup()

from lms_fer.operations.jobs import threads  # noqa: E402 (after django.setup)
from lms_fer.operations.server import asgi_handler, image_permission  # noqa: E402

application = image_permission.ImagePermissionMiddleware(asgi_handler.BufferingASGIHandler())
threads.start_job_threads()
