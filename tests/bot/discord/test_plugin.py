import asyncio
import logging
import sys
from contextlib import nullcontext

import discord
import pytest
from discord.ext import commands
from telegram.ext import Application

from emotone.bot._app import timing_a_reply
from emotone.bot.telegram import register
from tests.bot.discord.reading import MENTION, problems, said
from tests.support.database import on_disk, query
from tests.support.discord_payloads import ADA, GENERAL, TOKEN
from tests.support.responder import CRISIS, HUMAN
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import until

EXTENSION = "emotone.bot.discord"


@pytest.fixture(autouse=True)
def no_trial(monkeypatch):
    """The timed reply would be counted among the model's requests."""
    monkeypatch.setattr("emotone.bot._app.timing_a_reply", nullcontext)
    monkeypatch.delitem(sys.modules, f"{EXTENSION}._plugin", raising=False)  # Loading it then imports the stand-in.
    monkeypatch.setattr("emotone.bot.telegram._plugin.timing_a_reply", nullcontext)


@pytest.fixture
async def host(server, home, responder):
    """A running bot with a prefix command, and a slash command that shares a name with one of Emotone's."""
    async with commands.Bot(commands.when_mentioned_or("!"), intents=discord.Intents.default()) as bot:

        @bot.command()
        async def ping(context):
            await context.send("pong")

        button = discord.ui.Button(label="Host", custom_id="host")
        button.callback = lambda press: press.response.send_message("host pressed")
        view = discord.ui.View(timeout=None).add_item(button)
        bot.add_view(view)

        @bot.tree.command(name="help", description="The host's own")
        async def host_help(interaction):
            await interaction.response.send_message("host help", view=view)

        running = asyncio.create_task(bot.start(TOKEN))
        await server.connected()
        yield bot
        responder.release()
    await running


def tasks_of_emotone():
    modules = (task.get_coro().cr_frame.f_globals["__name__"] for task in asyncio.all_tasks())
    return [module for module in modules if module.startswith("emotone.")]


async def test_it_sits_under_one_group_and_leaves_the_host_alone(server, host, monkeypatch):
    monkeypatch.setenv("EMOTONE_PLUGIN__GROUP", "feel")
    before = (host.intents, list(logging.root.handlers), logging.root.level, logging.getLogger("discord").level)
    await host.load_extension(EXTENSION)
    assert before == (host.intents, logging.root.handlers, logging.root.level, logging.getLogger("discord").level)
    assert server.api.syncs == 0
    assert [command.name for command in await host.tree.sync()] == ["help", "feel"]

    assert "/feel emotion" in (await server.command("feel help"))["content"]
    assert list(await server.suggestions("feel emotion", name="prou")) == ["proud"]
    await server.press(await server.command("feel emotion", ADA, GENERAL), "proud")
    await server.next_message()
    assert said(await server.ask(f"{MENTION} hi", ADA, GENERAL)) == "proud: hi"
    assert "erased" in (await server.ask("/feel forget"))["content"]


async def test_the_hosts_commands_and_buttons_get_only_the_hosts_answers(server, host, responder):
    await host.load_extension(EXTENSION)
    await host.tree.sync()
    assert said(await server.ask("!ping")) == said(await server.ask(f"{MENTION} ping", ADA, GENERAL)) == "pong"
    hosts = await server.command("help")
    await server.press(hosts, "Host")
    assert (said(hosts), said(await server.next_message())) == ("host help", "host pressed")
    await host.unload_extension(EXTENSION)
    assert (responder.requests, server.api.sent.empty()) == ([], True)


async def test_unloading_finishes_its_replies_and_leaves_nothing_behind(server, host, responder):
    await host.load_extension(EXTENSION)
    responder.hold()
    await server.say("one")
    await responder.asked(1)
    assert tasks_of_emotone()
    unloading = asyncio.create_task(host.unload_extension(EXTENSION))
    await until(lambda: not host.cogs)
    assert "shutting down" in (await server.ask("too late"))["content"]
    responder.release()
    await unloading
    assert not any(host.extra_events.values())
    assert said(server.api.sent.get_nowait()) == "content: one"
    assert ([command.name for command in host.tree.get_commands()], host.cogs) == (["help"], {})
    assert not tasks_of_emotone()
    await host.load_extension(EXTENSION)
    await server.ask("two")
    assert responder.seen == ["one", "content: one", "two"]


async def test_a_taken_name_says_how_to_rename_the_group(host, monkeypatch):
    monkeypatch.setenv("EMOTONE_PLUGIN__GROUP", "help")
    with pytest.raises(commands.ExtensionFailed, match=r"plugin\.group"):
        await host.load_extension(EXTENSION)
    assert host.tree.get_command("help").description == "The host's own"


async def test_no_failure_puts_text_in_the_hosts_log(server, host, responder, caplog):
    caplog.set_level(logging.DEBUG, "emotone")
    await host.load_extension(EXTENSION)
    await host.tree.sync()
    responder.script = [ValueError("my diary")]
    assert "went wrong" in (await server.command("emotone chat", text="my diary"))["content"]
    server.api.refuse("PATCH /webhooks", 400, 200000)  # AutoMod blocks the reply.
    await server.start_command("emotone chat", text="my diary")
    await until(lambda: len(problems(caplog)) == 2)
    assert "my diary" not in caplog.text


async def test_it_shares_a_home_and_a_model_with_the_telegram_plugin_and_forgets_a_reply_in_flight(
    server, host, responder, home, model_events
):
    await host.load_extension(EXTENSION)
    async with TelegramServer() as telegram:
        builder = Application.builder().token(telegram.config["token"]).base_url(f"{telegram.url}/bot")
        async with builder.build() as application:
            register(application)
            await application.updater.start_polling()
            await application.start()
            await server.ask("my diary")
            [(words,)] = query(home, "SELECT words FROM exchanges")
            await telegram.ask("one")
            responder.hold()
            await server.say("in flight")
            telegram.say("two")
            await responder.asked(4)
            assert "Done" in (await server.ask("/emotone forget"))["content"]
            assert words not in on_disk(home)
            responder.release()
            assert (await telegram.next_post()).body == "content: two"
            await application.updater.stop()
            await application.stop()
    await host.unload_extension(EXTENSION)
    assert (query(home, "SELECT platform FROM conversations"), server.api.sent.empty()) == ([("telegram",)], True)
    assert model_events == ["opened", "closed"]


async def test_a_crisis_that_the_host_takes_for_a_command_still_gets_help(server, host):
    await host.load_extension(EXTENSION)
    await server.say(f"{MENTION} help me, {CRISIS}")
    await until(lambda: any("988" in message["content"] for message in server.api.messages.values()))


async def test_a_bare_forget_erases_but_a_bare_help_is_not_ours(server, host):
    await host.load_extension(EXTENSION)
    assert said(await server.ask("/help")) == "content: /help"
    assert "erased" in (await server.ask("/forget"))["content"]


@pytest.mark.parametrize("channel", [None, GENERAL])
async def test_what_is_meant_for_the_host_is_left_to_it(server, host, responder, channel):
    await host.load_extension(EXTENSION)
    hosts = await server.ask(f"{MENTION} ping", ADA, channel)
    await server.say("for the host", ADA, channel, reply_to=hosts)
    await server.say("!pnig")
    ours = await server.ask(f"{MENTION} one", ADA, channel, reply_to=hosts)
    await server.ask("two", ADA, channel, reply_to=ours)
    notice = await server.ask(f"{MENTION} {HUMAN}", ADA, channel)
    await server.ask("three", ADA, channel, reply_to=notice)
    assert [request.turns[-1].text for request in responder.requests] == ["one", "two", HUMAN, "three"]
    assert [request.quotation for request in responder.requests] == [hosts["content"], "", "", ""]
    assert ("They are called Ada." in responder.requests[0].notes) == bool(channel)
    await server.say(CRISIS, ADA, channel, reply_to=hosts)
    await until(lambda: any("988" in message["content"] for message in server.api.messages.values()))


async def test_the_host_reaches_the_engine_vetoes_messages_and_hears_of_replies(server, host, responder, caplog):
    await host.load_extension(EXTENSION)
    await host.tree.sync()
    plugin, heard = host.get_cog("Emotone"), []
    plugin.veto(lambda message: "ticket" in message.content)
    plugin.on_reply(lambda conversation, reply: heard.append((conversation.user, reply.kind)))

    @plugin.veto
    async def broken(message):
        if "diary" in message.content:
            raise ValueError(message.content)

    await server.say("ticket 12")
    await server.say("my diary")
    assert said(await server.ask("hi")) == "content: hi"
    assert "988" in (await server.ask(f"ticket: {CRISIS}"))["content"]
    await server.command("emotone chat", text="hello")
    await until(lambda: len(heard) == 3)
    assert (heard, len(responder.requests)) == ([(ADA, "reply"), (ADA, "crisis"), (ADA, "reply")], 2)
    assert "host's veto" in caplog.text and "my diary" not in caplog.text
    plugin.veto(lambda message: True)
    assert "erased" in (await server.ask("/forget"))["content"]
    assert (await (await plugin.engine()).read("hi")).emotion == "hopeful"


async def test_a_reply_is_timed_as_it_opens(host, responder, monkeypatch):
    monkeypatch.setattr("emotone.bot._app.timing_a_reply", timing_a_reply)
    await host.load_extension(EXTENSION)
    await responder.asked(1)
