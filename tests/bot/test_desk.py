import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotone.bot import open_engine
from emotone.bot._desk import delivery
from emotone.bot._outlet import Message, split_text
from emotone.engine import EmotoneError
from tests.bot.outlet import DM, GROUP, NEIGHBOUR, RecordingOutlet, say
from tests.support.responder import CRISIS
from tests.support.waiting import until


async def test_open_engine_answers(responder, home):
    async with open_engine() as engine:
        assert (await engine.reply(DM, "I got the job!", emotion="proud")).text == "proud: I got the job!"


@pytest.mark.parametrize(
    ("text", "facts", "answered"),
    [
        ("hi", {}, False),
        ("hi", {"mention_free": True}, True),
        ("hi", {"mention_free": True, "addresses_others": True}, False),
        ("", {"mention_free": True, "attachment": True}, False),
    ],
)
async def test_which_unaddressed_messages_are_answered(desk, text, facts, answered):
    outlet = RecordingOutlet()
    await desk.message(Message(GROUP, "1", text, addressed=False, **facts), outlet)
    assert (bool(outlet.sent), outlet.typed) == (answered, answered)


async def test_a_picture_gets_one_short_answer(desk):
    outlet = RecordingOutlet()
    for _ in range(2):
        await desk.message(Message(DM, "1", "", attachment=True), outlet)
    assert "only read words" in outlet.text


async def test_a_quote_loses_its_footnote(desk, responder):
    await say(desk, GROUP, "/settings tag on", admin=True)
    [shown] = (await say(desk, GROUP, "hi")).sent[0].parts(2000)
    assert shown.startswith("content: hi\n\n[content]\nI'm a bot")
    await desk.message(Message(NEIGHBOUR, "2", "why?", quoted_reply=shown), RecordingOutlet())
    assert responder.seen == ["content: hi", "why?"]


async def test_a_message_right_behind_a_command_feels_its_effect(desk):
    _, outlet = await asyncio.gather(say(desk, DM, "/emotion sad"), say(desk, DM, "hi"))
    assert outlet.text == "sad: hi"


async def test_commands_do_not_wait_for_the_model(desk, responder):
    responder.hold()
    in_flight = asyncio.create_task(say(desk, DM, "hi"))
    await responder.asked(1)
    assert "sad" in (await say(desk, DM, "/emotion sad")).text
    assert "Done" in (await say(desk, DM, "/forget")).text
    assert (await in_flight).sent == []


async def test_a_slow_send_holds_back_its_own_conversation_and_the_drain(desk, responder):
    slow, let_through = RecordingOutlet(), asyncio.Event()
    slow.send = lambda answer: let_through.wait()
    first = asyncio.create_task(desk.message(Message(DM, "1", "one"), slow))
    await responder.asked(1)
    second = asyncio.create_task(say(desk, DM, "two"))
    draining = asyncio.create_task(desk.drain())
    await until(lambda: len(responder.requests) == 2 and not desk.engine.queued)
    assert (await say(desk, NEIGHBOUR, "hi")).sent
    assert not second.done()
    assert not draining.done()
    let_through.set()
    await asyncio.gather(first, second, draining)


async def test_crisis_resources_go_privately_or_else_in_public(desk):
    reached, unreached = await say(desk, GROUP, CRISIS), await say(desk, NEIGHBOUR, CRISIS, reachable=False)
    assert "988" not in reached.text
    assert "988" in reached.whispered[0].text
    assert "988" in unreached.sent[1].text


async def test_a_missing_permission_is_one_line_and_resources_still_go_out(desk, caplog):
    async def forbidden(answer):
        raise EmotoneError("Grant Send Messages.")

    outlet = RecordingOutlet()
    outlet.send = forbidden
    await desk.message(Message(GROUP, "1", CRISIS), outlet)
    assert caplog.messages == ["Could not answer a message: Grant Send Messages."]
    assert outlet.whispered


@pytest.mark.parametrize(
    ("presser", "moderator", "removed"), [(GROUP, False, True), (NEIGHBOUR, False, False), (NEIGHBOUR, True, True)]
)
async def test_who_may_remove_a_reply(desk, presser, moderator, removed):
    [remove] = (await say(desk, GROUP, "hi")).sent[0].buttons
    outlet = RecordingOutlet(admin=moderator)
    refusal = await desk.press(presser, remove.action, outlet)
    assert (outlet.removed, refusal is None) == (removed, removed)


async def test_inside_a_host_our_texts_name_its_commands_and_the_model_s_stay(make_desk):
    desk = await make_desk(command_prefix="/feel ")
    [answer] = (await say(desk, DM, "try /help")).sent
    assert answer.text == "content: try /help"
    assert "/feel forget" in answer.footnote


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text("ab *\n\U0001f600", max_size=80), st.integers(2, 20))
def test_split_parts_fit_and_lose_nothing(text, limit):
    parts = split_text(text, limit, lambda part: part.replace("*", "\\*"))
    assert all(part.strip() and len(part.encode("utf-16-le")) <= 2 * limit for part in parts)
    assert "".join("".join(part.replace("\\*", "*") for part in parts).split()) == "".join(text.split())


def test_splits_prefer_lines_then_words():
    assert split_text("one two three\nfour five six seven eight", 20) == [
        "one two three",
        "four five six seven",
        "eight",
    ]


async def test_retrying_a_reply_that_never_arrived_leaves_the_one_before_alone(desk):
    async def forbidden(answer):
        raise EmotoneError("Grant Send Messages.")

    await say(desk, DM, "one")
    outlet = RecordingOutlet()
    outlet.send = forbidden
    await desk.message(Message(DM, "2", "two"), outlet)
    retried = await say(desk, DM, "/retry")
    assert (retried.edited, retried.text) == ([], "content: two")


@pytest.mark.parametrize("place", [DM, GROUP])
async def test_resources_that_never_arrived_do_not_count_as_given(make_desk, place):
    async def fail(answer):
        raise EmotoneError("Cannot reach Discord.")

    desk = await make_desk(limits={"messages_per_minute": 1})
    for _ in range(5):
        broken = RecordingOutlet(reachable=False)
        broken.send = fail
        await desk.message(Message(place, None, CRISIS), broken)
    outlet = await say(desk, place, CRISIS)
    assert "glad you told me" in [*outlet.sent, *outlet.whispered][-1].text


async def test_resources_wait_for_no_other_send(desk, responder, monkeypatch):
    monkeypatch.setattr(delivery, "_HEAD_START_SECONDS", 0)
    slow, let_through = RecordingOutlet(), asyncio.Event()
    slow.send = lambda answer: let_through.wait()
    held = [asyncio.create_task(desk.message(Message(GROUP, None, "one"), slow))]
    await until(lambda: responder.requests and not desk.engine.queued)
    held.append(asyncio.create_task(desk.message(Message(GROUP, None, CRISIS), slow)))
    await until(lambda: slow.whispered)
    assert "988" in slow.whispered[0].text
    let_through.set()
    await asyncio.gather(*held)
