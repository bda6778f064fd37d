from importlib import import_module

from django.apps import AppConfig


class PrivacyConfig(AppConfig):
    name = "lms_fer.privacy"

    def ready(self) -> None:
        import_module("lms_fer.privacy.services.receivers")
