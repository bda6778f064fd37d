"""Reads backups and SQLite files as {table: [row, ...]}, without importing `lms_fer`."""

import contextlib
import json
import sqlite3
import zipfile

# RenameModel rewrites the names in these tables, so only their ids are compared.
MODEL_NAME_TABLES = {"django_content_type", "auth_permission"}
# Migrations drop the rollups' `steps`, and set `stale_from` to recompute them from observations.
CACHE_STATE_COLUMNS = {"stale_from", "steps"}


def read_backup_tables(path):
    with zipfile.ZipFile(path) as archive:
        return {
            table_name: [
                dict(zip(metadata["columns"], row, strict=True))
                for batch in archive.read(f"{table_name}.jsonl").splitlines()
                for row in json.loads(batch)
            ]
            for table_name, metadata in json.loads(archive.read("contents.json"))["tables"].items()
        }


def read_sqlite_tables(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.row_factory = sqlite3.Row
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
        return {
            table_name: list(map(dict, connection.execute(f'SELECT * FROM "{table_name}"')))
            for (table_name,) in connection.execute(query).fetchall()
        }


def assert_rows_preserved(old_tables, new_tables):
    """Assert that `new_tables` contains each row of `old_tables`, ignoring added columns."""
    for table_name, old_rows in old_tables.items():
        columns = ["id"] if table_name in MODEL_NAME_TABLES else next(iter(old_rows), [])
        columns = [column for column in columns if column not in CACHE_STATE_COLUMNS]
        new_values = [[row[column] for column in columns] for row in new_tables[table_name]]
        for row in old_rows:
            assert [row[column] for column in columns] in new_values, (table_name, row)
