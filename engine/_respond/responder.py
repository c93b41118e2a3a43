"""The Responder that runs a bundle: turns and settings in, a reply out."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from emotone.engine._model.family import Candidate, Family
from emotone.engine._model.loading import Catalogue, open_networks
from emotone.engine._model.model import Model
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.reader import Reader
from emotone.engine._protocol import LocalResponder, Request, Response, Turn
from emotone.engine._respond.choice import choose
from emotone.engine._respond.fallback import written_reply
from emotone.engine._respond.guards import IS_A_BOT, Guards, without_the_bot_question
from emotone.engine._respond.perception import Perception, perceive
from emotone.engine._respond.plan import Plan, plan_reply

_TRIAL = Request((Turn("user", "I went for a walk in the park today."),), seed=0)


class ModelResponder:
    def __init__(self, reader: Reader, generator: Family, candidates: int) -> None:
        self._reader, self._generator, self._candidates = reader, generator, candidates
        self._guards = Guards(reader)

    async def respond(self, request: Request) -> Response:
        guarded = await asyncio.to_thread(self._guards.answer, request.turns[-1].text)
        if request.read_only:
            return await self._with_perception(request, guarded or Response("reply", ""))
        if guarded:
            return guarded
        if rest := without_the_bot_question(request.turns[-1].text):
            # The generator is not left to say what it is.
            response = await self._write(replace(request, turns=(*request.turns[:-1], Turn("user", rest))))
            return replace(response, text=f"{response.text} {IS_A_BOT}")
        return await self._write(request)

    async def _with_perception(self, request: Request, response: Response) -> Response:
        if response.unread:
            return response
        async with self._generator.read(request, 1) as prefill:
            perception = await asyncio.to_thread(perceive, self._reader, request.turns, prefill.probes)
        return replace(response, user_emotion=perception.emotion, act=perception.act)

    async def _write(self, request: Request) -> Response:
        perception, plan, candidates = await self.draft(request)
        best = await asyncio.to_thread(choose, self._reader, candidates, request, plan)
        text = best.text if best else written_reply(request, perception, plan, random.Random(request.seed))
        return Response(
            "reply",
            text,
            user_emotion=perception.emotion,
            reply_emotion=plan.target.name,
            act=perception.act,
            plan=plan.origin,
            fallback=best is None,
            known_words=perception.known_words,
        )

    async def draft(self, request: Request) -> tuple[Perception, Plan, list[Candidate]]:
        """Read, plan and write. A persona is anyone's text, so it is left out for a user who needs gentleness."""
        plain = replace(request, persona="")
        request = plain if request.gentle else request
        async with self._generator.read(request, self._candidates) as prefill:
            perception = await asyncio.to_thread(perceive, self._reader, request.turns, prefill.probes)
            plan = plan_reply(request, perception)
            if not (request.persona and perception.news == "grave"):
                return perception, plan, await prefill.write(plan.steering)
        async with self._generator.read(plain, self._candidates) as prefill:
            return perception, plan, await prefill.write(plan.steering)

    async def is_crisis(self, text: str) -> bool:
        return await asyncio.to_thread(self._guards.is_crisis, text)

    async def forget(self, cache_key: str) -> None:
        await self._generator.forget(cache_key)


class _ServedModel(ModelResponder):
    def __init__(self, model: Model, candidates: int) -> None:
        super().__init__(model.reader, model.generator, candidates)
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
