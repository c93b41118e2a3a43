"""The Responder that runs a bundle: turns and settings in, a reply out."""

import asyncio
import random
from dataclasses import replace

from emotone.engine._inference.family import Candidate, Family
from emotone.engine._inference.reader import Reader
from emotone.engine._protocol import Request, Response, Turn
from emotone.engine._responding.choice import choose
from emotone.engine._responding.fallback import written_reply
from emotone.engine._responding.guards import IS_A_BOT, Guards, without_the_bot_question
from emotone.engine._responding.perception import Perception, perceive
from emotone.engine._responding.plan import Plan, plan_reply


class ModelResponder:
    def __init__(self, reader: Reader, generator: Family, candidates: int) -> None:
        self._reader, self._generator, self._candidates = reader, generator, candidates
        self._guards = Guards(reader)

    async def respond(self, request: Request) -> Response:
        if guarded := await asyncio.to_thread(self._guards.answer, request.turns[-1].text):
            return guarded
        if rest := without_the_bot_question(request.turns[-1].text):
            # The generator is not left to say what it is.
            response = await self._write(replace(request, turns=(*request.turns[:-1], Turn("user", rest))))
            return replace(response, text=f"{response.text} {IS_A_BOT}")
        return await self._write(request)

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
        """Read, plan and write."""
        async with self._generator.read(request, self._candidates) as prefill:
            perception = await asyncio.to_thread(perceive, self._reader, request.turns, prefill.probes)
            plan = plan_reply(request, perception)
            return perception, plan, await prefill.write(plan.steering)

    async def is_crisis(self, text: str) -> bool:
        return await asyncio.to_thread(self._guards.is_crisis, text)

    async def forget(self, cache_key: str) -> None:
        await self._generator.forget(cache_key)
