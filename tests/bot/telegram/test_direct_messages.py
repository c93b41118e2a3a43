import json

import pytest

from emotone.bot._commands import COMMANDS
from emotone.engine import EMOTIONS
from tests.support.telegram_server import ANN, BOB
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("bot")
FILE = {"file_id": "f", "file_unique_id": "u"}
PHOTO = [FILE | {"width": 1, "height": 1}]
STICKER = PHOTO[0] | {"type": "regular", "is_animated": False, "is_video": False}


async def test_each_user_and_topic_has_a_history_without_notices(telegram, responder):
    first = await telegram.ask("hi")
    assert (first.chat, first.body, list(first.buttons)) == (ANN, "content: hi", ["Try again", "Another emotion"])
    assert "not a therapist" in first.text
    await telegram.ask("/help")
    await telegram.ask("mine", user=BOB)
    assert (await telegram.ask("aside", topic=7)).topic == 7
    assert (await telegram.ask("again")).text == "content: again"
    assert responder.seen == ["hi", "content: hi", "again"]


async def test_the_emotion_keyboard_sets_the_emotion(telegram):
    picker = await telegram.ask("/emotion")
    assert {"auto", *EMOTIONS} <= {label.split()[-1] for label in picker.buttons}
    assert await telegram.press(picker, "😊 proud") is None
    assert (await telegram.ask("hi")).body == "proud: hi"


async def test_every_command_is_in_the_menu_and_answers(telegram, responder):
    assert [entry["command"] for entry in telegram.called("setMyCommands")[0]["commands"]] == list(COMMANDS)
    for line, expected in {
        "/start from-a-link": "Hi, I'm Emotone",
        "/help": "/forget",
        "/emotion prowd": "proud",
        "/EMOTION@emotonebot proud 4": "intensity 4",
        "/chat I won emotion:joyful": "joyful: I won",
        "/why?": "tried to sound joyful",
        "/privacy": "Your history is on",
        "/settings": "only in a server or group",
        "/reset": "afresh",
        "/retry": "no reply here",
        "/hlep": "Did you mean /help?",
        "/r/aww is lovely": "proud: /r/aww is lovely",
    }.items():
        assert expected in (await telegram.ask(line)).text
    assert responder.seen == ["/r/aww is lovely"]
    assert (await telegram.ask("/mood")).file[0] == "emotone-mood.png"
    assert json.loads((await telegram.ask("/export")).file[1])["user"] == str(ANN)
    assert (await telegram.next_post()).file[0] == "emotone-export.txt"
    assert "Done" in (await telegram.ask("/forget")).text
    assert json.loads((await telegram.ask("/export")).file[1])["conversations"] == []


async def test_retry_edits_the_reply_unless_it_is_gone(telegram, bot):
    reply = await telegram.ask("hi")
    for _ in range(2):  # The second edit changes nothing, which Telegram refuses.
        telegram.say("/retry proud")
        await bot.settle()
    assert [post.text for post in telegram.posts] == ["proud: hi"]
    reply.deleted = True
    assert (await telegram.ask("/retry sad")).text == "sad: hi"


@pytest.mark.parametrize("media", [{"photo": PHOTO}, {"voice": FILE | {"duration": 1}}])
async def test_media_gets_a_short_answer(telegram, responder, media):
    assert "only read words" in (await telegram.ask(**media)).text
    assert not responder.requests


async def test_a_sticker_is_read_as_its_emoji_if_it_has_one(telegram):
    assert (await telegram.ask(sticker=STICKER | {"emoji": "😭"})).body == "content: 😭"
    assert "only read words" in (await telegram.ask(sticker=STICKER)).text


async def test_a_caption_is_read_and_an_album_is_answered_once(telegram, bot):
    assert (await telegram.ask(photo=PHOTO, caption="my dog")).body == "content: my dog"
    for _ in range(3):
        telegram.say(photo=PHOTO, media_group_id="9")
    await bot.settle()
    assert len(telegram.posts) == 2


async def test_bots_edits_service_messages_and_redeliveries_get_no_reply(telegram, bot):
    updates = [telegram.say("hi"), telegram.say("/help")]
    await bot.settle()
    for update in updates:
        telegram.push(**update)
        telegram.push(edited_message=update["message"])
    telegram.say("beep", **{"from": {"id": 99, "is_bot": True, "first_name": "Other"}})
    telegram.say(pinned_message=updates[0]["message"])
    await bot.settle()
    assert len(telegram.posts) == 2


async def test_a_burst_behind_a_reply_is_answered_as_one(telegram, bot, responder):
    responder.hold()
    telegram.say("so")
    await responder.asked(1)
    for fragment in ("my dog", "is ill", "again"):
        telegram.say(fragment)
    await until(lambda: bot.desk.engine.queued == 4)
    responder.release()
    await bot.settle()
    assert [post.body for post in telegram.posts] == ["content: so", "content: my dog\nis ill\nagain"]


async def test_it_types_and_answers_commands_while_the_model_is_busy(telegram, responder):
    responder.hold()
    telegram.say("hi")
    await until(lambda: telegram.called("sendChatAction"))
    assert "/forget" in (await telegram.ask("/help")).text
    assert "proud" in (await telegram.ask("/emotion proud", user=BOB)).text


async def test_text_never_pings_and_markup_stays_as_it_is(telegram, bot, responder):
    responder.script = ["*so_ <b `odd @someone, write to help@example.org", "again @someone"]
    reply = await telegram.ask("hi")
    assert not reply.pings
    assert reply.body.replace("\u2060", "") == "*so_ <b `odd @someone, write to help@example.org"
    assert "help@example.org" in reply.text
    telegram.say("/retry")
    await bot.settle()
    assert (reply.text[:5], reply.pings) == ("again", [])


async def test_a_long_reply_is_split_and_nothing_is_cut(telegram, bot, responder):
    await telegram.ask("hi")
    responder.script = [long := " ".join(["wide \N{DOG FACE}"] * 1500)]
    telegram.say("go on")
    await bot.settle()
    assert len(telegram.posts) > 3
    assert " ".join(post.text for post in telegram.posts[1:]) == long


async def test_a_note_is_kept_and_deleted_by_its_button(telegram):
    await telegram.ask("/remember I like tea")
    await telegram.press(await telegram.ask("/memory"), "Delete 1")
    assert "deleted this note: I like tea" in (await telegram.next_post()).text
