"""A reply's buttons, refusals, reactions and counts, as a group's members and admins meet them."""

import pytest
from telegram.constants import ReactionEmoji

from emotone.bot._feelings import REACTIONS
from emotone.engine import EMOTIONS
from tests.support.telegram_server import ANN, BOB, FORUM, GROUP, OWNER

pytestmark = pytest.mark.usefixtures("bot")


async def test_a_reply_s_buttons_redo_it_in_place_and_refuse_in_private(telegram, responder):
    old, reply = await telegram.ask("/chat one", chat=GROUP), await telegram.ask("/chat two", chat=GROUP)
    assert "the last thing" in await telegram.press(old, "Try again")
    assert "someone else's" in await telegram.press(reply, "Try again", user=OWNER)
    responder.script = ["Two things:\n1. Rest\n2. Eat"]
    assert await telegram.press(reply, "Try again") is None
    assert reply.text == "Two things:\n1. Rest\n2. Eat"
    await telegram.press(reply, "Another emotion")
    picker = await telegram.next_post()
    assert "😬 disgusted" not in picker.buttons
    await telegram.press(picker, "😬 apprehensive")
    assert [post.body for post in telegram.posts if not post.deleted] == ["content: one", "apprehensive: two"]
    await telegram.ask("/settings pause 2h", chat=GROUP, user=OWNER)
    assert (await telegram.press(reply, "Try again")).endswith("Try again in 120 minutes.")


async def test_a_refused_command_is_answered_in_the_direct_chat_if_there_is_one(telegram):
    await telegram.ask("/start")
    await telegram.ask("/settings cooldown 1h", chat=GROUP, user=OWNER)
    await telegram.ask("/chat hi", chat=GROUP, user=OWNER)
    for user, chat in ((ANN, ANN), (BOB, GROUP)):
        refusal = await telegram.ask("/chat hi", chat=GROUP, user=user)
        assert (refusal.chat, refusal.body.endswith("Try again in 60 minutes.")) == (chat, True)


async def test_reactions_are_off_until_an_admin_wants_them_and_follow_a_retry(telegram, bot):
    await telegram.ask("/chat one", chat=GROUP)
    await telegram.ask("/settings reactions on", chat=GROUP, user=OWNER)
    reply = await telegram.ask("/chat two emotion:proud+sad", chat=GROUP)
    await bot.settle()
    assert telegram.reactions == {reply.replies_to: ["🏆"]}
    telegram.say("/retry neutral", chat=GROUP)
    await bot.settle()
    assert telegram.reactions == {reply.replies_to: []}
    assert (sorted(REACTIONS), set(REACTIONS.values()) - set(ReactionEmoji)) == (sorted(EMOTIONS), set())


async def test_usage_is_for_admins_and_counts_their_group_alone(telegram):
    for user, chat, topic in ((ANN, FORUM, 7), (ANN, FORUM, 8), (BOB, FORUM, 8), (BOB, GROUP, None), (BOB, None, None)):
        await telegram.ask("/chat hi", user=user, chat=chat, topic=topic)
    assert "for its admins" in (await telegram.ask("/usage", chat=FORUM)).text
    assert (await telegram.ask("/usage", chat=FORUM, topic=7, user=OWNER)).body.splitlines() == [
        f"Last {span}: 3 replies to 2 people (1 in this channel or topic)" for span in ("24 hours", "7 days", "30 days")
    ]
