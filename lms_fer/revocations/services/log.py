"""The revocation log: an append-only file with one JSON object per line.

An entry is inserted in the transaction that it describes, and appended to the file after the
commit. So the file has no entry for a rolled-back transaction, and a crash loses none.
"""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction

from lms_fer.revocations.models import Revocation, RevocationKind
from lms_fer_ml.errors import InputError

FLUSH_BATCH_SIZE = 500
ENTRY_PREFIX = b'{"id"'

is_recording = ContextVar("is_recording", default=True)


def hash_identity(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def get_person_keys(person: Any) -> list[str]:
    """Return digests that identify `person` in any backup. A restore reuses primary keys."""
    keys = [hash_identity(person.username)]
    if person.is_lms_user:  # provisioning after a restore generates a different username
        keys.append(hash_identity(person.link.platform.issuer, person.link.subject))
    return keys


def record_revocation(kind: RevocationKind, person: Any = None, **arguments: Any) -> Revocation:
    """Record an action that a restore must not undo. Call it in the action's transaction."""
    if person is not None:
        arguments["person"] = get_person_keys(person)
    entry = Revocation(kind=kind, arguments=arguments)
    if is_recording.get():
        entry.save(force_insert=True)
        transaction.on_commit(flush_log, robust=True)
    return entry


@contextlib.contextmanager
def suspend_recording() -> Iterator[None]:
    """Disable `record_revocation`, so that applying an entry does not record another."""
    with is_recording.set(False):
        yield


def flush_log() -> None:
    """Append the entries whose `is_logged` is False. Concurrent calls may append duplicates."""
    while entries := list(Revocation.objects.filter(is_logged=False)[:FLUSH_BATCH_SIZE]):
        append_entries(entries)
        Revocation.objects.filter(pk__in=[entry.pk for entry in entries]).update(is_logged=True)


def encode_entry(entry: Revocation) -> str:
    fields = {"id": str(entry.pk), "at": entry.at.isoformat(), "kind": entry.kind}
    return json.dumps({**fields, "arguments": entry.arguments})


def append_entries(entries: Iterable[Revocation]) -> None:
    # The leading newline terminates a line that an interrupted write left incomplete.
    content = "".join(f"\n{encode_entry(entry)}" for entry in entries) + "\n"
    with open(
        settings.REVOCATION_LOG, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)
    ) as file:
        file.write(content.encode())
        file.flush()
        os.fsync(file.fileno())


def read_entries(path: Path) -> dict[UUID, Revocation]:
    """Return the entries of the log at `path` by ID. Raise InputError if a line is corrupt."""
    entries = {}
    with path.open("rb") as file:
        for line_number, raw_line in enumerate(file, 1):
            line = raw_line.strip()
            try:
                fields = json.loads(line)
                entry = Revocation(
                    UUID(fields["id"]),
                    datetime.fromisoformat(fields["at"]),
                    fields["kind"],
                    fields["arguments"],
                    is_logged=True,
                )
            except (ValueError, KeyError, TypeError) as error:
                # After an interrupted write, flush_log appends the whole entry again.
                if ENTRY_PREFIX.startswith(line[: len(ENTRY_PREFIX)]) and not line.endswith(b"}}"):
                    continue
                raise InputError(
                    f"Line {line_number} of {path} is not a revocation log entry."
                ) from error
            entries[entry.pk] = entry
    return entries


def read_own_entries() -> dict[UUID, Revocation]:
    return read_entries(settings.REVOCATION_LOG) if settings.REVOCATION_LOG.exists() else {}


def import_log(path: Path) -> None:
    """Append the entries of the log at `path` that REVOCATION_LOG lacks."""
    own_entries = read_own_entries()
    append_entries(entry for entry in read_entries(path).values() if entry.pk not in own_entries)
