"""Single-use encryption keys, stored in files so that each can be destroyed by overwriting it.

A key file holds KEYS_PER_FILE random keys, so that one fsync serves many uploads. A key's reference
is its file's name followed by its index, all in hexadecimal. A destroyed key is all zeros.
Keys are only ever zeroed in place, so processes that share a directory need no lock.
"""

import contextlib
import os
import secrets
import threading
import time
from collections.abc import Container, Iterable
from pathlib import Path

KEY_BYTES = 32
KEYS_PER_FILE = 1024
DESTROYED_KEY = bytes(KEY_BYTES)
TIMESTAMP_LENGTH = 8
FILE_NAME_LENGTH = 16
REFERENCE_LENGTH = 20
# A file's keys are issued for ISSUE_SECONDS. The rest of RETIREMENT_SECONDS covers the commit of
# the last row that references one, and clock skew between machines.
ISSUE_SECONDS = 60
RETIREMENT_SECONDS = 300


class MissingKeyError(LookupError):
    def __init__(self, directory: Path, reference: str) -> None:
        super().__init__(f"The key {reference} in {directory} is missing or destroyed.")


class KeyIssuer:
    """Issues each key of this process's current file in `directory` once. Thread-safe."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.lock = threading.Lock()
        self.file_name = ""
        self.next_index = KEYS_PER_FILE

    def issue_key(self) -> tuple[str, bytes]:
        """Return the reference and the value of an unused key that is durably stored."""
        with self.lock:
            if self.next_index < KEYS_PER_FILE and get_age(self.file_name) < ISSUE_SECONDS:
                with contextlib.suppress(MissingKeyError):
                    return self.read_next_key()
            self.file_name = create_key_file(self.directory)
            self.next_index = 0
            return self.read_next_key()

    def read_next_key(self) -> tuple[str, bytes]:
        reference = format_reference(self.file_name, self.next_index)
        self.next_index += 1
        return reference, read_key(self.directory, reference)


def format_reference(file_name: str, index: int) -> str:
    return f"{file_name}{index:04x}"


def locate_key(directory: Path, reference: str) -> tuple[Path, int]:
    """Return the path and the byte offset of the key `reference`."""
    file_name, index = reference[:FILE_NAME_LENGTH], int(reference[FILE_NAME_LENGTH:], 16)
    return directory / file_name, index * KEY_BYTES


def get_age(file_name: str) -> float:
    """Return the age of the key file in seconds. A time in the future counts as age too."""
    return abs(time.time() - int(file_name[:TIMESTAMP_LENGTH], 16))


def create_key_file(directory: Path) -> str:
    file_name = f"{int(time.time()):08x}{secrets.token_hex(4)}"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = directory / file_name
    path.touch(mode=0o600, exist_ok=False)
    with path.open("wb") as file:
        file.write(os.urandom(KEYS_PER_FILE * KEY_BYTES))
        file.flush()
        os.fsync(file)
    if os.name == "posix":  # Windows cannot open a directory
        directory_descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(directory_descriptor)
        finally:
            os.close(directory_descriptor)
    return file_name


def read_key(directory: Path, reference: str) -> bytes:
    path, offset = locate_key(directory, reference)
    with contextlib.suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        file.seek(offset)
        if (key := file.read(KEY_BYTES)) not in (DESTROYED_KEY, b""):
            return key
    raise MissingKeyError(directory, reference)


def destroy_keys(directory: Path, references: Iterable[str]) -> None:
    """Overwrite the keys `references`. `retire_key_file` repeats this durably."""
    for reference in references:
        path, offset = locate_key(directory, reference)
        with contextlib.suppress(FileNotFoundError), path.open("r+b", buffering=0) as file:
            file.seek(offset)
            file.write(DESTROYED_KEY)


def list_retired_files(directory: Path) -> list[Path]:
    """Return the key files that no uncommitted row can reference."""
    paths = directory.glob("[0-9a-f]" * FILE_NAME_LENGTH)
    return [path for path in paths if get_age(path.name) >= RETIREMENT_SECONDS]


def retire_key_file(path: Path, used_references: Container[str]) -> None:
    """Destroy the keys in `path` except `used_references`, and delete it if it has none of them."""
    unused_indices = [
        index
        for index in range(KEYS_PER_FILE)
        if format_reference(path.name, index) not in used_references
    ]
    with contextlib.suppress(FileNotFoundError), path.open("r+b", buffering=0) as file:
        content = file.read()
        for index in unused_indices:
            offset = index * KEY_BYTES
            if any(content[offset : offset + KEY_BYTES]):
                file.seek(offset)
                file.write(DESTROYED_KEY)
        os.fsync(file)  # otherwise deleting the file could discard the zeros unwritten
    if len(unused_indices) == KEYS_PER_FILE:
        path.unlink(missing_ok=True)
