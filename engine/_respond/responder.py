"""The Responder that runs a bundle: turns and settings in, a reply out."""

import asyncio
import random
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from emotone.engine._model.family import Candidate, Family
from emotone.engine._model.loading import Catalogue, open_networks
from emotone.engine._model.model import Model
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.prompt import Style
from emotone.engine._model.reader import Reader
from emotone.engine._model.reader_input import Passage
from emotone.engine._protocol import Alarm, CareKind, LocalResponder, Request, Response, Turn
from emotone.engine._respond.choice import best_founded, choose, is_withheld
from emotone.engine._respond.fallback import written_reply
from emotone.engine._respond.guards import ONLY_ENGLISH, Guards, without_the_bot_question
from emotone.engine._respond.perception import Perception, perceive
from emotone.engine._respond.phrases import IS_A_BOT, WILL_NOT_AGREE
from emotone.engine._respond.plan import Plan, plan_reply

_TRIAL = Request((Turn("user", "I went for a walk in the park today."),), seed=0)
_IS_A_BOT = Response("notice", IS_A_BOT)
_TOO_FEW_WORDS_TO_TELL = 4


class Draft(NamedTuple):
    perception: Perception
    care: CareKind | None
    plan: Plan
    candidates: list[Candidate]
    """Empty if the message gets a fixed answer, or is only to be read."""


class ModelResponder:
    def __init__(self, reader: Reader, generator: Family, candidates: int, style: Style | None = None) -> None:
        self._reader, self._generator, self._candidates = reader, generator, candidates
        self._style = style or Style()
        self._languages = {"en", *self._style.languages}
        self._guards = Guards(reader)

    async def respond(self, request: Request) -> Response:
        message = request.turns[-1].text
        language = await asyncio.to_thread(self._guards.language, message)
        if language not in self._languages:
            if (care := await asyncio.to_thread(self._guards.judge, request, None)) and care != "hate":
                return Response("crisis", "", care=care, language=language)
            return Response("notice", ONLY_ENGLISH, unread=True, language=language)
        if (rest := without_the_bot_question(message)) is None or request.read_only:
            return replace(await self._answer(request), language=language)
        if not rest:
            return _IS_A_BOT
        # The generator is not left to say what it is, nor a persona to deny it.
        response = await self._answer(replace(request, turns=(*request.turns[:-1], Turn("user", rest)), persona=""))
        text = response.text if response.text in ("", IS_A_BOT) else f"{response.text} {IS_A_BOT}"
        return replace(response, text=text, language=language)

    async def _answer(self, request: Request) -> Response:
        perception, care, plan, candidates = await self.draft(request)
        read = Response("reply", "", user_emotion=perception.emotion, act=perception.act, care=care)
        if care and request.cache_key:
            await self.forget(request.cache_key)  # These words are kept nowhere.
        if care:
            return replace(read, kind="notice", text=WILL_NOT_AGREE) if care == "hate" else replace(read, kind="crisis")
        if request.read_only:
            return read
        if perception.asks_if_bot:
            return _IS_A_BOT
        recalls = perception.answer == "told"
        best = await asyncio.to_thread(choose, self._reader, candidates, request, plan, recalls=recalls)
        if best and is_withheld(best, perception, self._style.doubt_limit, at_risk=request.at_risk):
            best = None
        return replace(
            read,
            text=best.text if best else written_reply(request, perception, plan, random.Random(request.seed)),
            reply_emotion=plan.target.name,
            plan=plan.origin,
            fallback=best is None,
            known_words=perception.known_words,
        )

    async def draft(self, request: Request) -> Draft:
        """Read, plan and write. A persona is anyone's text, so it is left out for a user who needs gentleness."""
        plain = replace(request, persona="")
        request = plain if request.gentle else request
        language = await asyncio.to_thread(self._language_to_answer_in, request.turns)
        async with self._generator.read(request, self._candidates) as prefill:
            perception = await asyncio.to_thread(perceive, self._reader, request.turns, prefill.probes, language)
            probed = (prefill.probes or {}).get("care")
            care = await asyncio.to_thread(self._guards.judge, request, perception.care_odds, probed)
            plan = plan_reply(request, perception)
            if care or perception.asks_if_bot or request.read_only:
                return Draft(perception, care, plan, [])
            drops_persona = request.persona and perception.news == "grave"
            candidates = [] if drops_persona else await prefill.write(plan.steering(request, perception, self._style))
        if drops_persona:
            request = replace(plain, cache_key=None)
            candidates = await self._write_afresh(request, perception, plan)
        if perception.answer == "told" and not (candidates := best_founded(candidates)):
            perception = replace(perception, answer="untold")
            candidates = await self._write_afresh(request, perception, plan)
        if perception.answer == "untold":  # A small model guesses even when it is told not to.
            candidates = [one for one in candidates if not one.may_be_invented]
        return Draft(perception, None, plan, candidates)

    async def _write_afresh(self, request: Request, perception: Perception, plan: Plan) -> list[Candidate]:
        async with self._generator.read(request, self._candidates) as prefill:
            return await prefill.write(plan.steering(request, perception, self._style))

    def _language_to_answer_in(self, turns: Sequence[Turn]) -> str:
        """A few words go by the message before them."""
        text, earlier = Passage.of_message(turns)
        language = self._guards.language(text)
        if language == "en" and len(text.split()) <= _TOO_FEW_WORDS_TO_TELL:
            language = self._guards.language(" ".join((*earlier[:1], text)))
        return language if language in self._languages else "en"

    async def screen(self, text: str) -> Alarm | None:
        return await asyncio.to_thread(self._guards.screen, text)

    async def forget(self, cache_key: str) -> None:
        await self._generator.forget(cache_key)


class _ServedModel(ModelResponder):
    def __init__(self, model: Model, candidates: int) -> None:
        super().__init__(model.reader, model.generator, candidates, model.bundle.style)
        self._room = partial(model.room, candidates)
        self._in_doubt = False
        self._trying = asyncio.Lock()

    @property
    def room(self) -> int:
        return self._room()

    async def respond(self, request: Request) -> Response:
        try:
            return await super().respond(request)
        except Exception:
            self._in_doubt = True
            raise

    async def works(self) -> bool:
        """After a failure, a plain message shows whether the fault lay with that request or lies with the model."""
        async with self._trying:
            if self._in_doubt:
                with suppress(Exception):
                    await self.respond(_TRIAL)
                    self._in_doubt = False
            return not self._in_doubt


@asynccontextmanager
async def open_responder(
    name: str | None, shipped: Catalogue, options: InferenceOptions
) -> AsyncIterator[LocalResponder]:
    """Serve a shipped model or a bundle's folder. Without a name, the best shipped one that fits."""
    async with open_networks(name, shipped, options) as model:
        yield _ServedModel(model, options.candidates)
