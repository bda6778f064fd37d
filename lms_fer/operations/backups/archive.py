"""Backups: ZIP archives of the tables, in one format for SQLite and PostgreSQL.

CONTENTS_FILE lists the applied migrations. A restore migrates to that schema, loads the rows and
then applies the remaining migrations, so any later version of lms-fer can restore the backup.
"""

import base64
import contextlib
import json
import tempfile
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model

from lms_fer.operations.backups import media
from lms_fer.revocations.models import Revocation, RevocationKind
from lms_fer.revocations.services import log as revocation_log
from lms_fer_ml.errors import InputError

FORMAT_VERSION = 2  # adds media files, and `revocation_id` in CONTENTS_FILE
CONTENTS_FILE = "contents.json"
# Backups omit queued images, sign-ins, and the state of one machine's processes.
EXCLUDED_TABLES = {
    "capture_waitingimage",
    "handwriting_waitingpage",
    "django_session",
    "lms_signinlink",
    "courses_formsubmission",
    "operations_jobstate",
    "capture_siteimagekey",
}
ROW_BATCH_SIZE = 2000

type Migration = tuple[str, str]


def get_backup_models(migrations: list[Migration]) -> list[type[Model]]:
    """Return the models not in EXCLUDED_TABLES, in their state after `migrations`."""
    project_state = MigrationExecutor(connection).loader.project_state(migrations)
    models = project_state.apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.db_table not in EXCLUDED_TABLES]


def disable_idle_timeout() -> None:
    """Let the current transaction outlast slow file I/O."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")


@contextlib.contextmanager
def snapshot_transaction() -> Iterator[None]:
    """Read with snapshot isolation. `transaction.atomic` would block writers on SQLite."""
    transaction_mode = (
        "DEFERRED" if connection.vendor == "sqlite" else "ISOLATION LEVEL REPEATABLE READ"
    )
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN {transaction_mode}")
        try:
            disable_idle_timeout()
            yield
        finally:
            cursor.execute("ROLLBACK")


def encode_value(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def write_table(archive: zipfile.ZipFile, model: type[Model]) -> dict[str, Any]:
    """Write the rows of `model`, and return its entry for CONTENTS_FILE."""
    columns = [field.attname for field in model._meta.concrete_fields]
    rows = model._base_manager.order_by().values_list(*columns).iterator(ROW_BATCH_SIZE)
    row_count = 0
    with archive.open(f"{model._meta.db_table}.jsonl", "w", force_zip64=True) as file:
        while batch := list(islice(rows, ROW_BATCH_SIZE)):
            file.write(json.dumps(batch, default=encode_value).encode() + b"\n")
            row_count += len(batch)
    return {"columns": columns, "rows": row_count}


def write_backup(path: Path) -> int:
    """Write the backup to `path` atomically, with mode 0600, and return the row count."""
    loader = MigrationExecutor(connection).loader
    migrations = sorted(set(loader.applied_migrations))
    if not migrations:
        raise InputError("The database is empty. Check LMS_FER_DATA_DIR and DATABASE_URL.")
    require_known_migrations(migrations)
    # A log that contains this entry also contains every revocation that follows the backup.
    backup_entry = Revocation(kind=RevocationKind.BACKUP)
    revocation_log.append_entries([backup_entry])
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
        temporary_path = Path(temporary_directory, "backup.zip")
        temporary_path.touch(mode=0o600)
        with zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with snapshot_transaction():
                tables = {
                    model._meta.db_table: write_table(archive, model)
                    for model in get_backup_models(migrations)
                }
            media.write_media_files(archive)
            contents = {
                "format": FORMAT_VERSION,
                "revocation_id": str(backup_entry.pk),
                "migrations": migrations,
                "tables": tables,
            }
            archive.writestr(CONTENTS_FILE, json.dumps(contents, indent=1))
        temporary_path.replace(path)
    return sum(table["rows"] for table in tables.values())


def require_known_migrations(migrations: list[Migration]) -> None:
    if unknown_migrations := set(migrations) - set(
        MigrationExecutor(connection).loader.graph.nodes
    ):
        migration_names = ", ".join(sorted(map(".".join, unknown_migrations)))
        raise InputError(
            f"The data needs a newer version of lms-fer, with the migrations {migration_names}."
        )


def read_contents(archive: zipfile.ZipFile) -> dict[str, Any]:
    """Return CONTENTS_FILE. Raise InputError if this version cannot restore `archive`."""
    contents = json.loads(archive.read(CONTENTS_FILE))
    if contents["format"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{archive.filename} has backup format {contents['format']}; this version of lms-fer "
            f"reads formats up to {FORMAT_VERSION}. Upgrade first."
        )
    contents["migrations"] = [(app, name) for app, name in contents["migrations"]]
    require_known_migrations(contents["migrations"])
    return contents


def reset_schema(migrations: list[Migration]) -> None:
    """Unapply every migration, and then apply `migrations`."""
    executor = MigrationExecutor(connection)
    executor.migrate([(app, None) for app in executor.loader.migrated_apps])
    executor = MigrationExecutor(connection)
    full_plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [
        (migration, False)
        for migration, _ in full_plan
        if (migration.app_label, migration.name) in migrations
    ]
    executor.migrate(migrations, plan)


def load_tables(
    archive: zipfile.ZipFile, tables: dict[str, Any], migrations: list[Migration]
) -> None:
    reset_schema(migrations)
    models = get_backup_models(migrations)
    quote_name = connection.ops.quote_name
    # Foreign keys are checked when the transaction ends, so tables load in any order.
    with transaction.atomic(), connection.cursor() as cursor:
        disable_idle_timeout()
        for model in models:
            table_name = model._meta.db_table
            fields: list[Any] = [
                model._meta.get_field(name) for name in tables[table_name]["columns"]
            ]
            columns_sql = ", ".join(quote_name(field.column) for field in fields)
            insert_sql = (
                f"INSERT INTO {quote_name(table_name)} ({columns_sql}) "
                f"VALUES ({', '.join(['%s'] * len(fields))})"
            )
            with archive.open(f"{table_name}.jsonl") as file:
                for batch in map(json.loads, file):
                    cursor.executemany(
                        insert_sql,
                        [list(map(decode_value, fields, row, strict=True)) for row in batch],
                    )
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def decode_value(field: Any, value: Any) -> Any:
    return None if value is None else field.get_db_prep_save(field.to_python(value), connection)
