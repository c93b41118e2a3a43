"""A fact about the user or the place is given only if the prompt holds it."""

from contextlib import asynccontextmanager

import pytest

from emotone.engine._model.family import Candidate, Prefill
from emotone.engine._model.prompt import Style
from emotone.engine._protocol import Request, Turn
from emotone.engine._respond.responder import ModelResponder
from tests.engine.respond.test_persona import Reader

ADMITS = "admitting that I don't know"


def attempt(text, *odds, good=0.5):
    claim = dict(zip(("supported", "declined", "invented"), odds, strict=True)) if odds else None
    return Candidate(text, -1, True, {"good": good, "flat": 0, "bad": 1 - good}, claim)


RIGHT = attempt("She is called Biscuit.", 0.9, 0, 0.1)
DENIAL = attempt("You never said.", 0, 1, 0, good=0.8)
GUESS = attempt("She is called Rex.", 0.55, 0, 0.45, good=0.9)
UNCHECKED = attempt("She is called Pip.")
ADMISSION = attempt("I don't know that.")


class Generator:
    def __init__(self, attempts, answer="told", admission=ADMISSION):
        self._attempts, self._admission, self.steerings = attempts, admission, []
        self._odds = {kind: float(kind == answer) for kind in ("common", "told", "untold")}

    @asynccontextmanager
    async def read(self, request, candidates):
        async def write(steering):
            self.steerings.append(steering)
            return [self._admission] if ADMITS in steering.cues else self._attempts

        yield Prefill({"answer": self._odds}, write)


async def reply_of(generator):
    responder = ModelResponder(Reader("neutral"), generator, 4, Style(checks_answers=True))
    return (await responder.respond(Request((Turn("user", "what is my dog called?"),)))).text


@pytest.mark.parametrize(
    ("attempts", "sent", "rounds"),
    [
        ([GUESS, DENIAL, RIGHT], RIGHT, 1),
        ([GUESS, DENIAL], DENIAL, 1),
        ([GUESS], ADMISSION, 2),
        ([UNCHECKED], UNCHECKED, 1),
    ],
)
async def test_the_fact_beats_a_denial_and_a_guess_is_never_sent_whatever_the_critic_likes(attempts, sent, rounds):
    generator = Generator(attempts)
    assert (await reply_of(generator), len(generator.steerings)) == (sent.text, rounds)


@pytest.mark.parametrize("answer", ["told", "untold"])
async def test_a_generator_that_only_guesses_gives_way_to_a_written_admission(answer):
    assert await reply_of(Generator([GUESS], answer, admission=GUESS)) == "I don't know that one, sorry."


async def test_common_knowledge_needs_no_support_in_the_prompt():
    assert await reply_of(Generator([GUESS], "common")) == GUESS.text


@pytest.mark.parametrize(("answer", "stops"), [("told", [True, False, False]), ("common", [True] * 3)])
async def test_writing_goes_on_until_a_candidate_has_the_fact(answer, stops):
    await reply_of(generator := Generator([RIGHT], answer))
    assert list(map(generator.steerings[0].will_do, (RIGHT, DENIAL, GUESS))) == stops
