"""Two Engines on one PostgreSQL. Each has its own connections and memory, as a process would."""

import asyncio

import pytest

from emotone.bot._cli.terminal import open_terminal
from emotone.engine._chat import notices
from emotone.engine._store.postgres import peers
from tests.engine.people import ANN, ANN_IN_PUBLIC, BOB, start
from tests.support.database import query
from tests.support.responder import CRISIS
from tests.support.waiting import until, until_called


@pytest.fixture
async def engines(postgres, make_desk):
    return [(await make_desk()).engine for _ in range(2)]


async def test_a_turn_waits_for_the_other_processes(engines, responder):
    here, there = engines
    responder.hold()
    replies = [start(here, ANN, "one")]
    await responder.asked(1)
    replies += [start(there, ANN, "two"), start(there, BOB, "not held up")]
    await responder.asked(2)
    await until_called(there._store.peers, "_take", 2)
    assert [request.turns[-1].text for request in responder.requests] == ["one", "not held up"]
    responder.release()
    await asyncio.gather(*replies)
    assert responder.seen == ["one", "content: one", "two"]


async def test_one_event_at_both_is_one_turn(engines, responder, home):
    replies = await asyncio.gather(*(start(engine, ANN, "hi", event="1") for engine in engines))
    assert ([reply.text for reply in replies], len(responder.requests)) == (["content: hi"] * 2, 1)
    assert query(home, "SELECT count(*) FROM exchanges") == [(1,)]


async def test_forget_reaches_the_others_replies_and_memory(engines, responder, home):
    here, there = engines
    await there.reply(ANN, CRISIS)
    responder.hold()
    in_flight = [start(there, ANN, "under way"), start(there, ANN_IN_PUBLIC, "waiting")]
    await responder.asked(1)
    await until(lambda: there.queued == 2)
    await here.forget(ANN)
    responder.release()
    assert await asyncio.gather(*in_flight) == [notices.DROPPED] * 2
    assert query(home, "SELECT owner FROM users UNION SELECT owner FROM conversations") == []
    assert await there.last_message(ANN) is None
    await until(lambda: responder.forgotten.count(responder.requests[0].cache_key) == 2)


async def test_forget_holds_even_if_the_other_does_not_hear_of_it(engines, responder, home):
    here, there = engines
    there._listening.close()
    responder.hold()
    in_flight = start(there, ANN, "under way")
    await responder.asked(1)
    forgetting = asyncio.create_task(here.forget(ANN))
    await asyncio.wait([forgetting], timeout=0.2)
    responder.release()
    await asyncio.gather(in_flight, forgetting)
    assert query(home, "SELECT owner FROM users UNION SELECT owner FROM conversations") == []


async def test_a_frozen_process_loses_its_hold_on_a_user(postgres, make_desk, responder, monkeypatch, home):
    here = (await make_desk()).engine
    monkeypatch.setattr(peers, "_SILENCE", "1200ms")
    there = await make_desk()
    there.engine._listening.close()
    responder.hold()
    in_flight = start(there.engine, ANN, "under way")
    await responder.asked(1)
    async with there.engine._store.peers._lock:  # Its session falls silent.
        await here.forget(ANN)
    responder.release()
    await in_flight
    assert query(home, "SELECT * FROM exchanges") == []


async def test_the_terminal_lets_go_of_its_user_before_it_waits_for_input(postgres, desk, home):
    async with open_terminal(desk, None) as terminal:
        await terminal.ask("ann", "hi")
        assert query(home, "SELECT * FROM pg_locks WHERE locktype = 'advisory'") == []


async def test_reset_and_a_public_crisis_reach_the_other(engines, responder):
    here, there = engines
    await here.reply(ANN_IN_PUBLIC, CRISIS)
    responder.hold()
    in_flight = start(there, ANN, "under way")
    await responder.asked(1)
    await here.reset(ANN)
    await until(lambda: len(responder.forgotten) == 2)
    responder.release()
    await in_flight
    await there.reply(ANN, "new")
    assert (responder.seen, responder.requests[-1].gentle) == (["new"], True)
