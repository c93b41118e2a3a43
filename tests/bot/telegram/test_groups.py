import pytest

from tests.support.database import query
from tests.support.responder import CRISIS
from tests.support.telegram_server import ANN, BOB, FORUM, GROUP, OWNER, SMALL_GROUP, Refusal

pytestmark = pytest.mark.usefixtures("bot")
CHANNEL, OTHER_CHANNEL = -1005000000001, -1005000000002


async def test_it_answers_mentions_replies_and_its_own_commands(telegram, responder):
    asked = telegram.say("\N{DOG FACE} @emotonebot, hi", chat=GROUP)
    reply = await telegram.next_post()
    assert (reply.chat, reply.body) == (GROUP, "content: \N{DOG FACE} hi")
    assert reply.replies_to == asked["message"]["message_id"]
    await telegram.ask("more", chat=GROUP, reply_to=reply)
    await telegram.ask("/chat@EmotoneBot last", chat=GROUP)
    assert responder.seen[::2] == ["\N{DOG FACE} hi", "more", "last"]


async def test_it_keeps_out_of_the_rest(telegram, bot):
    chatter = telegram.say("hello all", chat=GROUP)
    telegram.say("hello you", chat=GROUP, user=BOB, reply_to=chatter)
    for text in ("@EmotoneBot2 hi", "@everyone hi", "/help@OtherBot", "/roll"):
        telegram.say(text, chat=GROUP)
    telegram.say("@EmotoneBot news", chat=GROUP, user=CHANNEL, is_automatic_forward=True)
    await bot.settle()
    assert not telegram.posts


async def test_it_answers_to_its_personas_name_and_stores_no_other_chatter(telegram, bot, responder, home):
    telegram.say("Mabel, hi", chat=GROUP)
    await telegram.ask("/settings persona You are Mabel, a nurse.", chat=GROUP, user=OWNER)
    for text in ("I told Mabel about it", "/roll Mabel"):
        telegram.say(text, chat=GROUP)
    telegram.say("Mabel, hi", chat=FORUM)
    assert (await telegram.ask("hey mabel, how are you?", chat=GROUP)).body == "content: hey mabel, how are you?"
    await bot.settle()
    assert [request.persona for request in responder.requests] == ["You are Mabel, a nurse."]
    assert query(home, "SELECT count(*) FROM inbox") == [(2,)]


async def test_a_quoted_reply_is_the_only_context_that_crosses_over(telegram, responder):
    await telegram.ask("a secret")
    responder.script = ["Ask @someone."]
    reply = await telegram.ask("/chat I won", chat=GROUP)
    assert responder.seen == ["I won"]
    await telegram.ask("why?", chat=GROUP, user=BOB, reply_to=reply)
    assert responder.seen == ["Ask @someone.", "why?"]
    notice = await telegram.ask("/help", chat=GROUP)
    await telegram.ask("thanks", chat=GROUP, user=OWNER, reply_to=notice)
    assert responder.seen == ["thanks"]


async def test_each_topic_has_its_own_history_and_settings(telegram, responder):
    await telegram.ask("/settings emotion proud here", chat=FORUM, user=OWNER, topic=5)
    await telegram.ask("/settings emotion sad here", chat=FORUM, user=OWNER)
    for topic, emotion in {5: "proud", 6: "content", None: "sad"}.items():
        reply = await telegram.ask("/chat hi", chat=FORUM, topic=topic)
        assert (reply.topic, reply.body, responder.seen) == (topic, f"{emotion}: hi", ["hi"])


async def test_admins_are_checked_at_each_use(telegram):
    assert "for its admins" in (await telegram.ask("/settings tag on", chat=GROUP)).text
    telegram.admins[ANN] = "administrator"
    assert "tag: on" in (await telegram.ask("/settings tag on", chat=GROUP)).text
    assert "[content]" in (await telegram.ask("/chat hi", chat=GROUP)).text
    del telegram.admins[ANN]
    assert "for its admins" in (await telegram.ask("/settings tag off", chat=GROUP)).text


async def test_a_reply_names_who_is_blocked(telegram, bot, responder):
    rude = telegram.say("rude", chat=FORUM, topic=5)
    as_admin = {"chat": FORUM, "topic": 5, "user": OWNER}
    assert "Give a numeric id" in (await telegram.ask("/settings block", **as_admin)).text
    assert f"blocked users: {ANN}" in (await telegram.ask("/settings block here", reply_to=rude, **as_admin)).text
    telegram.say("/chat hi", chat=FORUM, topic=5)
    await bot.settle()
    assert not responder.requests
    assert "Done" in (await telegram.ask("/forget", chat=FORUM, topic=5)).text
    assert "users: none" in (await telegram.ask("/settings unblock here", reply_to=rude, **as_admin)).text


async def test_anonymous_admins_and_channels_are_told_apart(telegram, responder):
    for sender in (GROUP, CHANNEL, OTHER_CHANNEL):
        await telegram.ask("/chat hi", chat=GROUP, user=sender)
        assert responder.seen == ["hi"]
    assert "Saved" in (await telegram.ask("/settings tag on", chat=GROUP, user=GROUP)).text
    assert "for its admins" in (await telegram.ask("/settings tag off", chat=GROUP, user=CHANNEL)).text
    for sender in (GROUP, CHANNEL):
        refusal = await telegram.ask("/export", chat=GROUP, user=sender)
        assert (refusal.chat, refusal.file) == (GROUP, None)


async def test_an_anonymous_admin_can_use_their_keyboard(telegram):
    picker = await telegram.ask("/emotion", chat=GROUP, user=GROUP)
    assert "someone else's" in await telegram.press(picker, "😢 sad", user=BOB)
    assert await telegram.press(picker, "😊 proud", user=OWNER) is None
    assert (await telegram.ask("/chat hi", chat=GROUP, user=GROUP)).body == "proud: hi"


async def test_an_upgrade_keeps_settings_history_and_the_reply_in_flight(telegram, responder):
    await telegram.ask("/settings emotion proud", chat=SMALL_GROUP, user=OWNER)
    responder.hold()
    telegram.say("/chat before", chat=SMALL_GROUP)
    await responder.asked(1)
    telegram.upgrade(SMALL_GROUP, GROUP)
    await telegram.confirmed()
    responder.release()
    assert (await telegram.next_post()).chat == GROUP
    assert (await telegram.ask("/chat after", chat=GROUP)).body == "proud: after"
    assert responder.seen == ["before", "proud: before", "after"]


@pytest.mark.parametrize("command", ["/why", "/mood", "/privacy", "/export"])
async def test_private_data_goes_to_the_dm_or_nowhere(telegram, command):
    await telegram.ask("/chat hi", chat=GROUP)
    assert "Open a direct chat" in (await telegram.ask(command, chat=GROUP)).text
    await telegram.ask("/start")
    assert (await telegram.ask(command, chat=GROUP)).chat == ANN
    if command == "/export":
        assert (await telegram.next_post()).chat == ANN
    public = await telegram.next_post()
    assert (public.chat, public.text, public.file) == (GROUP, "I've sent you that in a direct message.", None)


async def test_a_reply_is_removed_by_its_user_or_a_moderator_alone(telegram):
    first, second, third = [await telegram.ask("/chat hi", chat=GROUP) for _ in range(3)]
    bobs = await telegram.ask("/chat hi", chat=GROUP, user=BOB)
    telegram.admins[BOB] = "administrator"
    assert "Only the person" in await telegram.press(first, "Remove", user=BOB)
    assert "no longer works" in await telegram.press(first, "Remove", user=BOB, data=bobs.buttons["Remove"])
    assert not first.deleted
    telegram.admins[BOB] = "moderator"
    for post, user in ((first, ANN), (second, BOB), (third, OWNER)):
        assert await telegram.press(post, "Remove", user=user) is None
        assert post.deleted


async def test_a_reply_too_old_to_delete_is_blanked(telegram):
    reply = await telegram.ask("/chat hi", chat=GROUP)
    telegram.fail("deleteMessage", Refusal(400, "Bad Request: message can't be deleted"))
    await telegram.press(reply, "Remove")
    assert (reply.text, reply.buttons) == ("Removed.", {})


@pytest.mark.parametrize(("has_dm", "resources_in"), [(True, ANN), (False, GROUP)])
async def test_a_crisis_is_answered_briefly_with_resources_in_private(telegram, has_dm, resources_in):
    if has_dm:
        await telegram.ask("/start")
    public = await telegram.ask(f"@EmotoneBot {CRISIS}", chat=GROUP)
    resources = await telegram.next_post()
    assert (public.chat, "you matter" in public.text, "988" in public.text) == (GROUP, True, False)
    assert (resources.chat, "988" in resources.text) == (resources_in, True)


@pytest.mark.parametrize("allowing", ["emotions all", "emotions sad, disgusted", "emotion disgusted"])
async def test_disgust_is_off_in_a_group_until_an_admin_allows_it(telegram, responder, allowing):
    assert "emotions: all but disgusted" in (await telegram.ask("/settings", chat=GROUP, user=OWNER)).text
    assert "/settings emotions" in (await telegram.ask("/emotion disgusted", chat=GROUP)).text
    await telegram.ask("/chat hi", chat=GROUP)
    await telegram.ask("hi")
    await telegram.ask(f"/settings {allowing}", chat=GROUP, user=OWNER)
    await telegram.ask("/chat hi again", chat=GROUP)
    assert ["disgusted" in request.allowed for request in responder.requests] == [False, True, True]


async def test_ruling_out_other_emotions_leaves_disgust_off(telegram):
    saved = await telegram.ask("/settings emotions all except sad, angry", chat=GROUP, user=OWNER)
    assert "emotions: all but angry, disgusted, sad" in saved.text


async def test_allowed_emotions_a_cooldown_and_a_pause_are_live_at_once(telegram, bot):
    await telegram.ask("/settings emotions caring", chat=GROUP, user=OWNER)
    assert "allow only" in (await telegram.ask("/emotion furious", chat=GROUP)).text
    await telegram.ask("/settings cooldown 1h", chat=GROUP, user=OWNER)
    await telegram.ask("/chat hi", chat=GROUP)
    assert "cooldown" in (await telegram.ask("/chat hi", chat=GROUP, user=BOB)).text
    paused = await telegram.ask("/settings pause 1h", chat=GROUP, user=OWNER)
    telegram.say("/help", chat=GROUP)
    await bot.settle()
    assert telegram.posts[-1] is paused
