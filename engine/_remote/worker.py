"""Runs a Responder for bots elsewhere."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig
from nats.js.errors import APIError, NotFoundError

from emotone.engine._errors import ModelError, describe, log_failure, logger
from emotone.engine._protocol import LocalResponder
from emotone.engine._remote.connection import (
    API_SECONDS,
    NATS_ERRORS,
    Servers,
    closed_for_good,
    connect,
    warn_of_strangers,
)
from emotone.engine._remote.wire import CONSUMER, RemoteJob, RemoteOutcome, Wire

SILENCE_SECONDS = 5.0
"""NATS gives a job to another worker when its own has been silent for this long."""
_DELIVERIES = 3
"""A job that kills its worker must not go on to kill them all."""
_PULL_SECONDS = 1
_RETRY_SECONDS = 0.2
_MOST_WORKERS = 10_000
_MOST_SCREENINGS = 64


@asynccontextmanager
async def join_workers(
    servers: Servers, key: str, model: AbstractAsyncContextManager[LocalResponder], room: int | None
) -> AsyncIterator["Worker"]:
    wire = Wire(key)
    # NATS comes first, so that a wrong address is reported before a long download.
    async with connect(servers) as client:
        await warn_of_strangers(client, wire)
        async with model as responder:
            yield Worker(client, wire, responder, room)


class Worker:
    def __init__(self, client: Client, wire: Wire, responder: LocalResponder, room: int | None) -> None:
        """`room` is how many requests it takes at once. Unset, it takes as many as its model has room for."""
        self.name = wire.stream
        self._client, self._wire, self._responder, self._room = client, wire, responder, room
        self._jetstream = client.jetstream(timeout=API_SECONDS)
        self._handling: set[asyncio.Task[None]] = set()
        self._answering: dict[asyncio.Task[RemoteOutcome], str] = {}
        self._refusal: str | None = None

    @property
    def busy(self) -> int:
        return len(self._handling)

    @property
    def room(self) -> int:
        return self._room or self._responder.room

    @property
    def connected(self) -> bool:
        return self._client.is_connected

    async def works(self) -> bool:
        return await self._responder.works()

    async def serve(self, stop: asyncio.Event) -> None:
        """Once `stop` is set, it takes no more jobs and finishes those in hand."""
        client, wire = self._client, self._wire
        await client.subscribe(wire.cancellations, cb=self._cancel)
        await client.subscribe(wire.screenings, CONSUMER, self._screen, pending_msgs_limit=_MOST_SCREENINGS)
        await client.subscribe(wire.roll_call, CONSUMER, _say_here)
        await client.subscribe(wire.full_roll_call, cb=_say_here)
        jobs = await self._jetstream.pull_subscribe_bind(CONSUMER, wire.stream)
        await self._join_queue()
        while not (stop.is_set() or client.is_closed):
            if self.busy >= self.room:
                await asyncio.wait(self._handling, return_when=asyncio.FIRST_COMPLETED)
            elif not await self._responder.works():  # A broken worker fails fast, and so would take most jobs.
                await asyncio.gather(*self._handling)
                raise ModelError("The model has stopped working, so this worker stops. Start it again.")
            elif message := await self._pull(jobs):
                task = asyncio.create_task(self._handle(message))
                self._handling.add(task)
                task.add_done_callback(self._handling.discard)
        await asyncio.gather(*self._handling)
        if not stop.is_set():
            raise closed_for_good(client, "worker")

    async def _pull(self, jobs: JetStreamContext.PullSubscription) -> Msg | None:
        """One at a time, so that NATS deals the jobs round the workers that have room."""
        if self._client.is_connected:
            with suppress(*NATS_ERRORS):
                return (await jobs.fetch(1, _PULL_SECONDS))[0]
        # Silence may also mean that NATS has restarted, and lost the queue.
        if not await self._join_queue():
            await asyncio.sleep(_RETRY_SECONDS)
        return None

    async def _join_queue(self) -> bool:
        """False until a bot has declared the queue, whose limits are the bots' to set."""
        if not self._client.is_connected:
            return False
        config = ConsumerConfig(
            durable_name=CONSUMER,
            ack_policy=AckPolicy.EXPLICIT,
            ack_wait=SILENCE_SECONDS,
            max_deliver=_DELIVERIES,
            max_ack_pending=-1,
            max_waiting=_MOST_WORKERS,
        )
        with suppress(*NATS_ERRORS):
            try:
                await self._jetstream.consumer_info(self._wire.stream, CONSUMER)
            except NotFoundError:
                await self._add_consumer(config)
            return True
        return False

    async def _add_consumer(self, config: ConsumerConfig) -> None:
        try:
            await self._jetstream.add_consumer(self._wire.stream, config)
        except APIError as error:
            if not isinstance(error, NotFoundError) and error.description != self._refusal:
                self._refusal = error.description
                logger.error("NATS keeps workers from the queue (%s). Check its consumers and limits.", self._refusal)
            raise

    async def _handle(self, message: Msg) -> None:
        if job := self._wire.open(message.data, RemoteJob):
            answering = asyncio.create_task(self._answer(job))
            self._answering[answering] = job.id
            while not (await asyncio.wait([answering], timeout=SILENCE_SECONDS / 4))[0]:
                with suppress(*NATS_ERRORS):
                    await message.in_progress()
            del self._answering[answering]
            if not answering.cancelled():
                with suppress(*NATS_ERRORS):
                    await self._client.publish(job.reply_to, self._wire.seal(answering.result()))
        else:
            logger.warning("Dropped a request that this worker cannot read. If the bots are newer, upgrade it.")
        with suppress(*NATS_ERRORS):
            await message.ack()

    async def _answer(self, job: RemoteJob) -> RemoteOutcome:
        try:
            async with asyncio.timeout(job.seconds):
                return RemoteOutcome(id=job.id, response=await self._responder.respond(job.request))
        except Exception as error:
            return _failure(job, error)

    async def _screen(self, message: Msg) -> None:
        if job := self._wire.open(message.data, RemoteJob):
            try:
                alarm = await self._responder.screen(job.request.turns[-1].text)
                outcome = RemoteOutcome(id=job.id, alarm=alarm, crisis=alarm is not None)
            except Exception as error:
                outcome = _failure(job, error)
            await message.respond(self._wire.seal(outcome))

    async def _cancel(self, message: Msg) -> None:
        for answering, job_id in self._answering.items():
            if job_id.encode() == message.data:
                answering.cancel()


async def _say_here(message: Msg) -> None:
    await message.respond(b"")


def _failure(job: RemoteJob, error: Exception) -> RemoteOutcome:
    log_failure("answer a request", error)
    return RemoteOutcome(id=job.id, failure=describe(error).partition("\n")[0])
