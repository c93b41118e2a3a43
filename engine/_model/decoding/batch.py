"""The decoding batch. One step reads: admit, run, record."""

import logging
import re
from collections.abc import Iterator
from concurrent.futures import InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from emotone.engine._errors import ModelError
from emotone.engine._model.bundle import CONDITION_GRAPH, TOKENIZER, Bundle, Precision, decoder_files
from emotone.engine._model.cuda import is_out_of_memory
from emotone.engine._model.decoding.cache import Cache, DeviceCache, HostCache, PrefixCache
from emotone.engine._model.decoding.decoder import Decoder, Floats, States
from emotone.engine._model.decoding.job import REPLY_TOKENS, Draft, Job
from emotone.engine._model.decoding.probes import CLAIM, CRITIC, PROBES_FILE, Probes
from emotone.engine._model.decoding.scheduler import Scheduler
from emotone.engine._model.decoding.shortlist import Shortlister
from emotone.engine._model.family import Candidate, Steering
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.prompt import SLOT_TOKENS, SYSTEM_TOKENS, PromptFormat
from emotone.engine._model.runtime import Processor, free_memory, open_session

_log = logging.getLogger("emotone")

MOST_ROWS = {"cpu": 16, "cuda": 64}
_SHARE_OF_SPARE_MEMORY = 0.4
_BESIDE_THE_CONTEXT = SYSTEM_TOKENS + SLOT_TOKENS + REPLY_TOKENS
_REPLIES_NOT_TO_ECHO = 4
_FEWEST_PROMPT_TOKENS = 32
# The full stop of a title, or of a list's number, ends no sentence. A line of verse needs none.
_WHOLE_SENTENCES = re.compile(
    r".*(?:(?:[^\d\s]|\d{3})(?<!\b[DM]r)(?<!\bMrs)(?<!\bSt)[.!?\u2026]+[\"')\u201d]*(?=\s|$)|[^\W\d](?=,?\n))",
    re.DOTALL,
)


class Batch:
    def __init__(self, bundle: Bundle, options: InferenceOptions, processor: Processor, precision: Precision) -> None:
        self._manifest = bundle.manifest
        self.format = PromptFormat(bundle.file(TOKENIZER), bundle.style)
        self._fewest_rows = options.candidates
        self._cache = _open_cache(bundle, options, processor, precision)
        self._decoder = Decoder(bundle, precision, self._cache, options.threads)
        never_sampled = [token for token in self.format.control_tokens if token != self.format.end]
        self._shortlister = Shortlister(self._decoder.vocabulary, never_sampled, processor)
        if isinstance(self._cache, DeviceCache):  # The cache takes its memory after the weights have theirs.
            self._cache.resize(MOST_ROWS["cuda"], self._fewest_rows, self._rehearse)
        self._condition = open_session(bundle.file(CONDITION_GRAPH), "cpu", threads=1)
        self._probes = Probes(bundle.file(PROBES_FILE)) if PROBES_FILE in self._manifest.checksums else None
        self.scheduler = Scheduler(self._cache.rows)
        # A GPU recomputes a prompt sooner than it could fetch it from the host.
        self._prefixes: PrefixCache | None = None
        if isinstance(self._cache, HostCache):
            self._prefixes = PrefixCache(self._cache, options.prefix_cache_mb, self.format.system())

    def step(self) -> None:
        """Advance every running job by one token. A failure goes to the jobs that it touched, and no further."""
        if admitted := self.scheduler.admit():
            with self._on_behalf_of(admitted):
                self._read(admitted)
        for job in self.scheduler.running:
            # An earlier job's failure may have restarted the batch, and sent this job back to wait.
            if job.steering and job.context is not None and job in self.scheduler.running and not job.result.done():
                with self._on_behalf_of(job):
                    self._open_slots(job, job.steering, job.context)
        try:
            self._tidy()
            self._advance()
            self._tidy()
        except Exception as error:
            self._recover(self.scheduler.running, error)
            self.scheduler.restart(self._cache.rows)

    def forget(self, cache_key: str) -> None:
        """Drop a conversation's cached prompt, and keep its unfinished jobs from caching it again."""
        for job in (*self.scheduler.waiting, *self.scheduler.running):
            if job.request.cache_key == cache_key:
                job.request = replace(job.request, cache_key=None)
        if self._prefixes:
            self._prefixes.forget(cache_key)

    def _rehearse(self) -> None:
        """The work that takes the most memory: the longest prompt, then a step of every row at its full length."""
        rows, word = self._cache.rows, self.format.encode("hello")[0]
        longest = self._cache.capacity - REPLY_TOKENS
        self._decoder.prefill(0, [word] * longest, past=0)
        self._cache.copy(0, rows - 1, longest)
        added, pasts = np.zeros((rows, self._decoder.hidden_size), np.float32), [self._cache.capacity - 1] * rows
        logits, _ = self._decoder.step([word] * rows, added, [1] * rows, pasts, middle=False)
        self._shortlister.run(logits, [word] * rows)

    @contextmanager
    def _on_behalf_of(self, job: Job) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._recover([job], error)

    def _recover(self, jobs: list[Job], error: Exception) -> None:
        """A GPU that has run out of memory gets half the batch, and every job begins again. Other errors are final."""
        cache = self._cache
        if isinstance(cache, DeviceCache) and is_out_of_memory(error) and cache.rows > self._fewest_rows:
            jobs = self.scheduler.running  # Their rows are lost, even if the resize fails.
            with suppress(Exception):
                cache.resize(cache.rows // 2, self._fewest_rows)
                _log.warning("The GPU ran out of memory, so the batch now has %d rows.", cache.rows)
                jobs = []
            self.scheduler.restart(cache.rows)
        for job in jobs:
            job.fail(error)

    def _read(self, job: Job) -> None:
        """One prefill, by the plain backbone, which serves the probes and every candidate."""
        request, first = job.request, job.drafts[0]
        room = self._cache.capacity - SYSTEM_TOKENS - SLOT_TOKENS - max(REPLY_TOKENS, job.most_tokens)
        if room < _FEWEST_PROMPT_TOKENS:  # Only a dictated reply can be that long.
            raise ModelError(f"A reply of {job.most_tokens} tokens is too long. Raise context_tokens in the config.")
        ids, newest_turn = self.format.prompt(self.format.fitted(request, room), room)
        past = self._prefixes.restore(request.cache_key, ids[:newest_turn], first.row) if self._prefixes else 0
        states = States(*(layer[newest_turn - past :] for layer in self._decoder.prefill(first.row, ids[past:], past)))
        job.context, first.length = states.last, len(ids)
        if self._prefixes:
            self._prefixes.keep(request.cache_key, ids, first.row)
        earlier = [turn.text for turn in request.turns if turn.role == "bot"][-_REPLIES_NOT_TO_ECHO:]
        job.said_before = self.format.encode("\n".join([*earlier, *request.avoid]))
        with suppress(InvalidStateError):  # The job was cancelled, or is read again after a restart.
            job.reading.set_result(self._probes.read(states) if self._probes else None)

    def _open_slots(self, job: Job, steering: Steering, context: Floats) -> None:
        """Feed the slot up to its last token, which differs by each draft's latent, and copy it to their rows."""
        first, count = job.drafts[0], len(job.drafts)
        noise = [job.latent_noise * d.rng.standard_normal(self._manifest.latent, np.float32) for d in job.drafts]
        mix = np.array([steering.mix.get(label, 0) for label in self._manifest.labels], np.float32)
        inputs = {"context": np.stack([context] * count), "emotion": np.stack([mix] * count), "noise": np.stack(noise)}
        (vectors,) = self._condition.run(None, inputs)
        job.context = None
        job.strength = steering.strength(self.format.style)
        if self.format.style.dial:
            vectors *= job.strength
            job.emotion = vectors[0, 0]
        opening = self.format.slot(steering.target, steering.cues)[:-1]
        self._decoder.prefill(first.row, opening, first.length, vectors[0, 0], job.strength)
        length = first.length + len(opening)
        for draft, (_, latent) in zip(job.drafts, vectors, strict=True):
            draft.length, draft.latent = length, latent
            if draft is not first:
                self._cache.copy(first.row, draft.row, length)

    def _advance(self) -> None:
        """Run one step. A row that awaits its steering is fed a filler token, which is overwritten later."""
        rows = self.scheduler.rows
        live = [(job, draft) for job in self.scheduler.running if job.is_writing for draft in job.drafts]
        if not (live := [(job, draft) for job, draft in live if not draft.done]):
            return
        ids, asked, strengths = [self.format.gap] * len(rows), [0] * len(rows), [0.0] * len(rows)
        added = np.zeros((len(rows), self._decoder.hidden_size), np.float32)
        for job, draft in live:
            asked[draft.row], strengths[draft.row] = job.asked_token(draft), job.strength
            if draft.tokens:
                ids[draft.row] = draft.tokens[-1]
            else:
                added[draft.row] = draft.latent
            if job.emotion is not None:
                added[draft.row] += job.emotion
        is_judged = bool(self._probes and self._probes.judge_replies)
        logits, states = self._decoder.step(ids, added, strengths, [draft.length for draft in rows], middle=is_judged)
        shortlists = self._shortlister.run(logits, asked)
        for job, draft in live:
            if states is not None and draft.tokens:
                draft.states.append(states[draft.row])
            token, log_probability = job.next_token(draft, shortlists[draft.row])
            draft.tokens.append(token)
            draft.length += 1
            draft.log_probability += log_probability
            draft.done = token == self.format.end or len(draft.tokens) == job.most_tokens
            if draft.done and draft.states and self._probes:
                draft.judged = self._probes.judge(draft.states)
                draft.will_do = job.steering is not None and job.steering.will_do(self._as_candidate(draft))

    def _tidy(self) -> None:
        for job in self.scheduler.retire():
            if not job.result.done():
                with self._on_behalf_of(job), suppress(InvalidStateError):  # It may be cancelled just now.
                    job.result.set_result([self._as_candidate(draft) for draft in job.drafts])
        for old_row, draft in self.scheduler.compact():
            self._cache.copy(old_row, draft.row, draft.length)

    def _as_candidate(self, draft: Draft) -> Candidate:
        """One that ran into the length limit ends at its last whole sentence."""
        text, finished = self.format.decode(draft.tokens), draft.tokens[-1] == self.format.end
        if not finished:
            text = sentences[0] if (sentences := _WHOLE_SENTENCES.match(text)) else ""
        return Candidate(text, draft.log_probability, finished, draft.judged.get(CRITIC), draft.judged.get(CLAIM))


def _open_cache(bundle: Bundle, options: InferenceOptions, processor: Processor, precision: Precision) -> Cache:
    shape = bundle.manifest.decoder
    capacity = min(options.context_tokens + _BESIDE_THE_CONTEXT, shape.positions)
    if (context := capacity - _BESIDE_THE_CONTEXT) < options.context_tokens:
        _log.warning("This model reads at most %d tokens of context, which is less than context_tokens.", context)
    dtype = np.dtype(np.float16 if precision == "fp16" else np.float32)
    if processor == "cuda":
        return DeviceCache(shape, 1, capacity, dtype, processor)
    row_bytes = 2 * shape.layers * shape.key_value_heads * capacity * shape.head_size * dtype.itemsize
    files = (bundle.folder / name for name in decoder_files(precision))
    weights = sum(path.stat().st_size for path in files if path.exists())  # The decoder reports a missing one.
    affordable = int(_SHARE_OF_SPARE_MEMORY * (free_memory("cpu") - weights))
    rows = max(options.candidates, min(MOST_ROWS["cpu"], affordable // row_bytes))
    return HostCache(shape, rows, capacity, dtype)
