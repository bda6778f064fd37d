from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in


class OperationsConfig(AppConfig):
    name = "lms_fer.operations"

    def ready(self) -> None:
        user_logged_in.connect(check_restore_hold)


def check_restore_hold(**kwargs: object) -> None:
    # Imported on use, so that every command does not load the services at startup.
    from lms_fer.operations.backups import hold

    hold.require_no_hold()
