"""The generator's async face: one thread steps the batch for every conversation, off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from emotone.engine._errors import ModelError
from emotone.engine._model.decoding.batch import Batch
from emotone.engine._model.decoding.job import Job, dictations, mean_likelihood
from emotone.engine._model.family import Candidate, DecoderThread, Likelihood, Prefill, Steering
from emotone.engine._protocol import Request


class Generator:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._thread = DecoderThread()
        self._stepping = self._closed = False

    @property
    def rows(self) -> int:
        """How many candidates it writes at once."""
        return self._batch.scheduler.max_rows

    @asynccontextmanager
    async def read(self, request: Request, candidates: int) -> AsyncIterator[Prefill]:
        async with self._queued(Job(request, candidates)) as job:
            yield Prefill(await asyncio.wrap_future(job.reading), partial(self._write, job))

    async def likelihood(self, request: Request, reply: str, draws: int) -> Likelihood:
        tokens = [*self._batch.format.encode(reply), self._batch.format.end]
        results: list[Candidate] = []
        for dictation in dictations(request, tokens, draws, self._batch.scheduler.max_rows):
            async with self._queued(dictation) as job:
                results += await asyncio.wrap_future(job.result)
        return Likelihood(mean_likelihood(results), len(tokens))

    async def forget(self, cache_key: str) -> None:
        """Runs between two steps, so that a prefill under way cannot put the conversation back."""
        await self._thread.run(partial(self._batch.forget, cache_key))

    async def close(self) -> None:
        self._closed = True
        await self._thread.run(self._cancel_all)
        await self._thread.close()

    @asynccontextmanager
    async def _queued(self, job: Job) -> AsyncIterator[Job]:
        if self._closed:
            raise ModelError("The model has been closed. Open it again.")
        self._between_steps(partial(self._batch.scheduler.waiting.append, job))
        try:
            yield job
        finally:
            job.result.cancel()
            self._between_steps(lambda: None)  # Wakes the batch, whose next step frees the job's rows.

    async def _write(self, job: Job, steering: Steering) -> list[Candidate]:
        self._between_steps(partial(setattr, job, "steering", steering))
        return await asyncio.wrap_future(job.result)

    def _between_steps(self, change: Callable[[], None]) -> None:
        def apply() -> None:
            change()
            if not self._stepping:
                self._step_if_needed()

        if not self._closed:  # Closing cancels every job, so none is left to change.
            self._thread.submit(apply)

    def _step_if_needed(self) -> None:
        # Each step is a task of its own, so that changes get their turn on the thread in between.
        self._stepping = self._batch.scheduler.has_work and not self._closed
        if self._stepping:
            self._thread.submit(self._step)

    def _step(self) -> None:
        self._batch.step()
        self._step_if_needed()

    def _cancel_all(self) -> None:
        for job in (*self._batch.scheduler.waiting, *self._batch.scheduler.running):
            job.reading.cancel()
            job.result.cancel()
