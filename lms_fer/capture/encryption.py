"""AES-GCM encryption of queued images. No key is ever stored in the database.

A database keeps deleted rows in its log and free pages. So each image has its own key in
settings.IMAGE_KEY_DIR, which is destroyed when the image leaves the queue. The static key,
settings.IMAGE_KEY, encrypts if there is no such directory, and decrypts older versions' images.
"""

import hashlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings

from lms_fer import key_files
from lms_fer.secret_files import get_or_create_secret

NONCE_BYTES = 12
# Under a single-use key, the nonce is preceded by HEADER_MAGIC and the key's reference.
HEADER_MAGIC = b"lms-fer:"
HEADER_BYTES = len(HEADER_MAGIC) + key_files.REFERENCE_LENGTH

get_key_issuer = cache(key_files.KeyIssuer)


def derive_static_key() -> bytes:
    return hashlib.sha256(settings.IMAGE_KEY.encode()).digest()


def compute_fingerprint(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()[:16]


def get_static_key_id() -> str:
    return compute_fingerprint(derive_static_key())


@cache
def get_directory_id(directory: Path) -> str:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return compute_fingerprint(get_or_create_secret(directory / "id").encode())


def get_key_id() -> str:
    """Return a fingerprint of the key directory or static key that this process encrypts with."""
    directory = settings.IMAGE_KEY_DIR
    return get_directory_id(directory) if directory else get_static_key_id()


def get_readable_key_ids() -> set[str]:
    return {get_key_id(), get_static_key_id()}


def get_key_reference(encrypted_image: bytes | memoryview) -> str | None:
    """Return the reference in the header of `encrypted_image`, or None under the static key."""
    header = bytes(encrypted_image[:HEADER_BYTES])
    return header.removeprefix(HEADER_MAGIC).decode() if header.startswith(HEADER_MAGIC) else None


def encrypt_image(image: bytes) -> bytes:
    """Return any header, a random nonce and the ciphertext of `image`.

    Call it in the transaction that queues the result: an unreferenced key is soon destroyed.
    """
    if settings.IMAGE_KEY_DIR:
        reference, key = get_key_issuer(settings.IMAGE_KEY_DIR).issue_key()
        header = HEADER_MAGIC + reference.encode()
    else:
        header, key = b"", derive_static_key()
    nonce = os.urandom(NONCE_BYTES)
    return header + nonce + AESGCM(key).encrypt(nonce, image, None)


def decrypt_image(encrypted_image: bytes | memoryview) -> bytes:
    payload = memoryview(encrypted_image)
    if reference := get_key_reference(payload):
        assert settings.IMAGE_KEY_DIR  # `lease_images` selects only readable key ids
        key = key_files.read_key(settings.IMAGE_KEY_DIR, reference)
        payload = payload[HEADER_BYTES:]
    else:
        key = derive_static_key()
    return AESGCM(key).decrypt(payload[:NONCE_BYTES], payload[NONCE_BYTES:], None)


def destroy_keys(references: Iterable[str]) -> None:
    if settings.IMAGE_KEY_DIR:
        key_files.destroy_keys(settings.IMAGE_KEY_DIR, references)
