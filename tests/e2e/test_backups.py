import contextlib
import sqlite3
import stat
from pathlib import Path

import pytest

from tests.support.commands import get_command_output, run_command
from tests.support.processes import DemoServer, PostgresServer, is_listening
from tests.support.stored_data import assert_rows_preserved, read_backup_tables
from tests.support.waiting import wait_until

FIRST_RELEASE_BACKUP = Path(__file__).parent / "stored" / "first-release.zip"


def count_rows(backup_path):
    return {name: len(rows) for name, rows in read_backup_tables(backup_path).items()}


def test_running_site_moves_from_sqlite_to_postgresql_and_back(tmp_path, analyzer):
    sqlite_backup = tmp_path / "sqlite.zip"
    postgres_backup = tmp_path / "postgres.zip"
    with contextlib.ExitStack() as cleanup:
        # With REDIS_URL set and no worker, the image stays queued.
        source_server = DemoServer(
            tmp_path / "source", cleanup, REDIS_URL=f"redis+socket://{tmp_path}/none"
        )
        session = source_server.start_session("learner")
        source_server.upload_snapshot("learner", session, 0)
        report = source_server.request_api("instructor", "GET", "courses/1/report/").json()
        get_command_output(tmp_path / "source", "backup", sqlite_backup)
        source_server.server.kill()
        assert stat.S_IMODE(sqlite_backup.stat().st_mode) == 0o600

        log_option = ["--revocation-log", tmp_path / "source" / "revocations.jsonl"]
        url = cleanup.enter_context(PostgresServer()).url
        get_command_output(tmp_path, "migrate", DATABASE_URL=url)
        get_command_output(tmp_path, "restore", sqlite_backup, *log_option, DATABASE_URL=url)
        get_command_output(tmp_path, "backup", postgres_backup, DATABASE_URL=url)
        assert count_rows(postgres_backup) == count_rows(sqlite_backup)
        get_command_output(tmp_path / "sqlite", "restore", postgres_backup, "--nothing-revoked")
        for name, database_url in (("postgres", url), ("sqlite", "")):
            restored_server = DemoServer(
                tmp_path / name, cleanup, use_template=False, DATABASE_URL=database_url
            )
            restored_server.metadata = source_server.metadata  # reuse the API tokens
            assert (
                restored_server.request_api("instructor", "GET", "courses/1/report/").json()
                == report
            )
            assert [row["status"] for row in restored_server.get_timeline("learner", session)] == [
                "failed"
            ]
            assert restored_server.upload_snapshot("learner", session, 1).status_code == 202


@pytest.fixture(scope="module")
def restored_directory(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("restored")
    get_command_output(data_directory, "restore", FIRST_RELEASE_BACKUP, "--nothing-revoked")
    return data_directory


def test_first_release_backup_keeps_every_row_after_migrations(restored_directory, tmp_path):
    get_command_output(restored_directory, "backup", tmp_path / "current.zip")
    old_tables = read_backup_tables(FIRST_RELEASE_BACKUP)
    assert len(old_tables["capture_snapshot"]) > 20
    assert_rows_preserved(old_tables, read_backup_tables(tmp_path / "current.zip"))


def test_backup_does_not_overwrite_existing_file(restored_directory, tmp_path):
    path = tmp_path / "backup.zip"
    path.write_text("original")
    assert "exists already" in run_command(restored_directory, "backup", path).stderr
    assert path.read_text() == "original"


def test_restore_rejects_database_with_users(restored_directory):
    assert "is not empty" in run_command(restored_directory, "restore", FIRST_RELEASE_BACKUP).stderr


def test_restore_rejects_truncated_file(tmp_path):
    path = tmp_path / "truncated.zip"
    path.write_bytes(FIRST_RELEASE_BACKUP.read_bytes()[:-100])
    assert "is corrupt" in run_command(tmp_path, "restore", path).stderr


def test_server_applies_logged_erasure_to_database_restored_from_a_copy(tmp_path, analyzer):
    with contextlib.ExitStack() as cleanup:
        demo = DemoServer(tmp_path, cleanup, REDIS_URL=f"redis+socket://{tmp_path}/none")
        session = demo.start_session("learner")
        database_path = tmp_path / "lms-fer.sqlite3"
        with contextlib.closing(sqlite3.connect(database_path)) as database:
            database.execute("VACUUM INTO ?", [str(tmp_path / "copy")])
        demo.request_api("learner", "DELETE", "me/data/").raise_for_status()
        demo.server.kill()
        wait_until(lambda: not is_listening(demo.port))
        for path in tmp_path.glob(f"{database_path.name}*"):
            path.unlink()
        (tmp_path / "copy").rename(database_path)
        demo.server.start()
        demo.wait_until_ready()
        assert demo.get_observations_by_session("learner") == []
        assert demo.upload_snapshot("learner", session, 0).status_code == 410
