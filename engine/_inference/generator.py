"""The generator's async face: one thread steps the batch for every conversation, off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from emotone.engine._inference.batch import Batch
from emotone.engine._inference.dictation import dictations, mean_likelihood
from emotone.engine._inference.family import Likelihood
from emotone.engine._inference.job import Candidate, GenerationRequest, Job


class Generator:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="emotone-decoder")
        self._stepping = False

    @property
    def rows(self) -> int:
        """How many candidates it writes at once."""
        return self._batch.scheduler.max_rows

    async def generate(self, request: GenerationRequest) -> list[Candidate]:
        """Cancelling this frees the request's rows at the next step."""
        return await self._run(Job(request))

    async def likelihood(self, request: GenerationRequest, reply: str) -> Likelihood:
        tokens = [*self._batch.format.encode(reply), self._batch.format.end]
        jobs = dictations(request, tokens, self._batch.scheduler.max_rows)
        draws = [draw for job in jobs for draw in await self._run(job)]
        return Likelihood(mean_likelihood(draws), len(tokens))

    async def forget(self, cache_key: str) -> None:
        """Runs between two steps, so that a prefill under way cannot put the conversation back."""
        if prefixes := self._batch.prefixes:
            await self._between_steps(lambda: prefixes.forget(cache_key))

    async def close(self) -> None:
        await self._between_steps(self._cancel_all)
        await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)

    async def _run(self, job: Job) -> list[Candidate]:
        self._thread.submit(self._enqueue, job)
        return await asyncio.wrap_future(job.result)

    async def _between_steps(self, action: Callable[[], None]) -> None:
        await asyncio.wrap_future(self._thread.submit(action))

    def _enqueue(self, job: Job) -> None:
        self._batch.scheduler.waiting.append(job)
        if not self._stepping:
            self._stepping = True
            self._thread.submit(self._step)

    def _step(self) -> None:
        # Each step is a task of its own, so that new jobs get their turn on the thread in between.
        self._batch.step()
        self._stepping = bool(self._batch.scheduler.running or self._batch.scheduler.waiting)
        if self._stepping:
            self._thread.submit(self._step)

    def _cancel_all(self) -> None:
        for job in (*self._batch.scheduler.waiting, *self._batch.scheduler.running):
            job.result.cancel()
