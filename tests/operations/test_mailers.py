import pytest
from django.core import mail

from lms_fer.mailers import SMTP_TIMEOUT_SECONDS, parse_email_url


def send_message(settings, url):
    settings.MAILERS = {"default": parse_email_url(url)}
    return mail.send_mail("Daily digest", "Body", None, ["teacher@school.example"])


@pytest.mark.parametrize(
    ("url", "expected_options"),
    [
        (
            "smtp+tls://user:password@mail.example.edu:587",
            {"port": 587, "username": "user", "password": "password", "use_tls": True},
        ),
        ("smtps://mail.example.edu:2525", {"port": 2525, "use_tls": True, "use_ssl": False}),
        ("smtp+ssl://mail.example.edu:465", {"port": 465, "use_tls": False, "use_ssl": True}),
        ("smtp://mail.example.edu", {"port": 25, "username": None, "use_tls": False}),
        ("smtp://mail.example.edu:587?email_use_tls=1", {"use_tls": True}),
        ("smtp://a%40b:p%2F1@mail.example.edu", {"username": "a@b", "password": "p/1"}),
    ],
)
def test_smtp_url_configures_backend(settings, url, expected_options):
    settings.MAILERS = {"default": parse_email_url(url)}
    backend = mail.mailers.default
    assert backend.host == "mail.example.edu"
    assert backend.timeout == SMTP_TIMEOUT_SECONDS
    assert {name: getattr(backend, name) for name in expected_options} == expected_options


def test_filemail_url_writes_message_to_directory(settings, tmp_path):
    send_message(settings, f"filemail:///{tmp_path}")
    [message_file] = tmp_path.iterdir()
    assert "Subject: Daily digest" in message_file.read_text()


def test_consolemail_url_prints_message(settings, capsys):
    send_message(settings, "consolemail://")
    assert "Subject: Daily digest" in capsys.readouterr().out


def test_dummymail_url_discards_message(settings, mailoutbox):
    assert send_message(settings, "dummymail://") == 1
    assert mailoutbox == []
