"""Decides who is in the batch: a job joins at the next step that has room, and a finished row leaves at once.

It touches no tensor. The Engine bounds how many jobs can wait.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from emotone.engine._model.decoding.job import Draft, Job


class Scheduler:
    def __init__(self, max_rows: int) -> None:
        self.max_rows = max_rows
        self.waiting: deque[Job] = deque()
        self.running: list[Job] = []
        self.rows: list[Draft] = []
        """The batch. A draft's row is its place here and in the cache."""

    @property
    def has_work(self) -> bool:
        """False while every job in the batch awaits its steering, and no other can join."""
        return any(job.steering or job.result.done() for job in self.running) or self._next_share() > 0

    def admit(self) -> Job | None:
        """The next job, with its rows, if there is room."""
        if not (candidates := self._next_share()):
            return None
        job = self.waiting.popleft()
        generators = np.random.default_rng(job.request.seed).spawn(candidates)
        job.drafts = [Draft(rng, row) for row, rng in enumerate(generators, len(self.rows))]
        self.rows += job.drafts
        self.running.append(job)
        return job

    def restart(self, max_rows: int) -> None:
        """Empty the batch, which is now smaller. Its jobs begin again, before those that wait."""
        self.waiting.extendleft(reversed(self.running))
        self.max_rows, self.running, self.rows = max_rows, [], []

    def retire(self) -> list[Job]:
        """Remove the jobs that are complete, cancelled or failed. They keep only the drafts that had ended."""
        over = [job for job in self.running if job.result.done() or job.is_complete]
        for job in over:
            self.running.remove(job)
            drafts, job.drafts = job.drafts, [draft for draft in job.drafts if draft.done]
            for draft in drafts:
                draft.done = True
        return over

    def compact(self) -> Iterator[tuple[int, Draft]]:
        """Fill the rows of finished drafts from the end of the batch. Yields each moved draft, after its old row."""
        while any(draft.done for draft in self.rows):
            last = self.rows.pop()
            if not last.done:
                last.row = next(draft.row for draft in self.rows if draft.done)
                self.rows[last.row] = last
                yield len(self.rows), last

    def _next_share(self) -> int:
        """How many candidates the next job would get now: fewer in a crowd, and none without room."""
        while self.waiting and self.waiting[0].result.done():
            self.waiting.popleft()
        if not self.waiting:
            return 0
        job, room = self.waiting[0], self.max_rows - len(self.rows)
        fewest = min(job.fewest_candidates, self.max_rows)
        share = min(room // len(self.waiting), self.max_rows // (len(self.running) + len(self.waiting)))
        return min(job.candidates, max(fewest, share)) if room >= fewest else 0
