"""The loopback Discord's REST API."""

import asyncio
import json
import re
from itertools import count

from aiohttp import web

from tests.support import discord_limits as limits
from tests.support import discord_payloads as payloads
from tests.support.discord_payloads import BOT, EPHEMERAL, LOADING


def _json(data, status=200):
    """discord.py needs this exact type, and retries a 429 only if it came through Discord's proxy."""
    headers = {"Content-Type": "application/json", "Via": "1.1 google"}
    return web.Response(body=json.dumps(data).encode(), status=status, headers=headers)


class RefusedError(Exception):
    """Takes an HTTP status and one of Discord's error codes."""


class Api:
    def __init__(self, gateway):
        self.user_installs = True
        """The switch in the developer portal."""
        self.commands = []
        self.syncs = 0
        self.strangers = set()
        """The users who are in no server."""
        self.requests = []
        """Each as `POST /channels/ID/typing`."""
        self.cut_off = []
        """Requests to carry out once with the connection dropped before the answer."""
        self.faults = []
        """The limits that the bot broke."""
        self.messages = {}
        """The bot's, by id, as they stand now."""
        self.written = {}
        """People's messages, by id, oldest first."""
        self.uploads = {}
        """The contents of people's files, by id."""
        self.stickers = {}
        self.sent = asyncio.Queue()
        self.interactions = {}
        """By token. Each gains its `callback` and its `original` message."""
        self.ids = map(str, count(1_400_000_000_000_000_000))
        self._gateway = gateway
        self._refusals = []
        self._nonces = {}
        self._routes = {
            "GET /users/@me": lambda body: payloads.user(BOT),
            "GET /oauth2/applications/@me": lambda body: payloads.application(self.user_installs),
            r"GET /applications/\d+/commands": lambda body: self.commands,
            r"PUT /applications/\d+/commands": self._sync,
            "POST /users/@me/channels": lambda body: payloads.channel(payloads.dm(str(body["recipient_id"]))),
            r"GET /channels/(\d+)": lambda body, channel_id: payloads.channel(channel_id),
            r"GET /channels/(\d+)/messages": self._history,
            r"GET /channels/\d+/messages/(\d+)": lambda body, message_id: self._find(message_id, self.written),
            r"GET /attachments/(\d+)": lambda body, file_id: self.uploads[file_id],
            r"GET /guilds/\d+/members/(\d+)": self._member,
            r"GET /stickers/(\d+)": lambda body, sticker_id: self._find(sticker_id, self.stickers),
            r"(PUT|DELETE) /channels/\d+/messages/(\d+)/reactions/(.+)/@me": self._react,
            r"POST /channels/\d+/typing": lambda body: {},
            r"POST /channels/(\d+)/messages": self._send,
            r"PATCH /channels/\d+/messages/(\d+)": lambda body, message_id: self._write(self._find(message_id), body),
            r"POST /interactions/\d+/(\w+)/callback": self._acknowledge,
            r"POST /webhooks/\d+/(\w+)": self._follow_up,
            r"PATCH /webhooks/\d+/(\w+)/messages/(.+)": lambda body, *ids: self._write(self._find_own(*ids), body),
            r"DELETE /webhooks/\d+/(\w+)/messages/(.+)": lambda _, *ids: self.messages.pop(self._find_own(*ids)["id"]),
        }

    def refuse(self, pattern, status, code=0, *, after=None):
        """Refuse the next request that matches, such as `POST /channels/ID/messages`, once `after` is set."""
        self._refusals.append((pattern, status, code, after))

    async def handle(self, request):
        line = f"{request.method} /{request.match_info['path']}"
        self.requests.append(line)
        try:
            body = await _read(request)
            await self._admit(line, request.headers.get("Authorization"))
            for pattern, route in self._routes.items():
                if found := re.fullmatch(pattern, line):
                    result = route(body, *found.groups())
                    result = await result if asyncio.iscoroutine(result) else result
                    if line in self.cut_off:
                        self.cut_off.remove(line)
                        request.transport.abort()
                    return web.Response(body=result) if isinstance(result, bytes) else _json(result)
            self._enforce([f"no such route: {line}"])
        except RefusedError as refusal:
            status, code = refusal.args
            return _json({"message": f"Refused: {body}", "code": code, "retry_after": 0.01}, status)

    async def _admit(self, line, authorization):
        if not re.search(" /(attachments|interactions|webhooks)/", line) and authorization != f"Bot {payloads.TOKEN}":
            raise RefusedError(401, 0)
        if re.search(f"/channels/({'|'.join(payloads.USER_INSTALL_PLACES)})", line):
            raise RefusedError(403, 50001)
        if refusal := next((refusal for refusal in self._refusals if re.match(refusal[0], line)), None):
            self._refusals.remove(refusal)
            _, status, code, after = refusal
            if after:
                await after.wait()
            raise RefusedError(status, code)

    def _enforce(self, faults):
        if faults := list(faults):
            self.faults += faults
            raise RefusedError(400, 50035)

    def _member(self, body, user_id):
        if user_id in self.strangers:
            raise RefusedError(404, 10007)
        return payloads.member(user_id)

    def _react(self, body, method, message_id, emoji):
        message = self._find(message_id, self.written)
        others = [each for each in message.get("reactions", []) if each["emoji"]["name"] != emoji]
        message["reactions"] = others + [{"emoji": {"name": emoji}, "me": True, "count": 1}] * (method == "PUT")
        return {}

    def _sync(self, commands):
        self._enforce(limits.check_commands(commands))
        if not self.user_installs and any(1 in (command["integration_types"] or []) for command in commands):
            self._enforce(["the application offers no user install"])
        self.commands = [{**command, "id": next(self.ids), "application_id": BOT} for command in commands]
        self.syncs += 1
        return self.commands

    def _history(self, query, channel_id):
        here = [message for message in (self.written | self.messages).values() if message["channel_id"] == channel_id]
        earlier = [message for message in here if message["id"] < query["before"]]
        return sorted(earlier, key=lambda message: message["id"], reverse=True)[: int(query["limit"])]

    async def _send(self, body, channel_id):
        if channel_id == payloads.READ_ONLY:
            raise RefusedError(403, 50013)
        if body.get("enforce_nonce") and body["nonce"] in self._nonces:
            self._enforce(f"{name} is empty" for name, content in body.get("files", {}).items() if not content)
            return self._nonces[body["nonce"]]
        message = self._nonces[body.get("nonce")] = self._write(self._draft(channel_id, body.get("flags", 0)), body)
        await self._gateway.dispatch("MESSAGE_CREATE", message)
        return message

    def _acknowledge(self, body, token):
        interaction, data = self.interactions[token], body.get("data") or {}
        if "callback" in interaction:
            raise RefusedError(400, 40060)
        self._enforce(limits.check_choices(data.get("choices", [])))
        interaction["callback"] = body
        if body["type"] in (4, 5):
            message = self._draft(interaction["channel"]["id"], data.get("flags", 0) | LOADING, interaction)
            interaction["original"] = self.messages[message["id"]] = message
            if body["type"] == 4:
                self._write(message, data)
        elif body["type"] == 6:
            interaction["original"] = interaction["message"]
        return {"interaction": {"id": interaction["id"]}}

    def _follow_up(self, body, token):
        interaction = self._acknowledged(token)
        original = self.messages.get(interaction["original"]["id"])
        if original and original["flags"] & LOADING:  # It takes the place of "thinking", whatever its own flags.
            return self._write(original, body)
        return self._write(self._draft(interaction["channel"]["id"], body.get("flags", 0), interaction), body)

    def _acknowledged(self, token):
        if "original" not in self.interactions.get(token, {}):
            raise RefusedError(404, 10015)
        return self.interactions[token]

    def _find_own(self, token, message_id):
        original = self._acknowledged(token)["original"]
        return self._find(original["id"] if message_id == "@original" else message_id)

    def _find(self, message_id, among=None):
        if not (message := (self.messages if among is None else among).get(message_id)):
            raise RefusedError(404, 10008)
        return message

    def _draft(self, channel_id, flags, interaction=None):
        message = payloads.message(next(self.ids), BOT, channel_id) | {"flags": flags}
        return message | {"ephemeral": bool(flags & EPHEMERAL), "answers": interaction and interaction["id"]}

    def _write(self, message, body):
        self._enforce(limits.check_message(body))
        is_new = not message["content"]
        message |= {key: body[key] for key in ("content", "components", "message_reference", "files") if key in body}
        message |= {"flags": message["flags"] & ~LOADING, "pings": limits.pings(body)}
        self.messages[message["id"]] = message
        if is_new:
            self.sent.put_nowait(message)
        return message


async def _read(request):
    """A message's `files` are their contents by name, as Latin-1 so that they fit in JSON."""
    if request.content_type != "multipart/form-data":
        return await request.json() if request.can_read_body else dict(request.query)
    parts = {part.filename: (await part.read()).decode("latin-1") async for part in await request.multipart()}
    return {**json.loads(parts.pop(None).encode("latin-1")), "files": parts}
