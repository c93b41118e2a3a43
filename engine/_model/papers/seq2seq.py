"""Serves the CVAE paper's own architecture, by beam search. It has no cache."""

import math
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial

import numpy as np

from emotone.engine._errors import ModelError
from emotone.engine._model.bundle import SEQ2SEQ_DECODER_GRAPH, SEQ2SEQ_ENCODER_GRAPH, TOKENIZER, Bundle
from emotone.engine._model.family import Candidate, DecoderThread, Likelihood, Prefill, Steering
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.papers.seq2seq_input import Seq2SeqFormat
from emotone.engine._model.runtime import Processor, open_session
from emotone.engine._model.sampling import Floats, continuations, log_softmax
from emotone.engine._protocol import Request

_NARROWEST_BEAM = 4
_REPLY_TOKENS = 48
_MOST_SCORED_TOKENS = 500
WordIds = tuple[int, ...]

_LOOP_LENGTH = 3


class Seq2Seq:
    def __init__(self, bundle: Bundle, options: InferenceOptions, processor: Processor) -> None:
        self._manifest = bundle.manifest
        self.format = Seq2SeqFormat(bundle.file(TOKENIZER))
        self._never_written = [token for token in self.format.control_tokens if token != self.format.end]
        self._encoder, self._decoder = (
            open_session(bundle.file(graph), processor, options.threads)
            for graph in (SEQ2SEQ_ENCODER_GRAPH, SEQ2SEQ_DECODER_GRAPH)
        )
        self._thread = DecoderThread()

    def read(self, request: Request, candidates: int) -> AbstractAsyncContextManager[Prefill]:
        return nullcontext(Prefill(None, partial(self._write, request, candidates)))

    async def _write(self, request: Request, candidates: int, steering: Steering) -> list[Candidate]:
        """The best beams under one latent from the prior, the best first."""
        memory, (added,) = await self._thread.run(partial(self._encode, request, steering, draws=1))
        search = BeamSearch(max(_NARROWEST_BEAM, candidates), self.format.end, _REPLY_TOKENS)
        while beams := search.live:
            search.advance(await self._thread.run(partial(self._next_words, beams, memory, added)))
        return [
            Candidate(self.format.decode(words), log_probability, finished=words[-1] == self.format.end)
            for words, log_probability in search.best(candidates)
        ]

    async def likelihood(self, request: Request, reply: str, draws: int) -> Likelihood:
        words = tuple(self.format.reply(reply))
        if len(words) > _MOST_SCORED_TOKENS:
            raise ModelError(f"A reply of {len(words)} tokens is too long to score. Keep to {_MOST_SCORED_TOKENS}.")
        has_latent = self._manifest.generator.recipe["system"] == "cvae"
        memory, latents = await self._thread.run(
            partial(self._encode, request, Steering(request.target), draws if has_latent else 1)
        )
        beginnings, totals = [words[:length] for length in range(len(words))], []
        for added in latents:
            scores = await self._thread.run(partial(self._next_words, beginnings, memory, added))
            totals.append(math.fsum(scores[range(len(words)), words]))
        return Likelihood(float(np.logaddexp.reduce(totals)) - math.log(len(totals)), len(words))

    async def forget(self, cache_key: str) -> None:
        """Nothing is cached."""

    async def close(self) -> None:
        await self._thread.close()

    def _encode(self, request: Request, steering: Steering, draws: int) -> tuple[Floats, Floats]:
        """The context's states, and for each draw of the latent, what is added to the reply's embeddings."""
        inputs = {
            "tokens": np.array(self.format.context([turn.text for turn in request.turns]), np.int64),
            "emotion": np.array([[steering.mix.get(label, 0) for label in self._manifest.labels]] * draws, "f"),
            "noise": np.random.default_rng(request.seed).standard_normal((draws, self._manifest.latent), np.float32),
        }
        memory, added = self._encoder.run(["memory", "added"], inputs)
        return memory, added

    def _next_words(self, replies: Sequence[WordIds], memory: Floats, added: Floats) -> Floats:
        """The log-probabilities of the word after each reply. A beginning that several share is read only once."""
        beginnings = dict.fromkeys(reply[:length] for reply in replies for length in range(len(reply) + 1))
        places = {words: place for place, words in enumerate(beginnings)}
        visible = np.eye(len(places), dtype=bool)
        for words, place in places.items():
            visible[place] |= visible[places[words[:-1]]]
        inputs = {
            "tokens": np.array([self.format.decoder_input(words)[-1] for words in places], np.int64),
            "added": added,
            "visible": visible,
            "memory": memory,
            "words_at": np.array([places[reply] for reply in replies], np.int64),
        }
        (logits,) = self._decoder.run(None, inputs)
        logits[:, self._never_written] = -np.inf
        return log_softmax(logits)


class BeamSearch:
    def __init__(self, width: int, end: int, most_tokens: int) -> None:
        self._width, self._end, self._most_tokens = width, end, most_tokens
        self._live: dict[WordIds, float] = {(): 0}
        self._ended: dict[WordIds, float] = {}

    @property
    def live(self) -> list[WordIds]:
        """The beams to go on with. Each one that ends narrows the search, until there are none."""
        return [words for words in self._live if len(words) < self._most_tokens]

    def advance(self, log_probabilities: Floats) -> None:
        """Take a row of scores for each live beam. No reply is empty, or says the same three tokens twice."""
        beams, room = self.live, self._width - len(self._ended)
        totals = log_probabilities + np.array([self._live[words] for words in beams])[:, None]
        for row, words in zip(totals, beams, strict=True):
            row[continuations(words, words, _LOOP_LENGTH) if words else self._end] = -np.inf
        self._live = {}
        for place in np.argpartition(totals, -min(room, totals.size), axis=None)[-room:].tolist():
            beam, word = divmod(place, totals.shape[1])
            if np.isfinite(total := float(totals[beam, word])):
                (self._ended if word == self._end else self._live)[(*beams[beam], word)] = total

    def best(self, count: int) -> list[tuple[WordIds, float]]:
        """Replies and their log-probabilities, by their mean a token: the sum would always favour the shortest."""
        ended, cut_off = (
            sorted(beams.items(), key=lambda beam: -beam[1] / len(beam[0])) for beams in (self._ended, self._live)
        )
        return (ended + cut_off)[:count]
