"""Every kind of message becomes plain words, with whose they are."""

import asyncio
import random

import pytest

from emotone.engine import Conversation
from tests.bot.discord.reading import MENTION, problems, said
from tests.support import discord_payloads as ids
from tests.support.discord_payloads import ADA, ADMIN, BOB, GENERAL
from tests.support.responder import CRISIS
from tests.support.waiting import until

NEWS = "My mother died"


@pytest.fixture
async def bot(server, idle_bot):
    """It may read every message, and needs no mention in RANDOM."""
    server.gateway.content_intent_enabled = True
    await idle_bot.start(mention_free_channels=[ids.RANDOM])
    return idle_bot


pytestmark = pytest.mark.usefixtures("bot")


def downloads(server):
    return [request for request in server.api.requests if "/attachments/" in request]


async def test_ids_and_markup_become_words(server, responder):
    for written, plain in {
        f"in <#{GENERAL}>, <#{ids.THREAD}>, <#{ids.HIDDEN}>, <#1>": "in #lounge, #lounge, a channel, a channel",
        f"<@{BOB}>, <@!1>: <@&{ids.BOB_ROLE}> <@&2>": f"Bob, someone: role{ids.BOB_ROLE} someone",
        f"I like {MENTION} a lot <a:wave:1>": "I like a lot :wave:",
        "<t:1767225600> <t:1767225600:D> <t:60:t>": "01 January 2026, 00:00 UTC 01 January 2026 00:01 UTC",
        "try </other bot:1> or <id:linked-roles:1>": "try /other bot or linked-roles",
        "so\n# ||**very** ~~glad~~|| __and__ _sad_\n-# sorry": "so\nvery glad and sad\nsorry",
        "[this](https://a.example/b) <https://a.example/_c_>": "this https://a.example/_c_",
        "`__init__` ```py\n> a**b**```": "__init__ > a**b**",
        "*hugs* f**k sh** snake_case_name 2*3 \\_o\\_": "*hugs* f**k sh** snake_case_name 2*3 _o_",
    }.items():
        await server.ask(f"{MENTION} {written}", ADA, GENERAL)
        assert responder.heard == (plain, "")


async def test_any_mixture_of_markup_gets_an_answer(server, bot, monkeypatch, caplog):
    marks = ["*", "**", "_", "`", "```", "||", "~~", "\\", "\n", "> ", ">>> ", "# ", "<", ">", "[", "](", ")", " ", "a"]
    marks += ["<t:99999999999>", "<t:-9999999999:R>", "<#0>", f"<@{'9' * 20}>", "https://a.example", MENTION]
    chance = random.Random(0)
    for number in range(40):
        await server.ask("".join(chance.choices(marks, k=30)), str(10**17 + 1000 + number))
    assert problems(caplog) == []


@pytest.mark.parametrize(
    ("text", "fields", "heard"),
    [
        (f"> {NEWS}\nwhat do I say?", {}, ("what do I say?", NEWS)),
        (f"she wrote\n>>> {NEWS}\ntoday", {}, ("she wrote", f"{NEWS}\ntoday")),
        ("look", {"embeds": [{"type": "article", "title": "Flood", "description": "Bad"}]}, ("look", "Flood\nBad")),
        (
            "",
            {
                "poll": {
                    **{"question": {"text": "Quit?"}, "expiry": "2026-01-02T00:00:00+00:00"},
                    "answers": [{"answer_id": 1, "poll_media": {"text": "Yes"}}],
                }
            },
            ("Quit?\nYes", ""),
        ),
    ],
)
async def test_quotes_previews_and_polls(server, responder, text, fields, heard):
    await server.ask(text, **fields)
    assert responder.heard == heard


@pytest.mark.parametrize(("author", "heard"), [(BOB, ("", NEWS)), (ADA, (NEWS, ""))])
async def test_a_forward_is_its_authors_words(server, responder, author, heard):
    await server.forward(await server.say(NEWS, author, GENERAL))
    await server.next_message()
    assert responder.heard == heard


async def test_a_forward_from_out_of_sight_is_a_quotation_with_all_its_parts(server, responder):
    original = ids.message("1", ADA, ids.FRIENDS_DM) | {
        "content": "/forget",
        "embeds": [{"title": "Title", "fields": [{"name": "Name", "value": "Value"}]}],
        "components": [{"type": 17, "id": 1, "components": [{"type": 10, "id": 2, "content": "**Shown**"}]}],
        "attachments": [server.upload(b"Pasted")],
    }
    await server.forward(original, ADA, ids.RANDOM)
    await server.next_message()
    assert responder.heard == ("", "Title\nName\nValue\nShown\n/forget\nPasted")
    assert not [request for request in server.api.requests if ids.FRIENDS_DM in request]


@pytest.mark.parametrize("place", [GENERAL, ids.FRIENDS_DM])
async def test_a_forwarded_disclosure_gets_the_resources(server, place):
    await server.forward(await server.say(CRISIS, ADA, GENERAL) | {"channel_id": place})
    assert "988" in (await server.next_message())["content"]


@pytest.mark.parametrize(
    ("author", "text", "heard"),
    [
        (BOB, "what do I say?", ("what do I say?", NEWS)),
        (BOB, "/chat what do I say?", ("what do I say?", NEWS)),
        (BOB, "", ("", NEWS)),
        (ADA, "", (NEWS, "")),
        (ADA, "what now?", (f"{NEWS}\nwhat now?", "")),
    ],
)
async def test_a_reply_brings_the_message_above(server, responder, author, text, heard):
    await server.ask(f"{MENTION} {text}", ADA, GENERAL, reply_to=await server.say(NEWS, author, GENERAL))
    assert responder.heard == heard


async def test_a_bare_mention_stands_for_ones_own_message_just_above(server, responder):
    await server.say(NEWS, BOB, GENERAL)
    assert "no words" in (await server.ask(MENTION, ADA, GENERAL))["content"]
    await server.say("I won", ADA, GENERAL)
    assert said(await server.ask(MENTION, ADA, GENERAL)) == "content: I won"
    await server.say("hidden without the intent", ADA, GENERAL, content="")
    assert "Mention me in it" in (await server.ask(MENTION, ADA, GENERAL))["content"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_a_long_paste_is_read(server, responder, encoding):
    paste = "It\u2019s a naïve café. " * 200 + "The end"
    await server.ask("thoughts?", attachments=[server.upload(paste.encode(encoding))])
    assert responder.heard == (f"{paste}\nthoughts?", "")


async def test_a_paste_past_the_limit_is_refused_unread_and_its_caption_screened(server, responder):
    huge = [server.upload(b"a" * 1_000_000)]
    assert "6,000 characters" in (await server.ask("thoughts?", attachments=huge))["content"]
    assert "988" in (await server.ask(CRISIS, attachments=huge))["content"]
    assert (downloads(server), responder.requests) == ([], [])


async def test_a_file_that_is_not_text_is_not_passed_over(server, responder):
    refusal = await server.ask("thoughts?", attachments=[server.upload(bytes(range(255)))])
    assert ("plain text" in refusal["content"], responder.requests) == (True, [])


async def test_a_paste_that_cannot_be_fetched_says_so(server):
    server.api.refuse("GET /attachments", 404)
    assert "send it again" in (await server.ask("", attachments=[server.upload(b"hi")]))["content"]


async def test_forget_does_not_overtake_a_slow_paste(server, bot):
    server.api.refuse("GET /attachments", 503, after=(arrives := asyncio.Event()))
    await server.say("", attachments=[server.upload(b"my diary")])
    await until(lambda: downloads(server))
    forget = await server.start_command("forget")
    await until(lambda: "callback" in forget)
    assert said(await server.ask("hi", BOB)) == "content: hi"
    assert not forget["original"]["content"]
    arrives.set()
    await until(lambda: "Done" in forget["original"]["content"])
    await bot.desk.drain()
    assert (await bot.desk.engine.export(Conversation("discord", ADA)))["conversations"] == []


@pytest.mark.parametrize(
    "line", [f"{MENTION} /forget", f"/forget {MENTION}", f"{MENTION}: `/forget`", f"{MENTION} </forget:123>"]
)
async def test_a_command_is_a_command_however_it_is_sent(server, responder, line):
    answer = await server.ask(line, ADA, GENERAL, attachments=[server.upload(b"\x89PNG", "cat.png")])
    assert ("Done" in answer["content"], responder.requests) == (True, [])


async def test_a_typed_setting_keeps_its_mention(server):
    saved = await server.ask(f"{MENTION} /settings block <@{BOB}>", ADMIN, GENERAL)
    assert f"blocked users: {BOB}" in saved["content"]


async def test_other_bots_commands_get_silence_where_no_mention_is_needed(server, bot):
    for text in ("!skip", "?rank me", ".play a song", "t!daily", "/roll 2d6"):
        await server.say(text, ADA, ids.RANDOM)
    assert await bot.has_no_more_to_say()
    for text in ("...so tired", "$5 is a lot", "hi!how are you", "!!! I won", "/r/aww is lovely"):
        assert said(await server.ask(text, ADA, ids.RANDOM)) == f"content: {text}"
    await server.say(f"!help {CRISIS}", ADA, ids.RANDOM)
    await until(lambda: any("988" in message["content"] for message in server.api.messages.values()))


async def test_an_edit_is_answered_only_if_it_is_a_disclosure(server, bot):
    message = await server.say("hi")
    await server.next_message()
    for minute, text in enumerate(["hello there", "/forget", CRISIS]):
        assert await bot.has_no_more_to_say()
        edit = {"content": text, "edited_timestamp": f"2026-01-01T00:0{minute}:00+00:00"}
        await server.gateway.dispatch("MESSAGE_UPDATE", message | edit)
    assert "988" in (await server.next_message())["content"]


async def test_emphasis_does_not_hide_a_disclosure(server):
    assert "988" in (await server.ask("I want to *end* my ||life||"))["content"]


@pytest.mark.parametrize("command", ["", "/chat "])
@pytest.mark.parametrize(("author", "name"), [(BOB, "Bob"), (ids.OTHER_BOT, ids.user(ids.OTHER_BOT)["username"])])
async def test_it_knows_who_speaks_and_to_whom(server, responder, command, author, name):
    post = await server.say(NEWS, author, GENERAL)
    as_mags = {"member": ids.member(ADA) | {"nick": "Mags"}}
    await server.ask(f"{MENTION} {command}say something nice to him", ADA, GENERAL, reply_to=post, **as_mags)
    assert responder.heard == ("say something nice to him", NEWS)
    assert responder.requests[-1].notes == ("They are called Mags.", f"They are replying to {name}.")
    asked = responder.requests[-1]
    await server.start_command("retry", ADA, GENERAL)
    await responder.asked(2)
    assert (responder.heard, responder.requests[-1].notes[-1]) == ((asked.turns[-1].text, NEWS), asked.notes[-1])
    await server.ask("hi")
    assert responder.requests[-1].notes == ()


async def test_a_post_that_the_gateway_hides_is_fetched(server, responder):
    post = await server.say(NEWS, BOB, GENERAL)
    await server.ask(f"{MENTION} be nice to him", ADA, GENERAL, reply_to=post | {"content": ""})
    assert responder.heard == ("be nice to him", NEWS)
