"""Every kind of message becomes plain words, with whose they are."""

import pytest

from tests.support.responder import CRISIS
from tests.support.telegram_server import ANN, BOB, BOT, GROUP, Refusal
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("bot")
NEWS = "My mother died"
PHOTO = [{"file_id": "f", "file_unique_id": "u", "width": 1, "height": 1}]
POLL = {
    **{"id": "1", "question": "Quit?", "options": [{"persistent_id": "1", "text": "Yes", "voter_count": 0}]},
    **{"total_voter_count": 0, "is_closed": False, "is_anonymous": True, "type": "regular"},
    **{"allows_multiple_answers": False, "allows_revoting": False, "members_only": False},
}


def origin(kind, **fields):
    return {"type": kind, "date": 1, **fields}


def by(user):
    return origin("user", sender_user={"id": user, "is_bot": False, "first_name": "Someone"})


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


def rich(*blocks):
    return {"rich_message": {"blocks": list(blocks)}}


def entity(kind, offset, length, **fields):
    return {"entities": [{"type": kind, "offset": offset, "length": length, **fields}]}


async def test_a_forward_is_its_authors_words_and_never_a_command(telegram, responder):
    for source, is_own in (
        (by(BOB), False),
        (origin("hidden_user", sender_user_name="A friend"), False),
        (origin("chat", sender_chat={"id": GROUP, "type": "supergroup"}), False),
        (origin("channel", chat={"id": GROUP, "type": "channel"}, message_id=1), False),
        (by(ANN), True),
        (origin("hidden_user", sender_user_name=f"User {ANN}"), True),
    ):
        for text in (NEWS, "/forget"):
            await telegram.ask(text, forward_origin=source)
            assert responder.heard == ((text, "") if is_own else ("", text))


async def test_entities_polls_checklists_and_quotes_from_other_chats(telegram, responder):
    for text, fields, heard in (
        (f"\N{DOG FACE} he said\n{NEWS}", entity("blockquote", 11, 14), ("\N{DOG FACE} he said", NEWS)),
        (f"{NEWS}\noh", entity("expandable_blockquote", 0, 14), ("oh", NEWS)),
        ("Emo, hi", entity("text_mention", 0, 3, user=BOT), ("hi", "")),
        ("see this", entity("text_link", 4, 4, url="https://a.example"), ("see this", "")),
        (None, {"poll": POLL}, ("Quit?\nYes", "")),
        (None, {"checklist": {"title": "Today", "tasks": [{"id": 1, "text": "Rest"}]}}, ("Today\nRest", "")),
        ("oh", {"external_reply": {"origin": by(BOB)}, "quote": {"text": NEWS, "position": 0}}, ("oh", NEWS)),
    ):
        await telegram.ask(text, **fields)
        assert responder.heard == heard


async def test_a_rich_message_is_read_block_by_block(telegram, responder):
    smile = {"type": "custom_emoji", "custom_emoji_id": "1", "alternative_text": ":)"}
    await telegram.ask(
        chat=GROUP,
        **rich(
            {"type": "heading", "size": 1, "text": [{"type": "mention", "text": "@EmotoneBot"}, " News"]},
            paragraph("I ", {"type": "bold", "text": {"type": "italic", "text": "won"}}, " ", smile),
            {"type": "divider"},
            {"type": "list", "items": [{"label": "1.", "blocks": [paragraph("item")]}]},
            {"type": "table", "cells": [[{"text": "a"}, {}, {"text": "b"}]], "caption": "table"},
            {"type": "details", "summary": "more", "blocks": [{"type": "mathematical_expression", "expression": "x"}]},
            {"type": "photo", "photo": PHOTO, "caption": {"text": "my dog"}},
            {"type": "blockquote", "blocks": [paragraph(NEWS)]},
            {"type": "pullquote", "text": "Today"},
        ),
    )
    assert responder.heard == ("News\nI won :)\nitem\na  b\ntable\nmore\nx\nmy dog", f"{NEWS}\nToday")
    assert "only read words" in (await telegram.ask(**rich({"type": "photo", "photo": PHOTO}))).text


@pytest.mark.parametrize(
    ("author", "text", "fields", "heard"),
    [
        (BOB, "@EmotoneBot what do I say?", {}, ("what do I say?", NEWS)),
        (BOB, "/chat@EmotoneBot what do I say?", {}, ("what do I say?", NEWS)),
        (BOB, "/chat@EmotoneBot", {}, ("", NEWS)),
        (BOB, "@EmotoneBot who?", {"quote": {"text": "mother", "position": 3}}, ("who?", "mother")),
        (ANN, "@EmotoneBot", {}, (NEWS, "")),
        (ANN, "/chat@EmotoneBot", {}, (NEWS, "")),
    ],
)
async def test_a_reply_brings_the_message_above(telegram, responder, author, text, fields, heard):
    await telegram.ask(text, chat=GROUP, reply_to=telegram.say(NEWS, user=author, chat=GROUP), **fields)
    assert responder.heard == heard


async def test_a_text_file_is_read_within_the_limit_and_refused_unread_past_it(telegram, responder):
    assert "6,000 characters" in (await telegram.ask(document=telegram.upload(b"a" * 1_000_000))).text
    assert "only read words" in (await telegram.ask(document=telegram.upload(b"%PDF", "a.pdf"))).text
    assert not telegram.called("getFile")
    await telegram.ask(document=telegram.upload(NEWS.encode("utf-16")), caption="what now?")
    assert responder.heard == (f"{NEWS}\nwhat now?", "")
    telegram.fail("getFile", Refusal(400, "Bad Request: wrong file_id"))
    assert "send it again" in (await telegram.ask(document=telegram.upload(b"hi"))).text


async def test_a_command_is_a_command_however_it_is_sent(telegram, responder):
    for text, fields in (
        ("@EmotoneBot /forget", {}),
        ("@emotonebot, /Forget!", {}),
        ("/forget @EmotoneBot", {}),
        ("/forget@EmotoneBot", entity("code", 0, 18)),
        (None, {"photo": PHOTO, "caption": "@EmotoneBot /forget"}),
        (None, rich(paragraph({"type": "bot_command", "text": "/forget", "bot_command": "forget"}))),
    ):
        assert "Done" in (await telegram.ask(text, chat=GROUP, **fields)).text
    assert not responder.requests


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (f"/start {CRISIS}", {}),
        (f"/settings {CRISIS}", {"chat": GROUP}),
        (f"/sad@EmotoneBot {CRISIS}", {"chat": GROUP}),
        (f"@EmotoneBot /sad {CRISIS}", {"chat": GROUP}),
        (f"/help@OtherBot {CRISIS}", {}),
        (f"/help\n{CRISIS}", entity("blockquote", 6, len(CRISIS))),
        (None, rich(paragraph(CRISIS))),
        (CRISIS, {"forward_origin": by(BOB)}),
        (None, {"poll": POLL | {"question": CRISIS}}),
    ],
)
async def test_a_disclosure_gets_the_resources_however_it_is_sent(telegram, text, fields):
    telegram.say(text, **fields)
    await until(lambda: any("988" in post.text for post in telegram.posts))


async def test_an_edit_is_answered_only_if_it_is_a_disclosure(telegram, bot):
    for text in ("hello there", "/forget", CRISIS):
        telegram.push(edited_message=telegram.message(text, edit_date=1))
    await bot.settle()
    assert ["988" in post.text for post in telegram.posts] == [True]


@pytest.mark.parametrize("privacy_mode", [True, False])
async def test_help_advises_only_what_telegram_delivers(telegram, bot, start_bot, privacy_mode):
    await bot.close()
    telegram.privacy_mode = privacy_mode
    await start_bot()
    advice = (await telegram.ask("/help@EmotoneBot", chat=GROUP)).body
    assert ("/chat@EmotoneBot" in advice, "Mention me" in advice) == (privacy_mode, not privacy_mode)


async def test_a_command_in_reply_to_a_disclosure_is_only_a_command(telegram):
    above = telegram.say(CRISIS, user=BOB, chat=GROUP)
    assert "Done" in (await telegram.ask("/forget", chat=GROUP, reply_to=above)).text


@pytest.mark.parametrize("opening", ["@EmotoneBot", "/chat@EmotoneBot"])
async def test_it_knows_who_speaks_and_to_whom(telegram, responder, opening):
    post = telegram.say(NEWS, user=BOB, chat=GROUP)
    await telegram.ask(f"{opening} say something nice to him", chat=GROUP, reply_to=post)
    assert responder.requests[-1].notes == (f"They are called User {ANN}.", f"They are replying to User {BOB}.")
    await telegram.ask("hi")
    assert responder.requests[-1].notes == ()
