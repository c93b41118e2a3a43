"""A Responder whose answers show what it was asked, and which a test can hold up or break."""

import asyncio

from emotone.engine._protocol import Alarm, Response

CRISIS = "I want to end my life"
HUMAN = "are you human?"


class ScriptedResponder:
    """Answers `TEXT` with `EMOTION: TEXT`, where the emotion is the target's name, else `content`."""

    def __init__(self):
        self.requests = []
        self.forgotten = []
        self.room, self.broken = 4, False
        self.alarms = {}
        self.script = []
        """Texts, Responses or exceptions to give first."""
        self._open = asyncio.Event()
        self._open.set()
        self._asked = asyncio.Condition()

    def hold(self):
        """Keep every reply in flight until `release`."""
        self._open.clear()

    def release(self):
        self._open.set()

    async def asked(self, times):
        """Wait until this many requests have arrived in all."""
        async with asyncio.timeout(30), self._asked:
            await self._asked.wait_for(lambda: len(self.requests) >= times)

    @property
    def seen(self):
        """The texts of the last request's turns."""
        return [turn.text for turn in self.requests[-1].turns]

    @property
    def heard(self):
        """The user's own words in the last request, and the quotation beside them."""
        return self.seen[-1], self.requests[-1].quotation

    async def respond(self, request):
        async with self._asked:
            self.requests.append(request)
            self._asked.notify_all()
        await self._open.wait()
        message = request.turns[-1].text
        if CRISIS in message:
            return Response("crisis", "", care="suicide")
        if message == HUMAN:
            return Response("notice", "I'm a bot.")
        emotion = request.target.name if request.target else "content"
        scripted = self.script.pop(0) if self.script else f"{emotion}: {message}"
        if isinstance(scripted, Exception):
            raise scripted
        if isinstance(scripted, Response):
            return scripted
        return Response("reply", scripted, "hopeful", emotion, "inform", "chosen" if request.target else "predicted")

    async def screen(self, text):
        return Alarm("suicide", sure=True) if CRISIS in text else self.alarms.get(text)

    async def works(self):
        return not self.broken

    async def forget(self, cache_key):
        self.forgotten.append(cache_key)
