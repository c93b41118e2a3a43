"""The Responder of a bot whose model runs on workers."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from uuid import uuid4

from nats.aio.client import Client
from nats.aio.msg import Msg

from emotone.engine._errors import ModelError
from emotone.engine._protocol import Alarm, Request, Response, Turn, newest_turns
from emotone.engine._remote.connection import API_SECONDS, NATS_ERRORS, Servers, closed_for_good, connect
from emotone.engine._remote.queue import WorkQueue
from emotone.engine._remote.standby import Standby
from emotone.engine._remote.wire import RemoteJob, RemoteOutcome, Wire

GRACE_SECONDS = 5.0
"""For how long NATS, or every worker, may be away before users get an apology instead of a wait."""
CHECK_SECONDS = 1.0
_SCREENING_SECONDS = 5


@asynccontextmanager
async def open_remote(
    servers: Servers, key: str, size: int, seconds: float, *, serving: bool
) -> AsyncIterator["RemoteResponder"]:
    """`size` bounds the queue, and a request expires after `seconds`.

    Only a `serving` bot sets those limits at its start. Others create the queue when a request finds none.
    """
    async with connect(servers) as client:
        responder = RemoteResponder(client, Wire(key), size, seconds, serving)
        await responder.start()
        if serving:
            await responder.queue.declare()
        try:
            yield responder
        finally:
            await responder.drain()


class RemoteResponder:
    def __init__(self, client: Client, wire: Wire, size: int, seconds: float, serving: bool) -> None:
        self.queue = WorkQueue(client, wire, size, seconds, serving)
        self.name = wire.stream
        self.standby = Standby()
        self._client, self._wire, self._seconds = client, wire, seconds
        self._inbox = client.new_inbox()
        self._awaited: dict[str, asyncio.Future[RemoteOutcome]] = {}
        self._sending: set[asyncio.Task[None]] = set()
        self._missing: tuple[float, int] | None = None
        """Since when no worker has answered, and on which connection."""

    async def start(self) -> None:
        await self._client.subscribe(self._inbox, cb=self._receive)

    async def drain(self) -> None:
        await asyncio.gather(*self._sending)

    async def respond(self, request: Request) -> Response:
        job = RemoteJob(id=uuid4().hex, request=_for_travel(request), reply_to=self._inbox, seconds=self._seconds)
        answer = self._awaited[job.id] = asyncio.get_running_loop().create_future()
        # In a task of its own, which outlives a cancelled caller to withdraw the job.
        sending = asyncio.create_task(self._send(job, answer))
        self._sending.add(sending)
        sending.add_done_callback(self._sending.discard)
        outcome: RemoteOutcome = await answer
        if outcome.response is None:
            raise ModelError(f"A worker failed: {outcome.failure}")
        return outcome.response

    async def screen(self, text: str) -> Alarm | None:
        """Ask a worker directly, since the queue may be full. If none answers, this process reads it."""
        job = RemoteJob(id=uuid4().hex, request=Request((Turn("user", text),)))
        sealed = await self._ask(self._wire.screenings, self._wire.seal(job), _SCREENING_SECONDS)
        outcome = self._wire.open(sealed, RemoteOutcome) if sealed else None
        if outcome and outcome.id == job.id and outcome.failure is None:
            return outcome.alarm or (Alarm("suicide", sure=True) if outcome.crisis else None)
        return await self.standby.screen(text)

    async def forget(self, cache_key: str) -> None:
        """Workers cache nothing."""

    async def has_worker(self) -> bool:
        """NATS knows who is subscribed, and says at once if nobody is."""
        for subject in (self._wire.roll_call, self._wire.full_roll_call):
            if await self._ask(subject, b"", API_SECONDS) is not None:
                self._missing = None
                return True
        if self._missing is None or self._missing[1] != self._client.stats["reconnects"]:
            self._missing = time.monotonic(), self._client.stats["reconnects"]
        return False

    async def check(self) -> str:
        """Describe the queue. Raises ModelError if no worker serves it."""
        if not await self.has_worker():
            raise ModelError(_no_worker(self.name))
        return f"Workers serve the queue {self.name}, which holds {await self.queue.depth():.0f} requests."

    async def _send(self, job: RemoteJob, answer: asyncio.Future[RemoteOutcome]) -> None:
        try:
            sealed, copy, queued = self._wire.seal(job), 0, False
            if self._missing:
                await self._require_worker()
            while not answer.done():
                queued = queued or await self.queue.offer(job.id, sealed, copy)
                if (await asyncio.wait([answer], timeout=CHECK_SECONDS))[0]:
                    break
                await self._require_worker()
                if queued and await self.queue.has_lost(job.id):
                    copy, queued = copy + 1, False
        except Exception as error:
            if not answer.done():
                answer.set_exception(error)
        del self._awaited[job.id]
        if answer.cancelled() or answer.exception():
            await self.queue.withdraw(job.id)

    async def _require_worker(self) -> None:
        if self._client.is_closed:
            raise closed_for_good(self._client, "bot")
        if not await self.has_worker() and self._missing and time.monotonic() - self._missing[0] >= GRACE_SECONDS:
            raise ModelError(
                _no_worker(self.name) if self._client.is_connected else "NATS cannot be reached. Start it."
            )

    async def _ask(self, subject: str, payload: bytes, seconds: float) -> bytes | None:
        if self._client.is_connected:
            with suppress(*NATS_ERRORS):
                return (await self._client.request(subject, payload, seconds)).data
        return None

    async def _receive(self, message: Msg) -> None:
        outcome = self._wire.open(message.data, RemoteOutcome)
        if outcome and (answer := self._awaited.get(outcome.id)) and not answer.done():
            self._missing = None
            answer.set_result(outcome)


def _no_worker(queue: str) -> str:
    return f"No worker serves the queue {queue}. Run `emotone worker`, with the same model.remote and nats.key."


def _for_travel(request: Request) -> Request:
    """Without the conversation's name, and without history that no model would read."""
    return replace(request, turns=(*newest_turns(request.turns[:-1]), request.turns[-1]), cache_key=None)
