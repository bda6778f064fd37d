"""Secrets that the service generates and stores in its data directory."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path


def get_or_create_secret(
    path: Path, generate: Callable[[], str] = lambda: secrets.token_urlsafe(48)
) -> str:
    if not path.exists():
        # os.link is atomic and never overwrites, so concurrent processes read the same secret.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as temporary_file:
            temporary_file.write(generate())
            temporary_file.flush()
            os.fsync(temporary_file)
            with contextlib.suppress(FileExistsError):
                os.link(temporary_file.name, path)
    return path.read_text().strip()
