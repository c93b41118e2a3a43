import asyncio
import logging
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotone.engine import Conversation, EmotionError
from emotone.engine._chat import notices
from emotone.engine._chat.policy import Access
from emotone.engine._emotions import Target
from emotone.engine._errors import StoreError
from emotone.engine._pacing import Lines, PerMinute
from tests.engine.people import ANN, ANN_IN_PUBLIC, BOB, BOB_IN_PUBLIC, set_place, start
from tests.support.fixtures import Clock
from tests.support.waiting import until

SERVER = replace(ANN_IN_PUBLIC, channel=None)
THREAD = replace(ANN_IN_PUBLIC, thread="100")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 4), st.lists(st.integers(0, 70), max_size=30))
def test_an_event_is_allowed_exactly_when_its_minute_has_room(limit, gaps):
    clock, allowed = Clock(), []
    rate = PerMinute(limit, clock)
    for gap in gaps:
        clock.now += gap
        has_room = sum(at > clock.now - 60 for at in allowed) < limit
        assert rate.allow("key") == has_room
        allowed += [clock.now] * has_room
        assert has_room or rate.seconds_left("key") == allowed[-limit] + 60 - clock.now


async def test_a_flood_is_refused_aloud_once(make_engine, clock):
    engine = await make_engine(messages_per_minute=2)
    replies = [await engine.reply(place, "hi") for place in (ANN, ANN_IN_PUBLIC, ANN, ANN)]
    too_fast = notices.for_now(notices.TOO_FAST, 60)
    assert replies[2:] == [too_fast, replace(too_fast, quiet=True)]
    assert (await engine.reply(BOB, "hi")).kind == "reply"
    clock.now += 61
    assert (await engine.reply(ANN, "hi")).kind == "reply"


async def test_a_message_may_be_exactly_as_long_as_the_limit(engine):
    assert (await engine.reply(ANN, "x" * 6000)).kind == "reply"
    assert "6,000" in (await engine.reply(ANN, "x" * 6001)).text


async def test_one_user_cannot_fill_the_queue_or_the_model(make_engine, responder):
    engine = await make_engine(queued_messages=8)
    responder.hold()
    tasks = [start(engine, replace(ANN, channel=str(number)), "flood") for number in range(2)]
    assert await start(engine, ANN, "flood") == notices.queue_full()
    tasks += [start(engine, Conversation("test", str(number)), "hi") for number in range(6)]
    await responder.asked(7)
    assert [request.turns[-1].text for request in responder.requests].count("flood") == 1
    assert await engine.reply(BOB, "hi") == notices.queue_full()
    responder.release()
    assert {reply.kind for reply in await asyncio.gather(*tasks)} == {"reply"}
    assert engine.queued == 0


async def test_a_reply_that_never_comes_ends_in_an_apology(make_engine, responder):
    responder.hold()
    assert await (await make_engine(deadline_seconds=0.01)).reply(ANN, "hi") == notices.TOO_SLOW


@pytest.mark.parametrize("failure", [ValueError("my " + "diary"), " "])
async def test_a_failure_is_an_apology_and_a_log_line_without_the_text(engine, responder, caplog, failure):
    responder.script = [failure]
    with caplog.at_level(logging.DEBUG, "emotone"):
        assert await engine.reply(ANN, "my diary") == notices.FAILED
    assert "Could not answer" in caplog.text
    assert "my diary" not in caplog.text
    await engine.reply(ANN, "next")
    assert responder.seen == ["next"]


async def test_closing_finishes_the_replies_in_flight(engine, responder):
    responder.hold()
    in_flight = start(engine, ANN, "hi")
    await responder.asked(1)
    closing = asyncio.create_task(engine.__aexit__())
    assert await start(engine, BOB, "hi") == notices.STOPPING
    assert not closing.done()
    responder.release()
    await closing
    assert (await in_flight).kind == "reply"


async def test_a_cancelled_caller_frees_its_place(engine, responder):
    responder.hold()
    task = start(engine, ANN, "hi")
    await responder.asked(1)
    task.cancel()
    await until(task.cancelled)
    assert engine.queued == 0


@pytest.mark.parametrize(
    ("access", "answered"),
    [
        (Access(direct_messages=False), [False, True, True]),
        (Access(allowed_servers=[2]), [False, False, False]),
        (Access(allowed_channels=[10]), [True, True, True]),
        (Access(allowed_channels=[100]), [True, False, True]),
        (Access(allowed_users=[5]), [False, False, False]),
    ],
)
async def test_the_owner_s_allow_lists(make_engine, access, answered):
    engine = await make_engine(access)
    assert [(await engine.reply(place, "hi")).kind == "reply" for place in (ANN, ANN_IN_PUBLIC, THREAD)] == answered


async def test_the_narrowest_setting_wins_but_blocks_and_pauses_add_up(engine, store, clock):
    await set_place(store, SERVER, talk=False, tag=True, blocked_roles=frozenset("9"))
    assert await engine.reply(THREAD, "hi") == notices.SWITCHED_OFF
    await set_place(store, ANN_IN_PUBLIC, talk=True, blocked_users=frozenset(["bob"]))
    assert (await engine.reply(THREAD, "hi")).tagged
    assert await engine.reply(replace(THREAD, roles=frozenset("9")), "hi") == notices.BLOCKED
    assert await engine.reply(BOB_IN_PUBLIC, "hi") == notices.BLOCKED
    await set_place(store, SERVER, paused_until=clock.now + 5)
    assert await engine.reply(THREAD, "hi") == notices.for_now(notices.PAUSED, 5)
    clock.now += 5
    assert (await engine.reply(THREAD, "hi")).kind == "reply"


async def test_a_cooldown_is_shared_by_a_channel(engine, store, clock):
    await set_place(store, SERVER, cooldown_seconds=30)
    await engine.reply(ANN_IN_PUBLIC, "hi")
    clock.now += 12
    assert (await engine.reply(BOB_IN_PUBLIC, "hi")).text.endswith("between my replies. Try again in 18 seconds.")
    assert (await engine.reply(replace(BOB_IN_PUBLIC, channel="11"), "hi")).kind == "reply"
    clock.now += 18
    assert (await engine.reply(BOB_IN_PUBLIC, "hi")).kind == "reply"


async def test_admins_bound_the_emotions(engine, store, responder):
    await engine.choose(ANN_IN_PUBLIC, "furious")
    await set_place(store, SERVER, emotion=Target(("caring",)), emotions=frozenset(["caring", "proud"]))
    assert (await engine.reply(ANN_IN_PUBLIC, "hi")).reply_emotion == "caring"
    assert responder.requests[-1].allowed == {"caring", "proud", "neutral"}
    assert (await engine.reply(ANN_IN_PUBLIC, "hi", emotion="sad")).kind == "error"
    with pytest.raises(EmotionError, match="caring, neutral, proud"):
        await engine.choose(ANN_IN_PUBLIC, "proud+sad")
    await engine.choose(ANN_IN_PUBLIC, "auto")
    assert await engine.target(ANN_IN_PUBLIC) == (None, "model")


async def test_a_group_keeps_everything_when_its_id_changes(engine, store, responder):
    moved = replace(ANN_IN_PUBLIC, server="2")
    await set_place(store, SERVER, tag=True)
    await engine.reply(ANN_IN_PUBLIC, "before")
    await engine.reply(moved, "early")
    for _ in range(2):
        await engine.move_server("test", "1", "2")
    assert (await engine.reply(moved, "after")).tagged
    assert responder.seen[::2] == ["before", "early", "after"]


@pytest.mark.parametrize(
    ("users", "membership", "answered"),
    [([], True, True), ([], False, False), ([], OSError(), False), ([4711], False, True), ([5], True, False)],
)
async def test_with_allowed_servers_only_members_and_listed_users_may_write(make_engine, users, membership, answered):
    async def is_member(servers):
        if isinstance(membership, Exception):
            raise membership
        return membership and servers == {"1"}

    engine = await make_engine(Access(allowed_servers=[1], allowed_users=users))
    assert ((await engine.reply(Conversation("test", "4711"), "hi", is_member=is_member)).kind == "reply") == answered


async def test_while_the_settings_cannot_be_read_nobody_is_answered_who_might_be_blocked(engine, store, monkeypatch):
    async def fail(*_):
        raise StoreError("The database is away.")

    await set_place(store, SERVER, blocked_users=frozenset(["bob"]))
    await engine.reply(ANN_IN_PUBLIC, "hi")
    for way in ("read", "transact"):
        monkeypatch.setattr(store.places._database, way, fail)
    replies = [await engine.reply(who, "hi") for who in (ANN_IN_PUBLIC, BOB_IN_PUBLIC, THREAD)]
    assert replies == [notices.FAILED, notices.BLOCKED, replace(notices.FAILED, quiet=True)]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=8))
def test_a_line_keeps_the_order_of_arrival_whoever_dawdles_or_leaves_early(arrivals):
    async def arrive(lines, number, dawdling, waits):
        with lines.join("key") as spot:
            for _ in range(dawdling):
                await asyncio.sleep(0)
            if waits:
                await spot.reached()
                served.append(number)

    async def run():
        lines = Lines()
        await asyncio.gather(*(arrive(lines, number, *each) for number, each in enumerate(arrivals)))
        await lines.drain()

    served = []
    with closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(run())
    assert served == [number for number, (_, waits) in enumerate(arrivals) if waits]


@pytest.mark.parametrize(
    ("seconds", "wait"),
    [(0.2, "1 second"), (90, "90 seconds"), (121, "3 minutes"), (7200, "2 hours"), (200_000, "3 days")],
)
def test_a_wait_is_never_told_too_short(seconds, wait):
    assert notices.for_now(notices.PAUSED, seconds).text.endswith(f"Try again in {wait}.")
