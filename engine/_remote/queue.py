"""The bot's end of the JetStream work queue. It lives in memory, so a restart of NATS takes it away."""

from contextlib import suppress

from nats.aio.client import Client
from nats.errors import MaxPayloadError
from nats.js.api import DiscardPolicy, Header, RetentionPolicy, StorageType, StreamConfig
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError

from emotone.engine._errors import ModelError, QueueFullError
from emotone.engine._remote.connection import API_SECONDS, NATS_ERRORS
from emotone.engine._remote.wire import Wire

_CONFIGURED_OTHERWISE = 10058
_FULL = 10077
_SHORTEST_AGE_SECONDS = 0.1
"""The shortest expiry that NATS accepts."""


class WorkQueue:
    def __init__(self, client: Client, wire: Wire, size: int, seconds: float, serving: bool) -> None:
        self._client, self._serving = client, serving
        self._jetstream = client.jetstream(timeout=API_SECONDS)
        self._wire = wire
        self._config = StreamConfig(
            name=wire.stream,
            subjects=[f"{wire.jobs}.*"],
            retention=RetentionPolicy.WORK_QUEUE,
            storage=StorageType.MEMORY,
            max_msgs=size,
            discard=DiscardPolicy.NEW,
            max_age=max(seconds, _SHORTEST_AGE_SECONDS),
            duplicate_window=max(seconds, _SHORTEST_AGE_SECONDS),
        )

    async def declare(self) -> None:
        """Create or update the queue.

        The serving bot that started last sets its limits, and others leave them alone.
        """
        try:
            await self._jetstream.add_stream(self._config)
        except APIError as error:
            if error.err_code != _CONFIGURED_OTHERWISE:
                raise ModelError(f"NATS refuses the queue ({error.description}). Check its JetStream limits.") from None
            if self._serving:
                await self._jetstream.update_stream(self._config)

    async def offer(self, job_id: str, sealed: bytes, copy: int = 0) -> bool:
        """False if NATS did not confirm it. It is safe to repeat, as NATS takes each `copy` of a job once."""
        if not self._client.is_connected:
            return False
        headers = {Header.MSG_ID.value: f"{job_id}-{copy}"}
        with suppress(*NATS_ERRORS):
            try:
                await self._jetstream.publish(self._subject(job_id), sealed, headers=headers)
            except NoStreamResponseError:
                await self.declare()
                await self._jetstream.publish(self._subject(job_id), sealed, headers=headers)
            except MaxPayloadError:
                raise ModelError("A message is too large for NATS. Raise the server's max_payload.") from None
            except APIError as error:
                if error.err_code == _FULL:
                    raise QueueFullError("The workers' queue is full. Add workers.") from None
                raise ModelError(f"NATS refuses a request ({error.description}). Check its JetStream limits.") from None
            return True
        return False

    async def has_lost(self, job_id: str) -> bool:
        """Whether an unanswered job has left the queue: NATS restarted, or we missed the answer while disconnected."""
        if self._client.is_connected:
            with suppress(*NATS_ERRORS):
                try:
                    await self._jetstream.get_last_msg(self._wire.stream, self._subject(job_id))
                except NotFoundError:
                    return True
        return False

    async def withdraw(self, job_id: str) -> None:
        """Erase a job that nobody waits for, and stop its worker. If this fails, the job expires by itself."""
        if not self._client.is_connected:
            return
        with suppress(*NATS_ERRORS):
            stored = await self._jetstream.get_last_msg(self._wire.stream, self._subject(job_id))
            await self._jetstream.delete_msg(self._wire.stream, stored.seq or 0)
        with suppress(*NATS_ERRORS):
            await self._client.publish(self._wire.cancellations, job_id.encode())

    async def depth(self) -> float:
        """The jobs of all bots that wait or are being worked on. Not a number, if NATS cannot say."""
        try:
            return (await self._jetstream.stream_info(self._wire.stream)).state.messages
        except NotFoundError:
            return 0
        except NATS_ERRORS:
            return float("nan")

    def _subject(self, job_id: str) -> str:
        return f"{self._wire.jobs}.{job_id}"
