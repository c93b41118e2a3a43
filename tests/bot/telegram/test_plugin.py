import asyncio
import logging
from contextlib import nullcontext

import pytest
from telegram import InlineKeyboardButton, InlineKeyboardMarkup
from telegram.ext import Application, CallbackQueryHandler, CommandHandler, Defaults, MessageHandler, filters

from emotone.bot._app import timing_a_reply
from emotone.bot.telegram import register
from emotone.engine import EmotoneError
from tests.support.responder import CRISIS
from tests.support.telegram_server import GROUP, OWNER, TOKEN
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def no_trial(monkeypatch):
    """The timed reply would be counted among the model's requests."""
    monkeypatch.setattr("emotone.bot.telegram._plugin.timing_a_reply", nullcontext)


@pytest.fixture
async def host(telegram, home, model_events, responder):
    """Started by hand, with commands, a button, a catch-all handler and a parse mode of its own."""

    async def greet(update, context):
        button = InlineKeyboardButton("Mine", callback_data="11|remove")
        await update.message.reply_text("host", reply_markup=InlineKeyboardMarkup([[button]]))

    async def overhear(update, context):
        context.bot_data.setdefault("heard", []).append(update.message.text)

    async def pressed(update, context):
        await update.callback_query.answer("the host's")

    builder = Application.builder().token(TOKEN).base_url(f"{telegram.url}/bot").defaults(Defaults(parse_mode="HTML"))
    async with builder.build() as application:
        application.add_handler(CommandHandler(["start", "help"], greet))
        application.add_handler(CallbackQueryHandler(pressed, pattern=r"\d"))
        application.add_handler(MessageHandler(filters.TEXT, overhear))
        await application.updater.start_polling()
        await application.start()
        yield application
        responder.release()
        await stop(application)


async def test_it_answers_to_its_personas_name_straight_after_a_restart(telegram, host):
    plugin = register(host)
    await telegram.ask("/emotone settings persona You are Mabel, a nurse.", chat=GROUP, user=OWNER)
    await plugin.unload()
    register(host)
    telegram.say("hello all", chat=GROUP)
    assert (await telegram.ask("Mabel, hi", chat=GROUP)).body == "content: Mabel, hi"


async def stop(host):
    if host.running:
        await host.updater.stop()
        await host.stop()


async def test_both_keep_their_commands_buttons_and_handlers(telegram, host):
    logging_before = (logging.root.level, list(logging.root.handlers))
    register(host)
    greeting = await telegram.ask("/help")
    assert (greeting.text, await telegram.press(greeting, "Mine")) == ("host", "the host's")
    assert "/emotone forget" in (await telegram.ask("/emotone")).text
    await telegram.press(await telegram.ask("/emotone@EmotoneBot emotion"), "😊 proud")
    telegram.say("/reset")
    assert (await telegram.ask("I <3 it")).body == "proud: I <3 it"
    await stop(host)
    assert (len(telegram.posts), greeting.deleted, host.bot_data["heard"][-1]) == (5, False, "I <3 it")
    assert (telegram.called("setMyCommands"), host.post_init, host.post_stop) == ([], None, None)
    assert (logging.root.level, logging.root.handlers) == logging_before


async def test_the_command_can_be_renamed(telegram, host, monkeypatch):
    monkeypatch.setenv("EMOTONE_PLUGIN__GROUP", "feel")
    register(host)
    assert "/feel forget" in (await telegram.ask("/feel chat hi")).text


async def test_a_reply_to_the_hosts_message_is_not_for_us(telegram, host, responder):
    register(host)
    telegram.say("for the host", chat=GROUP, reply_to=await telegram.ask("/start", chat=GROUP))
    care = await telegram.ask(f"@EmotoneBot {CRISIS}", chat=GROUP)
    await telegram.next_post()
    await telegram.ask("thank you", chat=GROUP, reply_to=care)
    assert [request.turns[-1].text for request in responder.requests] == ["thank you"]


async def test_a_mention_under_the_hosts_message_quotes_it(telegram, host, responder):
    register(host)
    hosts = await telegram.ask("/start", chat=GROUP)
    await telegram.ask("@EmotoneBot what is this?", chat=GROUP, reply_to=hosts)
    assert responder.heard == ("what is this?", hosts.text)
    assert responder.requests[-1].notes[0].startswith("They are called User")


async def test_a_busy_model_holds_up_neither_the_host_nor_its_last_reply(telegram, host, responder, model_events):
    register(host)
    responder.hold()
    telegram.say("hi")
    await responder.asked(1)
    assert (await telegram.ask("/start")).text == "host"
    stopping = asyncio.create_task(stop(host))
    await until(lambda: not host.running)
    responder.release()
    await stopping
    assert (telegram.posts[-1].body, model_events) == ("content: hi", ["opened", "closed"])


async def test_it_unloads_cleanly_and_loads_again(telegram, host, responder, model_events):
    handlers = {group: list(members) for group, members in host.handlers.items()}
    plugin = register(host)
    responder.hold()
    telegram.say("hi")
    await responder.asked(1)
    responder.release()
    await plugin.unload()
    await plugin.unload()
    assert (telegram.posts[-1].body, model_events, host.handlers) == ("content: hi", ["opened", "closed"], handlers)
    telegram.say("unheard")
    assert (await telegram.ask("/start")).text == "host"
    register(host)
    await telegram.ask("again")
    assert responder.seen == ["hi", "content: hi", "again"]


async def test_a_taken_group_or_a_second_registration_is_refused(host):
    with pytest.raises(EmotoneError, match="group 0 is taken"):
        register(host, group=0)
    register(host)
    with pytest.raises(EmotoneError, match="already"):
        register(host, group=7)


async def test_a_failure_to_open_is_an_apology_and_is_tried_again(telegram, host, home, caplog):
    home.write_text("in the way")
    with pytest.raises(EmotoneError, match="could not be opened"):
        await register(host).engine()
    assert (await telegram.ask("hi")).text.startswith("Sorry")
    assert "Could not open Emotone: Cannot use" in caplog.text
    home.unlink()
    assert (await telegram.ask("hi")).body == "content: hi"


async def test_the_host_may_have_a_config_toml_of_its_own(telegram, host, home, tmp_path):
    (tmp_path / "config.toml").write_text("prefix = '!'")
    with pytest.raises(EmotoneError, match="another program's"):
        register(host)
    home.mkdir()
    (home / "config.toml").write_text("[plugin]\ngroup = 'feel'")
    register(host)
    assert "/feel forget" in (await telegram.ask("/feel")).text


@pytest.mark.parametrize("chat", [None, GROUP])
async def test_a_disclosure_in_one_of_the_hosts_commands_gets_help(telegram, host, responder, chat):
    register(host)
    telegram.say(f"/start@EmotoneBot {CRISIS}", chat=chat)
    await until(lambda: any("988" in post.text for post in telegram.posts))
    assert not responder.requests


async def test_help_under_privacy_mode_names_the_parent_command(telegram, home, responder):
    telegram.privacy_mode = True
    async with Application.builder().token(TOKEN).base_url(f"{telegram.url}/bot").build() as application:
        register(application)
        await application.updater.start_polling()
        await application.start()
        assert "/emotone@EmotoneBot chat" in (await telegram.ask("@EmotoneBot /emotone", chat=GROUP)).text
        await stop(application)


async def test_the_host_reaches_the_engine_vetoes_messages_and_hears_of_replies(telegram, host, model_events):
    plugin, heard = register(host), []
    plugin.veto(lambda message: "ticket" in message.text)

    @plugin.on_reply
    async def hear(conversation, reply):
        heard.append(reply.text)

    assert (await (await plugin.engine()).read("hi")).emotion == "hopeful"
    telegram.say("ticket 12")
    assert (await telegram.ask("hi")).body == "content: hi"
    await until(lambda: heard)
    await plugin.unload()
    assert (heard, model_events) == (["content: hi"], ["opened", "closed"])
    with pytest.raises(EmotoneError, match="only while"):
        await plugin.engine()


async def test_a_reply_is_timed_as_it_opens(host, responder, monkeypatch):
    monkeypatch.setattr("emotone.bot.telegram._plugin.timing_a_reply", timing_a_reply)
    await register(host).engine()
    await responder.asked(1)
