import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lms_fer.settings")
django_application = get_wsgi_application()

from lms_fer.operations.jobs import threads  # noqa: E402 (after django.setup)
from lms_fer.operations.server import wsgi_handler  # noqa: E402

application = wsgi_handler.require_complete_body(django_application)
threads.start_job_threads()
