"""The loopback Discord's websocket, for one bot at a time."""

from contextlib import suppress

from aiohttp import web

from tests.support import discord_payloads as payloads

CONTENT_INTENT = 1 << 15
_PRIVILEGED_INTENTS = 1 << 1 | 1 << 8 | CONTENT_INTENT
_HEARTBEAT, _IDENTIFY, _RESUME = 1, 2, 6


class Gateway:
    def __init__(self):
        self.content_intent_enabled = False
        """The switch in the developer portal."""
        self.intents = 0
        self.sessions = 0
        self.socket = None
        self._events = []

    async def dispatch(self, name, data):
        """An event that finds no connection is replayed on a resume."""
        self._events.append({"op": 0, "t": name, "s": len(self._events) + 1, "d": data})
        if self.socket is not None:
            with suppress(ConnectionError):
                await self.socket.send_json(self._events[-1])

    async def drop(self, code=4000):
        socket, self.socket = self.socket, None
        if socket is not None:
            await socket.close(code=code)

    async def handle(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for frame in socket:
            sent = frame.json()
            if sent["op"] == _HEARTBEAT:
                await socket.send_json({"op": 11})
            elif sent["op"] == _IDENTIFY:
                await self._identify(socket, sent["d"]["intents"], f"ws://{request.host}{request.path}")
            elif sent["op"] == _RESUME:
                self.socket = socket
                for event in self._events[sent["d"]["seq"] :]:
                    await socket.send_json(event)
                await self.dispatch("RESUMED", {})
        if self.socket is socket:
            self.socket = None
        return socket

    async def _identify(self, socket, intents, url):
        if intents & _PRIVILEGED_INTENTS & ~(CONTENT_INTENT if self.content_intent_enabled else 0):
            await socket.close(code=4014)
            return
        self.socket, self.intents, self._events = socket, intents, []
        session = {"session_id": str(self.sessions), "resume_gateway_url": url, "user": payloads.user(payloads.BOT)}
        await self.dispatch("READY", {**session, "guilds": [{"id": payloads.SERVER, "unavailable": True}]})
        await self.dispatch("GUILD_CREATE", payloads.guild())
        self.sessions += 1
