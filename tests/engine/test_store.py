"""tests/cluster runs these on PostgreSQL too, but for those that are named after SQLite."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from cryptography.fernet import Fernet

from emotone.engine import _notices as notices
from emotone.engine._errors import StoreError
from emotone.engine._records import Reading, Words
from emotone.engine._store import DATABASE_NAME, _sqlite
from emotone.engine._store._format import FORMAT
from emotone.engine._store._tables import metadata
from tests.engine.format_1 import check_format_1_content, restore_format_1
from tests.engine.people import ANN, ANN_IN_PUBLIC, BOB, start
from tests.support.database import on_disk, open_test_store, query
from tests.support.responder import CRISIS

DAY = 86_400


async def reopen(home):
    async with open_test_store(home) as store:
        return await store.notes.get("kept")


async def test_the_migrations_build_the_declared_schema(store, home):
    changes = await store.notes._database.transact(lambda c: compare_metadata(MigrationContext.configure(c), metadata))
    assert changes == []
    assert query(home, "SELECT * FROM alembic_version") == [(str(FORMAT),)]


async def test_no_text_emotion_or_user_id_is_readable_on_disk(engine, store, home):
    await engine.choose(ANN, "nostalgic")
    await engine.reply(ANN, "my diary")
    await store.inbox.add(ANN, "1", "my diary")
    for secret in ("my diary", "nostalgic", "hopeful", ANN.user):
        assert secret.encode() not in on_disk(home)


async def test_forget_leaves_nothing_even_with_replies_in_flight(engine, store, responder, home):
    await engine.reply(ANN, "one")
    await engine.reply(ANN, CRISIS)
    await store.inbox.add(ANN, "1", "waiting")
    [(owner, payload)] = query(home, "SELECT owner, payload FROM inbox")
    traces = [owner.encode(), payload, *query(home, "SELECT words, reading FROM exchanges")[0]]
    assert all(trace in on_disk(home) for trace in traces)
    await engine.reply(BOB, "mine")
    responder.hold()
    in_flight = [start(engine, ANN_IN_PUBLIC, "two"), start(engine, ANN, "three")]
    await responder.asked(3)

    await engine.forget(ANN)

    responder.release()
    assert await asyncio.gather(*in_flight) == [notices.DROPPED] * 2
    assert not any(trace in on_disk(home) for trace in traces)
    assert set(responder.forgotten) == {responder.requests[0].cache_key, responder.requests[2].cache_key}
    assert await store.inbox.pending("test") == []
    assert len(await engine.mood(BOB)) == 1
    await engine.reply(ANN, "anew")
    assert (responder.seen, responder.requests[-1].gentle) == (["anew"], False)


async def test_sqlite_forget_fails_while_a_reader_pins_the_log(monkeypatch, home):
    monkeypatch.setattr(_sqlite, "_BUSY_SECONDS", 0)
    async with open_test_store(home) as store:
        with closing(sqlite3.connect(home / DATABASE_NAME)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM notes").fetchall()
            with pytest.raises(StoreError, match="other program"):
                await store.scrub()
        await store.scrub()


async def test_history_off_keeps_nothing_and_outlives_forget(engine, responder, home):
    await engine.reply(ANN, "before")
    await engine.keep_history(ANN, False)
    await engine.forget(ANN)
    for text in ("one", "two"):
        await engine.reply(ANN, text)
    assert (responder.seen, responder.requests[-1].cache_key) == (["two"], None)
    assert query(home, "SELECT * FROM conversations") == []


async def test_history_expires(make_engine, responder, clock, home):
    engine = await make_engine()
    await engine.reply(ANN, "old")
    await engine.reply(BOB, "idle")
    clock.now += 20 * DAY
    await engine.reply(ANN, "recent")
    clock.now += 11 * DAY
    await (await make_engine()).reply(ANN, "now")
    assert responder.seen[::2] == ["recent", "now"]
    assert len(query(home, "SELECT * FROM users")) == len(query(home, "SELECT * FROM conversations")) == 1
    assert len(responder.forgotten) == 2


async def test_sqlite_with_a_full_disk_gives_an_apology_but_a_crisis_is_still_answered(engine, store, caplog):
    await engine.reply(ANN, "hi")
    await store.notes._database.transact(lambda c: c.exec_driver_sql("PRAGMA max_page_count = 1").all())
    assert await engine.reply(ANN, "x" * 6000) == notices.FAILED
    assert "disk is full" in caplog.text
    assert (await engine.reply(ANN, CRISIS)).kind == "crisis"


@pytest.mark.parametrize(("key", "problem"), [(None, "missing"), (Fernet.generate_key(), "not fit"), (b"x", "base64")])
async def test_a_missing_or_wrong_key_destroys_nothing(home, key, problem):
    key_file = home / "emotone.key"
    async with open_test_store(home) as store:
        await store.notes.set("kept", "yes")
    right, before = key_file.read_bytes(), on_disk(home)
    key_file.write_bytes(key) if key else key_file.unlink()
    with pytest.raises(StoreError, match=problem):
        await reopen(home)
    assert (on_disk(home), key_file.exists()) == (before, bool(key))
    key_file.write_bytes(right)
    assert await reopen(home) == "yes"


async def test_two_first_runs_agree_on_one_key(home):
    assert await asyncio.gather(reopen(home), reopen(home)) == [None, None]


async def test_a_newer_format_is_refused(home):
    await reopen(home)
    query(home, "UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(StoreError, match="Upgrade Emotone"):
        await reopen(home)


async def test_sqlite_refuses_a_foreign_file(home):
    await reopen(home)
    (home / DATABASE_NAME).write_text("not a database, " * 100)
    with pytest.raises(StoreError, match="backup"):
        await reopen(home)


async def test_the_inbox_keeps_order_and_knows_a_finished_event(store):
    for event in ("9", "10", "2"):
        assert await store.inbox.add(ANN, event, f"payload {event}")
    await store.inbox.finish("test", "10")
    assert not await store.inbox.add(ANN, "10", "again")
    assert await store.inbox.pending("test") == [("9", "payload 9"), ("2", "payload 2")]


async def test_a_turn_that_is_written_twice_is_stored_once(store):
    memory = await store.history.recall(ANN, create=True)
    reading = Reading(
        user_emotion=None, reply_emotion=None, act=None, target=None, chooser="model", softened=False, fallback=False
    )
    for reply, events in (("first", ("1", "2")), ("another process's", ("2",)), ("next", ("3",))):
        await store.history.remember(ANN, memory, Words(message="hi", reply=reply, events=events), reading)
    assert [exchange.words.reply for exchange in (await store.history.recall(ANN)).exchanges] == ["first", "next"]


async def test_sqlite_of_format_1_is_upgraded_with_all_that_it_holds(home, clock, responder):
    restore_format_1(home)
    async with open_test_store(home, clock) as store:
        await check_format_1_content(store, clock, responder)
        await test_the_migrations_build_the_declared_schema(store, home)
