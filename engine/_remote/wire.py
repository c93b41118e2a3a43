"""What bots and workers send each other, and under which names."""

import base64
import hmac
from typing import TypeVar

from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel, ValidationError

from emotone.engine._protocol import Alarm, Request, Response

FORMAT = 1
"""A new field with a default needs no new format: an older reader skips it, and a newer one fills it in."""

STREAM_PREFIX = "emotone-"
CONSUMER = "workers"


class RemoteJob(BaseModel, frozen=True, hide_input_in_errors=True):
    id: str
    request: Request
    reply_to: str = ""
    seconds: float = 0
    """The longest that the bot will wait."""


class RemoteOutcome(BaseModel, frozen=True, hide_input_in_errors=True):
    id: str
    """The job's id. It is encrypted with the reply, so that no reply can be passed off as another user's."""
    response: Response | None = None
    alarm: Alarm | None = None
    crisis: bool = False
    """All that an older process says or reads of the alarm."""
    failure: str | None = None


Envelope = TypeVar("Envelope", RemoteJob, RemoteOutcome)


class Wire:
    """The format and a digest of the key are in every name, so a worker never takes a job that it cannot read."""

    def __init__(self, key: str) -> None:
        def derive(purpose: bytes) -> bytes:
            return hmac.digest(key.encode(), purpose, "sha256")

        self._fernet = Fernet(base64.urlsafe_b64encode(derive(b"queue")))
        name = f"v{FORMAT}-{derive(b'queue name').hex()[:12]}"
        self.stream = STREAM_PREFIX + name
        self.jobs = f"emotone.{name}.jobs"
        self.screenings = f"emotone.{name}.screenings"
        self.cancellations = f"emotone.{name}.cancellations"
        self.roll_call = f"emotone.{name}.roll-call"
        self.full_roll_call = f"emotone.{name}.full-roll-call"
        """Reaches every worker, for when the one that NATS picked for `roll_call` has frozen."""

    def seal(self, envelope: RemoteJob | RemoteOutcome) -> bytes:
        return self._fernet.encrypt(envelope.model_dump_json().encode())

    def open(self, sealed: bytes, kind: type[Envelope]) -> Envelope | None:
        """None for what was not sealed with our key, or is of another kind."""
        try:
            return kind.model_validate_json(self._fernet.decrypt(sealed))
        except (InvalidToken, ValidationError):
            return None
