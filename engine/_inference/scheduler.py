"""Decides who is in the batch: a job joins at the next step that has room, and a finished row leaves at once.

It touches no tensor. The Engine bounds how many jobs can wait.
"""

from collections import deque
from collections.abc import Iterator

from emotone.engine._inference.job import Job, Row


class Scheduler:
    def __init__(self, max_rows: int) -> None:
        self.max_rows = max_rows
        self.waiting: deque[Job] = deque()
        self.running: list[Job] = []
        self.rows: list[Row] = []
        """The batch. A row's index is its place here and in the cache."""

    def admit(self) -> tuple[Job, int] | None:
        """The next job, if there is room, and how many candidates it gets: fewer when others are waiting."""
        while self.waiting and self.waiting[0].result.done():
            self.waiting.popleft()
        if not self.waiting:
            return None
        job = self.waiting[0]
        fewest = min(job.fewest_candidates, self.max_rows // job.rows_per_candidate)
        room = (self.max_rows - len(self.rows)) // job.rows_per_candidate
        if room < fewest:
            return None
        fair_share = max(fewest, room // len(self.waiting))
        self.running.append(self.waiting.popleft())
        return job, min(job.request.candidates, fair_share)

    def restart(self, max_rows: int) -> None:
        """Empty the batch, which is now smaller. Its jobs begin again, before those that wait."""
        for job in reversed(self.running):
            job.drafts.clear()
            self.waiting.appendleft(job)
        self.max_rows, self.running, self.rows = max_rows, [], []

    def place(self, row: Row) -> Row:
        row.index = len(self.rows)
        self.rows.append(row)
        return row

    def retire(self) -> list[Job]:
        """Remove the jobs that are complete, cancelled or failed."""
        over = [job for job in self.running if job.result.done() or all(draft.row.done for draft in job.drafts)]
        for job in over:
            self.running.remove(job)
            for draft in job.drafts:
                for row in draft.live_rows:
                    row.done = True
        return over

    def compact(self) -> Iterator[tuple[int, Row]]:
        """Fill the places of finished rows from the end of the batch. Yields each moved row, after its old index."""
        while any(row.done for row in self.rows):
            last = self.rows.pop()
            if not last.done:
                last.index = next(row.index for row in self.rows if row.done)
                self.rows[last.index] = last
                yield len(self.rows), last
