"""Serves EP-Bot's generator. It has no cache, so every step reads the dialogue and all the drafts again."""

import math
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from emotone.engine._emotions import DEFAULT_INTENSITY, INTENSITIES, NEUTRAL, Target
from emotone.engine._model.bundle import EPBOT_GRAPH, TOKENIZER, Bundle
from emotone.engine._model.daily_labels import DAILY_EMOTION_OF, DAILY_EMOTIONS
from emotone.engine._model.family import Candidate, DecoderThread, Likelihood, Prefill, Steering
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.papers.epbot_input import Branch, EpBotFormat, Line
from emotone.engine._model.reader import Reader, likeliest
from emotone.engine._model.reader_input import Passage
from emotone.engine._model.runtime import Processor, open_session
from emotone.engine._model.sampling import Floats, Sampler, Shortlist, log_softmax
from emotone.engine._protocol import Request, Turn

CONTEXT_TURNS = 3
_REPLY_TOKENS = 32
_GUIDED_TOKENS = 8
_GUIDANCE = {1: 0, 2: 0, 3: 0.3, 4: 0.8, 5: 1.5}
"""At each intensity, how far the first tokens are pushed away from those of a neutral reply."""
_SAMPLER = Sampler(temperature=0.4, loop_length=3, echo_length=3)
_SCORED_TOKENS = 300


@dataclass
class _Draft:
    rng: np.random.Generator
    ids: list[int] = field(default_factory=list)
    log_probability: float = 0
    finished: bool = False


class EpBot:
    def __init__(self, bundle: Bundle, reader: Reader, options: InferenceOptions, processor: Processor) -> None:
        self._reader = reader
        self.format = EpBotFormat(
            bundle.file(TOKENIZER), reader.knowledge if bundle.manifest.generator.graph_sha256 else None
        )
        self._session = open_session(bundle.file(EPBOT_GRAPH), processor, options.threads)
        self._thread = DecoderThread()

    @asynccontextmanager
    async def read(self, request: Request, candidates: int) -> AsyncIterator[Prefill]:
        lines = await self._thread.run(lambda: self._detected(request.turns))

        async def write(steering: Steering) -> list[Candidate]:
            emotion = _daily_mix(steering.target) or await self.next_emotion(lines)
            guidance = _GUIDANCE[steering.target.intensity] if steering.target else 0
            return await self.continue_from(lines, emotion, candidates, request.seed, guidance)

        yield Prefill(None, write)

    async def continue_from(
        self, lines: Sequence[Line], emotion: Mapping[str, float], count: int, seed: int | None, guidance: float = 0
    ) -> list[Candidate]:
        drafts = [_Draft(rng) for rng in np.random.default_rng(seed).spawn(count)]
        while live := [draft for draft in drafts if not draft.finished and len(draft.ids) < _REPLY_TOKENS]:
            push = guidance if len(live[0].ids) < _GUIDED_TOKENS else 0
            await self._thread.run(partial(self._step, lines, emotion, push, live))
        return [Candidate(self.format.decode(draft.ids), draft.log_probability, draft.finished) for draft in drafts]

    async def next_emotion(self, lines: Sequence[Line]) -> dict[str, float]:
        """How likely each emotion is in the next turn."""
        logits, _ = await self._thread.run(lambda: self._run("next_emotion", lines, []))
        return dict(zip(DAILY_EMOTIONS, np.exp(log_softmax(logits[-1])).tolist(), strict=True))

    async def next_sentence(self, lines: Sequence[Line], replies: Sequence[Line]) -> list[float]:
        """A score for each reply, the highest for the likeliest to follow."""
        logits, spans = await self._thread.run(lambda: self._run("next_sentence", lines, replies))
        return [float(logits[span[-1]]) for span in spans]

    async def likelihood(self, request: Request, reply: str, draws: int) -> Likelihood:
        lines = await self._thread.run(lambda: self._detected(request.turns))
        emotion = _daily_mix(request.target) or await self.next_emotion(lines)
        return await self.likelihood_after(
            lines, Line(self.format.quoted(reply, _SCORED_TOKENS), len(lines) % 2, emotion)
        )

    async def likelihood_after(self, lines: Sequence[Line], reply: Line) -> Likelihood:
        logits, _ = await self._thread.run(lambda: self._run("words", lines, [reply], slice(-1)))
        ids = [token.id for token in reply.tokens[1:]]
        return Likelihood(math.fsum(log_softmax(logits)[range(len(ids)), ids]), len(ids))

    async def forget(self, cache_key: str) -> None:
        """Nothing is cached."""

    async def close(self) -> None:
        await self._thread.close()

    def _detected(self, turns: Sequence[Turn]) -> list[Line]:
        """The last turns, with the emotion and the act that the reader finds in each."""
        texts = [turn.text for turn in turns[-CONTEXT_TURNS:]]
        readings = self._reader.read([Passage(text, tuple(texts[:n][-1:])) for n, text in enumerate(texts)])
        return [
            Line(self.format.quoted(text), n % 2, {likeliest(read["daily_emotion"]): 1}, likeliest(read["act"]))
            for n, (text, read) in enumerate(zip(texts, readings, strict=True))
        ]

    def _step(self, lines: Sequence[Line], emotion: Mapping[str, float], guidance: float, drafts: list[_Draft]) -> None:
        emotions = [emotion, {NEUTRAL: 1}] if guidance else [emotion]
        replies = [Line(self.format.opened(draft.ids), len(lines) % 2, each) for draft in drafts for each in emotions]
        logits, _ = self._run("words", lines, replies)
        said_before = [token.id for line in lines for token in line.tokens]
        for draft, (felt, *neutral) in zip(drafts, logits.reshape(len(drafts), len(emotions), -1), strict=True):
            bonus = guidance * (felt - neutral[0]) if neutral else None
            token, log_probability = _SAMPLER.pick(Shortlist.of(felt), draft.ids, said_before, draft.rng, bonus)
            draft.log_probability += log_probability
            draft.finished = token == self.format.mark.id
            draft.ids += [] if draft.finished else [token]

    def _run(
        self, head: str, lines: Sequence[Line], replies: Sequence[Line], words_at: slice = slice(-1, None)
    ) -> tuple[Floats, list[range]]:
        """One head's logits, and where the replies lie. Words are predicted at a slice of each reply."""
        inputs, spans = self.format.pack(lines, [Branch(len(lines), reply) for reply in replies])
        places = [place for span in spans[len(lines) :] for place in span[words_at]]
        (logits,) = self._session.run([head], inputs | {"words_at": np.array(places or [0], np.int64)})
        return logits, spans[len(lines) :]


def _daily_mix(target: Target | None) -> dict[str, float]:
    """The target as a mix of DailyDialog's emotions. Only intensity 1 changes it; guidance makes the higher ones."""
    if target and target.intensity > min(INTENSITIES):
        target = Target(target.emotions, DEFAULT_INTENSITY)
    mix: dict[str, float] = defaultdict(float)
    for label, weight in Steering(target).mix.items():
        mix[DAILY_EMOTION_OF[label]] += weight
    return mix
