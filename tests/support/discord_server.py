"""A Discord on loopback, for the real discord.py in this process or another.

    async with DiscordServer() as server:
        ...  # Start the bot with server.config or server.environment.
        await server.connected()
        await server.command("emotion", name="proud")
        assert (await server.ask("I got the job"))["content"]

Users are in their DM with the bot, unless `channel` says otherwise. The bot's messages are Discord's payloads, with
`ephemeral`, `pings` and `files` added. Leaving the block fails if the bot broke one of Discord's limits.
"""

import asyncio
import re

from aiohttp import web

from tests.support import discord_payloads as payloads
from tests.support.discord_api import Api
from tests.support.discord_gateway import CONTENT_INTENT, Gateway
from tests.support.discord_payloads import ADA, BOT
from tests.support.waiting import PATIENCE, until

_COMMAND, _COMPONENT, _AUTOCOMPLETE = 2, 3, 4


class DiscordServer:
    async def __aenter__(self):
        self.gateway = Gateway()
        self.api = Api(self.gateway)
        app = web.Application()
        app.add_routes([web.get("/gateway", self.gateway.handle), web.route("*", "/api/{path:.*}", self.api.handle)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        host = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.config = {"token": payloads.TOKEN, "api_url": f"http://{host}/api", "gateway_url": f"ws://{host}/gateway"}
        self.environment = {f"EMOTONE_DISCORD__{key.upper()}": value for key, value in self.config.items()}
        self._sessions_seen = 0
        return self

    async def __aexit__(self, *_):
        await self.gateway.drop()
        await self._runner.cleanup()
        assert not self.api.faults, self.api.faults

    async def connected(self, seconds=PATIENCE):
        """Wait for a bot to log in. After a restart, call it again."""
        async with asyncio.timeout(seconds):
            while self.gateway.sessions == self._sessions_seen:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        self._sessions_seen = self.gateway.sessions

    async def next_message(self):
        """The bot's oldest message that no call has returned yet, other than a first-use notice on its own."""
        message = await asyncio.wait_for(self.api.sent.get(), PATIENCE)
        return await self.next_message() if message["content"].startswith("I'm a bot, not a therapist") else message

    async def ask(self, *message, **details):
        await self.say(*message, **details)
        return await self.next_message()

    async def say(self, text, user=ADA, channel=None, *, reply_to=None, ping=True, **fields):
        """Write a message, and return it. `fields` go into its payload."""
        message = payloads.message(next(self.api.ids), user, channel or payloads.dm(user))
        mentioned = re.findall(r"<@(\d+)>", text)
        readable = BOT in mentioned or "guild_id" not in message or self.gateway.intents & CONTENT_INTENT
        if reply_to:
            reference = {"message_id": reply_to["id"], "channel_id": reply_to["channel_id"]}
            message |= {"type": 19, "message_reference": reference, "referenced_message": reply_to}
            mentioned += [reply_to["author"]["id"]] if ping else []
            readable = readable or (BOT in mentioned and not reply_to.get("answers"))
        message |= {
            "content": text if readable else "",
            "mentions": [payloads.user(user_id) for user_id in mentioned],
            "mention_roles": re.findall(r"<@&(\d+)>", text),
            "mention_everyone": "@everyone" in text,
            **fields,
        }
        self.api.written[message["id"]] = message
        await self.gateway.dispatch("MESSAGE_CREATE", message)
        return message

    def upload(self, content, name="message.txt"):
        """A file for a message's `attachments`."""
        file_id = next(self.api.ids)
        self.api.uploads[file_id] = content
        url = f"{self.config['api_url']}/attachments/{file_id}"
        return {"id": file_id, "filename": name, "size": len(content), "url": url, "proxy_url": url}

    async def forward(self, original, user=ADA, channel=None):
        """A snapshot has no author."""
        kept = ("type", "content", "attachments", "components", "embeds", "timestamp")
        snapshot = {"embeds": [], "edited_timestamp": None} | {key: original[key] for key in kept if key in original}
        source = {"type": 1, "message_id": original["id"], "channel_id": original["channel_id"]}
        return await self.say("", user, channel, message_reference=source, message_snapshots=[{"message": snapshot}])

    async def command(self, command, user=ADA, channel=None, **options):
        """Use a slash command, such as `emotion` or `emotone emotion`, and return its answer."""
        await self.start_command(command, user, channel, **options)
        return await self.next_message()

    async def start_command(self, command, user=ADA, channel=None, **options):
        """Return the interaction at once."""
        return await self._interact(_COMMAND, self._fill(command, options), user, channel)

    async def suggestions(self, command, channel=None, **typed):
        """Each value with its label, for the last option given."""
        data = self._fill(command, typed)
        (data["options"][0].get("options") or data["options"])[-1]["focused"] = True
        interaction = await self._interact(_AUTOCOMPLETE, data, ADA, channel)
        await until(lambda: "callback" in interaction)
        return {choice["value"]: choice["name"] for choice in interaction["callback"]["data"]["choices"]}

    async def press(self, message, label, user=ADA):
        """Press a button, or pick from a menu."""
        for component in (component for row in message["components"] for component in row["components"]):
            values = [option["value"] for option in component.get("options", []) if option["label"] == label]
            if values or component.get("label") == label:
                data = {"custom_id": component["custom_id"], "component_type": component["type"]}
                data |= {"values": values} if values else {}
                return await self._interact(_COMPONENT, data, user, message["channel_id"], message=message)
        raise AssertionError(f"Nothing is labelled {label}.")

    async def _interact(self, kind, data, user, channel, **fields):
        interaction = payloads.interaction(next(self.api.ids), kind, data, user, channel or payloads.dm(user)) | fields
        self.api.interactions[interaction["token"]] = interaction
        await self.gateway.dispatch("INTERACTION_CREATE", interaction)
        return interaction

    def _fill(self, command, values):
        """As in Discord's own app, only what the bot has registered can be used."""
        name, _, subcommand = command.partition(" ")
        top = _named(self.api.commands, name)
        declared = (_named(top["options"], subcommand) if subcommand else top)["options"]
        options = [
            {"name": key, "type": _named(declared, key)["type"], "value": value} for key, value in values.items()
        ]
        if subcommand:
            options = [{"name": subcommand, "type": 1, "options": options}]
        resolved = {"users": {values["who"]: payloads.user(values["who"])}} if "who" in values else {}
        return {"id": top["id"], "name": name, "type": 1, "options": options, "resolved": resolved}


def _named(entries, name):
    return {entry["name"]: entry for entry in entries}[name]
