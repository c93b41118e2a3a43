"""The decoding batch. One step reads: admit, run, record."""

import logging
from concurrent.futures import InvalidStateError
from contextlib import suppress

import numpy as np

from emotone.engine._errors import ModelError
from emotone.engine._inference.bundle import CONDITION_GRAPH, TOKENIZER, Bundle, Precision
from emotone.engine._inference.cache import Cache, DeviceCache, HostCache
from emotone.engine._inference.candidates import as_candidate
from emotone.engine._inference.cuda import is_out_of_memory
from emotone.engine._inference.decoder import Decoder, Floats
from emotone.engine._inference.job import REPLY_TOKENS, Draft, Job, Row
from emotone.engine._inference.prefixes import PrefixCache
from emotone.engine._inference.probes import PROBES_FILE, Probes
from emotone.engine._inference.prompt import SLOT_LENGTH, PromptFormat
from emotone.engine._inference.runtime import OrtValue, Processor, open_session
from emotone.engine._inference.sampling import Shortlist
from emotone.engine._inference.scheduler import Scheduler
from emotone.engine._inference.shortlist import Shortlister
from emotone.engine._options import InferenceOptions

_log = logging.getLogger("emotone")

GUIDED_TOKENS = 16
MOST_ROWS = {"cpu": 16, "cuda": 64}
_HOST_CACHE_BYTES = 1500 * 2**20
_REPLIES_NOT_TO_ECHO = 4
_FEWEST_PROMPT_TOKENS = 32


class Batch:
    def __init__(self, bundle: Bundle, options: InferenceOptions, processor: Processor, precision: Precision) -> None:
        self._manifest, self._context_tokens = bundle.manifest, options.context_tokens
        self.format = PromptFormat(bundle.file(TOKENIZER))
        self._fewest_rows = 2 * options.candidates
        self._cache = _open_cache(bundle, options, processor, precision)
        self._decoder = Decoder(bundle, precision, self._cache, options.threads)
        never_sampled = [token for token in self.format.control_tokens if token != self.format.end]
        self._shortlister = Shortlister(self._decoder.vocabulary, never_sampled, processor)
        if isinstance(self._cache, DeviceCache):  # Only now, so that the weights had first call on the memory.
            self._cache.resize(MOST_ROWS["cuda"], self._fewest_rows, self._rehearse)
        self._condition = open_session(bundle.file(CONDITION_GRAPH), "cpu", threads=1)
        self._probes = Probes(bundle.file(PROBES_FILE)) if PROBES_FILE in self._manifest.checksums else None
        self.scheduler = Scheduler(self._cache.rows)
        # A GPU recomputes a prompt sooner than it could fetch it from the host.
        self.prefixes = (
            PrefixCache(self._cache, options.prefix_cache_mb) if isinstance(self._cache, HostCache) else None
        )

    def step(self) -> None:
        """Advance every running job by one token. A failure goes to the jobs that it touched, and no further."""
        if admitted := self.scheduler.admit():
            try:
                self._start(*admitted)
            except Exception as error:
                self._recover([admitted[0]], error)
        try:
            self._tidy()
            self._advance()
            self._tidy()
        except Exception as error:
            self._recover(self.scheduler.running, error)
            self.scheduler.restart(self._cache.rows)

    def _rehearse(self) -> None:
        """The work that takes the most memory: the longest prompt, then a step of every row at its full length."""
        rows, word = self._cache.rows, self.format.encode("hello")[0]
        self._decoder.prefill(0, [word] * self._context_tokens, past=0)
        self._cache.copy(0, rows - 1, self._context_tokens)
        added = np.zeros((rows, self._decoder.hidden_size), np.float32)
        logits = self._decoder.step([word] * rows, added, [self._cache.capacity - 1] * rows)
        self._shortlister.run(logits, range(rows), [word] * rows)

    def _recover(self, jobs: list[Job], error: Exception) -> None:
        """A GPU that has run out of memory gets half the batch, and every job begins again. Other errors are final."""
        cache = self._cache
        if isinstance(cache, DeviceCache) and is_out_of_memory(error) and cache.rows > self._fewest_rows:
            with suppress(ModelError):
                cache.resize(cache.rows // 2, self._fewest_rows)
                self.scheduler.restart(cache.rows)
                _log.warning("The GPU ran out of memory, so the batch now has %d rows.", cache.rows)
                return
        for job in jobs:
            with suppress(InvalidStateError):
                job.result.set_exception(error)

    def _start(self, job: Job, candidates: int) -> None:
        """One prefill, whose cache every row of the job then copies."""
        request, first_row = job.request, len(self.scheduler.rows)
        room = self._context_tokens - max(0, job.most_tokens - REPLY_TOKENS)  # A dictated reply may be longer.
        if room < _FEWEST_PROMPT_TOKENS:
            raise ModelError(f"A reply of {job.most_tokens} tokens is too long. Raise context_tokens in the config.")
        ids, newest_turn = self.format.prompt(request.turns, room)
        context = self._prefill(job, ids, newest_turn, first_row)
        if self._probes and request.reconsider:
            job.steer(request.reconsider(self._probes.read(context[-1])))
        earlier = [turn.text for turn in request.turns if turn.role == "bot"][-_REPLIES_NOT_TO_ECHO:]
        job.said_before = self.format.encode("\n".join(earlier))

        mixes = np.zeros((job.rows_per_candidate, len(self._manifest.labels)), np.float32)
        mixes[0] = [job.request.emotion.get(label, 0) for label in self._manifest.labels]
        for rng in np.random.default_rng(request.seed).spawn(candidates):
            noise = job.latent_noise * rng.standard_normal(self._manifest.latent, np.float32)
            inputs = {"context": np.stack([context] * len(mixes)), "noise": np.stack([noise] * len(mixes))}
            (slots,) = self._condition.run(None, inputs | {"emotion": mixes})
            row, *emotionless = (self.scheduler.place(Row(len(ids), list(slot))) for slot in slots)
            job.drafts.append(Draft(row, emotionless[0] if emotionless else None, rng))
        for row in self.scheduler.rows[first_row + 1 :]:
            self._cache.copy(first_row, row.index, len(ids))

    def _prefill(self, job: Job, ids: list[int], newest_turn: int, row: int) -> Floats:
        """The hidden states of the newest turn."""
        key = job.request.cache_key
        if not (key and self.prefixes):
            return self._decoder.prefill(row, ids, past=0)[newest_turn:]
        past = self.prefixes.restore(key, ids[:newest_turn], row)
        hidden = self._decoder.prefill(row, ids[past:], past)
        if job.request.keep_prompt:
            self.prefixes.keep(key, ids, row)
        return hidden[newest_turn - past :]

    def _advance(self) -> None:
        rows = self.scheduler.rows
        if not rows:
            return
        drafts = [(job, draft) for job in self.scheduler.running for draft in job.drafts if not draft.row.done]
        ids, added = [0] * len(rows), np.zeros((len(rows), self._decoder.hidden_size), np.float32)
        rivals, asked = list(range(len(rows))), [0] * len(rows)
        for job, draft in drafts:
            rivals[draft.row.index], asked[draft.row.index] = draft.live_rows[-1].index, job.asked_token(draft)
            for row in draft.live_rows:
                if row.slot:
                    ids[row.index], added[row.index] = self.format.slot[-len(row.slot)], row.slot.pop(0)
                else:
                    ids[row.index] = draft.tokens[-1]
        logits = self._decode(ids, added, [draft for _, draft in drafts])
        shortlists = self._shortlister.run(logits, rivals, asked)
        for row in rows:
            row.length += 1
        for job, draft in drafts:
            if not draft.row.slot:
                self._extend(job, draft, shortlists[draft.row.index])

    def _decode(self, ids: list[int], added: Floats, drafts: list[Draft]) -> OrtValue:
        pasts = [row.length for row in self.scheduler.rows]
        if not (self._probes and self._probes.has_critic):
            return self._decoder.step(ids, added, pasts)
        logits, states = self._decoder.probed_step(ids, added, pasts)
        for draft in drafts:
            if draft.tokens:
                draft.states.append(states[draft.row.index])
        return logits

    def _extend(self, job: Job, draft: Draft, shortlist: Shortlist) -> None:
        token, log_probability = job.next_token(draft, shortlist)
        draft.tokens.append(token)
        draft.log_probabilities.append(log_probability)
        draft.finished = token == self.format.end
        draft.row.done = draft.finished or len(draft.tokens) == job.most_tokens
        if twin := draft.emotionless_row:
            twin.done = draft.row.done or len(draft.tokens) >= GUIDED_TOKENS

    def _tidy(self) -> None:
        for job in self.scheduler.retire():
            if not job.result.done():
                with suppress(InvalidStateError):  # Cancelled just now.
                    job.result.set_result([as_candidate(draft, self.format, self._probes) for draft in job.drafts])
        for old_index, row in self.scheduler.compact():
            self._cache.copy(old_index, row.index, row.length)


def _open_cache(bundle: Bundle, options: InferenceOptions, processor: Processor, precision: Precision) -> Cache:
    shape = bundle.manifest.decoder
    capacity = options.context_tokens + SLOT_LENGTH + REPLY_TOKENS
    if capacity > shape.positions:
        most = shape.positions - SLOT_LENGTH - REPLY_TOKENS
        raise ModelError(f"This model reads at most {most} tokens of context. Lower context_tokens in the config.")
    dtype = np.dtype(np.float16 if precision == "fp16" else np.float32)
    if processor == "cuda":
        return DeviceCache(shape, 1, capacity, dtype, processor)
    row_bytes = 2 * shape.layers * shape.key_value_heads * capacity * shape.head_size * dtype.itemsize
    rows = max(2 * options.candidates, min(MOST_ROWS["cpu"], _HOST_CACHE_BYTES // row_bytes))
    return HostCache(shape, rows, capacity, dtype)
