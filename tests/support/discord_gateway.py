"""The loopback Discord's websocket: one session for an unsharded bot, or one for each shard that logs in."""

from contextlib import suppress

from aiohttp import web

from tests.support import discord_payloads as payloads

CONTENT_INTENT = 1 << 15
_PRIVILEGED_INTENTS = 1 << 1 | 1 << 8 | CONTENT_INTENT
_HEARTBEAT, _IDENTIFY, _RESUME = 1, 2, 6


class Session:
    def __init__(self, socket, shard):
        self.socket, self.shard, self.events = socket, shard, []

    def serves(self, server_id):
        """Discord's formula. Direct messages go to shard 0."""
        number, count = self.shard or (0, 1)
        return (int(server_id or 0) >> 22) % count == number

    async def dispatch(self, name, data):
        """An event that finds no connection is replayed on a resume."""
        self.events.append({"op": 0, "t": name, "s": len(self.events) + 1, "d": data})
        if self.socket is not None:
            with suppress(ConnectionError):
                await self.socket.send_json(self.events[-1])


class Gateway:
    def __init__(self):
        self.content_intent_enabled = False
        """The switch in the developer portal."""
        self.intents = 0
        self.sessions = 0
        self.by_id = {}

    @property
    def socket(self):
        """The newest that is open."""
        return next((each.socket for each in reversed(self.by_id.values()) if each.socket is not None), None)

    async def dispatch(self, name, data):
        for session in list(self.by_id.values()):
            if session.serves(data.get("guild_id")):
                await session.dispatch(name, data)

    async def drop(self, code=4000, shard=None):
        for session in list(self.by_id.values()):
            if session.socket is not None and shard in (None, session.shard):
                socket, session.socket = session.socket, None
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
                await self._identify(socket, sent["d"], f"ws://{request.host}{request.path}")
            elif sent["op"] == _RESUME:
                session = self.by_id[sent["d"]["session_id"]]
                session.socket = socket
                for event in session.events[sent["d"]["seq"] :]:
                    await socket.send_json(event)
                await session.dispatch("RESUMED", {})
        for session in self.by_id.values():
            if session.socket is socket:
                session.socket = None
        return socket

    async def _identify(self, socket, login, url):
        if login["intents"] & _PRIVILEGED_INTENTS & ~(CONTENT_INTENT if self.content_intent_enabled else 0):
            await socket.close(code=4014)
            return
        self.intents, session_id = login["intents"], str(len(self.by_id))
        session = self.by_id[session_id] = Session(socket, login.get("shard"))
        ready = {"session_id": session_id, "resume_gateway_url": url, "user": payloads.user(payloads.BOT)}
        guilds = [{"id": payloads.SERVER, "unavailable": True}] if session.serves(payloads.SERVER) else []
        await session.dispatch("READY", {**ready, "guilds": guilds, "shard": session.shard or [0, 1]})
        if guilds:
            await session.dispatch("GUILD_CREATE", payloads.guild())
        self.sessions += 1
