"""A reply's buttons, completions, refusals, stickers and reactions, as members and admins meet them."""

import pytest

from emotone.engine import EMOTIONS
from tests.bot.discord.reading import MENTION, problems, said
from tests.support.discord_payloads import ADA, ADMIN, BOB, EPHEMERAL, FOREIGN_CHANNEL, GENERAL, MODERATOR, SERVER
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("bot")


@pytest.mark.parametrize("channel", [None, GENERAL, FOREIGN_CHANNEL])
async def test_a_reply_s_buttons_redo_it_in_place(server, responder, caplog, channel):
    reply = await server.command("chat", ADA, channel, text="hi")
    responder.script = ["Hello again."]
    await server.press(reply, "Try again")
    await until(lambda: said(reply) == "Hello again.")
    await server.press(reply, "Another emotion")
    picker = await server.next_message()
    assert picker["ephemeral"]
    await server.press(picker, "trusting")
    await until(lambda: picker["id"] not in server.api.messages)
    assert [said(each) for each in server.api.messages.values() if "therapist" not in said(each)] == ["trusting: hi"]
    assert said(await server.command("chat", ADA, channel, text="more")) == "content: more"
    assert not problems(caplog)


@pytest.mark.parametrize("label", ["Try again", "Another emotion"])
async def test_buttons_are_for_the_person_answered_and_their_last_message(server, responder, label):
    first = await server.ask(f"{MENTION} hi", ADA, GENERAL)
    last = await server.ask(f"{MENTION} hi", ADA, GENERAL)
    for reply, user, why in ((last, MODERATOR, "someone else's"), (first, ADA, "the last thing")):
        await server.press(reply, label, user)
        refusal = await server.next_message()
        assert (why in refusal["content"], refusal["ephemeral"]) == (True, True)
    assert len(responder.requests) == 2


async def test_after_a_restart_trying_again_answers_in_public(server, bot):
    reply = await server.ask(f"{MENTION} hi", ADA, GENERAL)
    await bot.start()
    await server.press(reply, "Try again")
    again = await server.next_message()
    assert (said(again), again["ephemeral"]) == ("content: hi", False)


async def test_with_the_history_off_no_button_offers_what_cannot_work(server):
    await server.command("privacy", history="off")
    assert not (await server.ask("hi"))["components"]


async def test_completions_name_every_emotion_but_those_that_are_off(server):
    labels = " ".join((await server.suggestions("emotion", name="")).values())
    assert [emotion for emotion in EMOTIONS if emotion not in labels] == []
    assert "disgusted" not in await server.suggestions("retry", GENERAL, emotion="dis")
    await server.command("settings", ADMIN, GENERAL, setting="emotions", value="sad, proud")
    assert list(await server.suggestions("emotion", GENERAL, name="")) == ["auto", "neutral", "proud", "sad"]


async def test_settings_completes_its_values_and_still_picks_a_member(server):
    assert list(await server.suggestions("settings", GENERAL, setting="talk", value="")) == ["on", "off", "inherit"]
    listed = await server.suggestions("settings", GENERAL, setting="emotions", value="sad, disg")
    assert list(listed) == ["sad, disgusted"]
    blocked = await server.command("settings", ADMIN, GENERAL, setting="block", who=BOB)
    assert f"blocked users: {BOB}" in blocked["content"]


async def test_nobody_else_sees_a_refused_command_even_as_thinking(server, monkeypatch):
    monkeypatch.setattr("emotone.bot.discord._interaction_outlet._ADMISSION_SECONDS", 30)
    await server.command("settings", ADMIN, GENERAL, setting="cooldown", value="10m")
    assert not (await server.command("chat", ADA, GENERAL, text="hi"))["ephemeral"]
    refused = await server.start_command("chat", BOB, GENERAL, text="hi")
    assert (await server.next_message())["content"].endswith("Try again in 10 minutes.")
    assert refused["callback"]["data"]["flags"] & EPHEMERAL


async def test_a_sticker_is_read_as_its_emoji_or_else_its_name(server):
    item = {"name": "Wave", "format_type": 1, "description": ""}
    server.api.stickers = {
        "1": item | {"id": "1", "type": 1, "pack_id": "9", "sort_value": 1, "tags": "hello, :wave, 👋, hi"},
        "2": item | {"id": "2", "type": 2, "guild_id": SERVER, "tags": "😭"},
        "3": item | {"id": "3", "type": 2, "guild_id": SERVER, "tags": "sob"},
        "4": item | {"id": "4", "type": 2, "guild_id": SERVER, "tags": "123456789012345678"},
    }
    heard = [said(await server.ask("", sticker_items=[item | {"id": number}])) for number in "12345"]
    assert heard == [f"content: {words}" for words in ("👋", "😭", ":sob:", ":Wave:", ":Wave:")]


async def test_reactions_are_off_until_an_admin_wants_them_and_follow_a_retry(server, bot, caplog):
    def reactions(message):
        return [each["emoji"]["name"] for each in message.get("reactions", [])]

    before = await server.say(f"{MENTION} one", ADA, GENERAL)
    await server.next_message()
    await server.command("settings", ADMIN, GENERAL, setting="reactions", value="on")
    after = await server.say(f"{MENTION} two", ADA, GENERAL)
    await until(lambda: reactions(after) == ["😇"])
    await server.start_command("retry", ADA, GENERAL, emotion="proud")
    await until(lambda: reactions(after) == ["🏆"])
    assert (reactions(before), problems(caplog)) == ([], [])
    await server.next_message()
    server.api.refuse("PUT /channels", 403, 50013)
    assert said(await server.ask(f"{MENTION} three", ADA, GENERAL)) == "content: three"
    await bot.desk.drain()
    assert "Add Reactions" in problems(caplog)[0]


async def test_a_reply_of_several_lines_is_shown_and_quoted_as_written(server, responder):
    responder.script = [text := "Count down:\n3. Breathe\n1. Go\n- or don't"]
    reply = await server.ask(f"{MENTION} hi", ADA, GENERAL)
    assert said(reply) == "Count down:\n3\\. Breathe\n1\\. Go\n\\- or don't"
    await server.ask("why?", BOB, GENERAL, reply_to=reply)
    assert responder.seen == [text, "why?"]
