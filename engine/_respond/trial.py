"""Tries a model on the owner's own device: whether it computes what it should, and how long its replies take."""

import asyncio
import statistics
import time
from dataclasses import replace

from emotone.engine._emotions import Target
from emotone.engine._errors import ModelError
from emotone.engine._model.loading import Catalogue, choose_model, open_networks
from emotone.engine._model.model import Model
from emotone.engine._model.options import InferenceOptions
from emotone.engine._protocol import Request, Turn
from emotone.engine._respond.responder import ModelResponder

_CHAT = (
    ("I passed my driving test this morning!", "proud", "You did it! Where are you going to drive first?"),
    ("Then my bike was stolen from outside the shop.", "annoyed", "What a rotten thing to do. Was it locked up?"),
    ("What should I cook tonight?", "content", "How about pasta with garlic and lemon? It is quick and cosy."),
)
"""Messages, each with an emotion and a reply to score."""
_MOST_DIFFERENCE = 0.25
"""In a reply's mean log-probability for each token. Rounding to 8 or 16 bits stays well within it."""


async def try_model(name: str | None, shipped: Catalogue, options: InferenceOptions) -> list[str]:
    """Load the model, and describe its parity and speed. Raises ModelError if its scores are wrong."""
    choice = choose_model(name, shipped, options)
    cpu = replace(options, device="cpu")
    async with open_networks(choice.name, shipped, replace(options, device=choice.processor)) as model:
        pace = await _time_replies(model, options.candidates)
        scores = await asyncio.gather(*(_score(model, *example) for example in _CHAT))
        if choice.processor == "cuda" and not choose_model(choice.name, shipped, cpu).reasons:
            compared = "on the GPU and on the CPU"
            async with open_networks(choice.name, shipped, cpu) as reference:
                expected = [await _score(reference, *example) for example in _CHAT]
        else:
            lack = ", as memory is too short to compare with the CPU" if choice.processor == "cuda" else ""
            compared = f"in one batch and one at a time{lack}"
            expected = [await _score(model, *example) for example in _CHAT]
    difference = max(abs(score - other) for score, other in zip(scores, expected, strict=True))
    parity = f"I scored {len(_CHAT)} fixed replies {compared}. Their log-probabilities differ by {difference:.2f}"
    if difference > _MOST_DIFFERENCE:
        remedy = 'Set model.device = "cpu"' if choice.processor == "cuda" else "Install onnxruntime again"
        raise ModelError(f"{parity} a token, which is more than rounding explains. {remedy}.")
    return [*pace, f"{parity} a token at most, which is fine."]


async def _time_replies(model: Model, candidates: int) -> list[str]:
    responder = ModelResponder(model.reader, model.generator, candidates, model.bundle.style)
    turns: list[Turn] = []
    seconds = []
    for message, _, _ in _CHAT:
        turns.append(Turn("user", message))
        start = time.perf_counter()
        response = await responder.respond(Request(tuple(turns), seed=0, cache_key="trial"))
        seconds.append(time.perf_counter() - start)
        turns.append(Turn("bot", response.text))
    each = ", ".join(f"{taken:.1f}" for taken in seconds)
    return [
        f"A reply takes about {statistics.median(seconds):.1f} s here. Those of one short chat took {each} s.",
        f'To "{turns[0].text}" it said: {turns[1].text}',
    ]


async def _score(model: Model, message: str, emotion: str, reply: str) -> float:
    request = Request((Turn("user", message),), Target((emotion,)), seed=0)
    likelihood = await model.generator.likelihood(request, reply, draws=1)
    return likelihood.log_probability / likelihood.tokens
