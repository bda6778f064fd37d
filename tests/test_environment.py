import os

from django.db import connection


def test_database_vendor_follows_postgresql_option(db, pytestconfig):
    uses_postgresql = pytestconfig.getoption("postgresql") or os.environ.get("TEST_DATABASE_URL")
    connection.ensure_connection()
    assert connection.vendor == ("postgresql" if uses_postgresql else "sqlite")
