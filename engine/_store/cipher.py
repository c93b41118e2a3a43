"""Encryption at rest."""

import hmac
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from cryptography.fernet import Fernet, InvalidToken
from filelock import FileLock
from pydantic import BaseModel

from emotone.engine._conversation import Conversation, person
from emotone.engine._errors import StoreError

Record = TypeVar("Record", bound=BaseModel)

_RESTORE = "Restore the key from your backup, or move the database away to start afresh. Nothing was changed."
WRONG_KEY = f"The key does not fit this database. {_RESTORE}"


class Cipher:
    def __init__(self, key: str) -> None:
        try:
            self._fernet = Fernet(key)
        except ValueError:
            raise StoreError(f"The store's key is not 32 bytes in URL-safe base64. {_RESTORE}") from None
        self._digest_key = hmac.digest(key.strip().encode(), b"user digests", "sha256")

    def seal(self, content: str | BaseModel) -> bytes:
        return self._fernet.encrypt((content if isinstance(content, str) else content.model_dump_json()).encode())

    def open_text(self, sealed: bytes) -> str:
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise StoreError(WRONG_KEY) from None

    def fits(self, sealed: bytes) -> bool:
        with suppress(InvalidToken):
            self._fernet.decrypt(sealed)
            return True
        return False

    def open(self, sealed: bytes, record: type[Record]) -> Record:
        return record.model_validate_json(self.open_text(sealed))

    def owner(self, conversation: Conversation) -> str:
        """Stands for the user in every table, so that the database alone does not say who talked to the bot."""
        return hmac.digest(self._digest_key, json.dumps(person(conversation)).encode(), "sha256").hex()


def ensure_key(path: Path, *, may_create: bool) -> str:
    try:
        if may_create and not path.exists():
            _write_new_key(path)
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        raise StoreError(f"The database is encrypted, and its key file {path} is missing. {_RESTORE}") from None
    except OSError as error:
        raise StoreError(
            f"Cannot use {error.filename or path}: {error.strerror}. Fix its permissions, or change store.key_file."
        ) from None


def _write_new_key(path: Path) -> None:
    """Write a key that only its owner can read, whole or not at all. Two first runs at once end up with one."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_name(f"{path.name}.lock")):
        if path.exists():
            return
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(Fernet.generate_key() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(path)
