"""tests/cluster runs these on PostgreSQL too, but for those that are named after SQLite."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from cryptography.fernet import Fernet
from sqlalchemy import select, update

from emotone.bot._cli import doctor
from emotone.bot._config.loading import load_config
from emotone.engine._chat import notices
from emotone.engine._chat.engine import Engine
from emotone.engine._chat.policy import Policy
from emotone.engine._errors import StoreError
from emotone.engine._records import StoredReading, Words
from emotone.engine._store import DATABASE_NAME, sqlite, sqlite_peers
from emotone.engine._store.format import FORMAT
from emotone.engine._store.tables import SEALED, metadata
from tests.engine.people import ANN, ANN_IN_PUBLIC, BOB, set_place, start
from tests.engine.store.format_2 import check_format_2_content, restore_format_2
from tests.support.database import on_disk, open_test_store, query
from tests.support.responder import CRISIS
from tests.support.waiting import until

DAY = 86_400


async def reopen(home):
    async with open_test_store(home) as store:
        return await store.named_values.get("kept")


async def test_the_migrations_build_the_declared_schema(store, home):
    changes = await store.named_values._database.transact(
        lambda c: compare_metadata(MigrationContext.configure(c), metadata)
    )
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
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0)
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
    await store.named_values._database.transact(lambda c: c.exec_driver_sql("PRAGMA max_page_count = 1").all())
    assert await engine.reply(ANN, "x" * 6000) == notices.FAILED
    assert "disk is full" in caplog.text
    assert (await engine.reply(ANN, CRISIS)).kind == "crisis"


@pytest.mark.parametrize(("key", "problem"), [(None, "missing"), (Fernet.generate_key(), "not fit"), (b"x", "base64")])
async def test_a_missing_or_wrong_key_destroys_nothing(home, key, problem):
    key_file = home / "emotone.key"
    async with open_test_store(home) as store:
        await store.named_values.set("kept", "yes")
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
    snapshot = await store.history.load(ANN, create=True)
    reading = StoredReading(
        user_emotion=None, reply_emotion=None, act=None, target=None, chooser="model", softened=False, fallback=False
    )
    for reply, events in (("first", ("1", "2")), ("another process's", ("2",)), ("next", ("3",))):
        await store.history.add_exchange(ANN, snapshot, Words(message="hi", reply=reply, events=events), reading)
    assert [exchange.words.reply for exchange in (await store.history.load(ANN)).exchanges] == ["first", "next"]


async def test_sqlite_of_the_first_release_opens_with_all_that_it_holds(home, clock, responder):
    restore_format_2(home)
    async with open_test_store(home, clock) as store:
        await check_format_2_content(store, clock, responder)
        await test_the_migrations_build_the_declared_schema(store, home)


async def test_sqlite_from_before_the_first_release_is_refused_untouched(home):
    restore_format_2(home)
    query(home, "UPDATE alembic_version SET version_num = '1'")
    before = query(home, "SELECT * FROM exchanges")
    with pytest.raises(StoreError, match=r"format 1.*0\.1\.0"):
        await reopen(home)
    assert query(home, "SELECT * FROM exchanges") == before


async def days_and_turns(responder, store, clock, history_days=None):
    """Start an Engine, and return its retention and how many of Ann's turns are left."""
    async with Engine(responder, store, Policy(history_days=history_days), clock) as engine:
        return engine.history_days, len(await engine.mood(ANN))


async def test_only_a_retention_that_is_set_shortens_the_one_on_record(engine, responder, store, clock):
    await engine.reply(ANN, "old")
    assert await days_and_turns(responder, store, clock, 365) == (365, 1)
    clock.now += 100 * DAY
    await engine._erasure.expire()  # It has been running with the default all along.
    assert await days_and_turns(responder, store, clock) == (365, 1)
    assert "365 days" in (await engine.reply(BOB, "hi")).first_use
    assert await days_and_turns(responder, store, clock, 90) == (90, 0)


@pytest.mark.parametrize(("set_by_the_bot", "in_the_end"), [(365, (365, 1)), (None, (30, 0))])
async def test_a_store_without_a_record_of_its_retention_waits_for_its_bot(
    engine, responder, store, clock, home, set_by_the_bot, in_the_end
):
    await engine.reply(ANN, "old")
    query(home, "DELETE FROM notes WHERE name = 'retention'")
    clock.now += 100 * DAY
    assert await days_and_turns(responder, store, clock) == (30, 1)
    await days_and_turns(responder, store, clock, set_by_the_bot)
    clock.now += 30 * DAY
    assert await days_and_turns(responder, store, clock) == in_the_end


async def test_reset_leaves_no_words_on_disk(engine, store, home):
    await engine.reply(ANN, "my diary")
    for event in ("before", "reset", "after"):
        await store.inbox.add(ANN, event, "my diary")
    traces = query(home, "SELECT words FROM exchanges UNION SELECT payload FROM inbox WHERE event = 'before'")
    assert [sealed in on_disk(home) for (sealed,) in traces] == [True, True]
    await engine.reset(ANN, event="reset")
    assert [sealed in on_disk(home) for (sealed,) in traces] == [False, False]
    assert await store.inbox.pending("test") == [("after", "my diary")]


@pytest.mark.parametrize("column", SEALED, ids=str)
async def test_a_flipped_bit_costs_one_row_which_is_named(engine, store, responder, clock, home, caplog, column):
    await store.history.keep_note(ANN, "a note")

    def flip(connection):
        sealed = connection.scalars(select(column).where(column.is_not(None))).first()
        flipped = sealed[:40] + bytes([sealed[40] ^ 1]) + sealed[41:]
        connection.execute(update(column.table).where(column == sealed).values({column.name: flipped}))

    await set_place(store, ANN_IN_PUBLIC, tag=True)
    await engine.choose(ANN_IN_PUBLIC, "sad")
    for user, text in ((ANN_IN_PUBLIC, "one"), (ANN_IN_PUBLIC, "two"), (ANN_IN_PUBLIC, CRISIS), (BOB, "hi")):
        await engine.reply(user, text)
    await store.inbox.add(ANN, "1", "waiting")
    await store.check()
    await store.named_values._database.transact(flip)

    named = f"of {column.table.name} is damaged"
    async with open_test_store(home, clock) as reopened, Engine(responder, reopened, Policy(), clock) as engine:
        with pytest.raises(StoreError, match=f"Row .+ {named}"):
            await doctor._store(load_config())
        assert (await engine.reply(ANN_IN_PUBLIC, "three")).kind == "reply"
        assert "two" in responder.seen
        assert "two" in str(await engine.export(ANN))
        assert len(await engine.mood(ANN)) >= 2
        await reopened.inbox.pending("test")
        clock.now += 20 * DAY
        await engine.reply(ANN_IN_PUBLIC, "four")
        clock.now += 11 * DAY
        await engine._erasure.expire()
        assert await engine.mood(BOB) == []
    assert named in caplog.text or column.table.name == "notes"
    assert "Could not" not in caplog.text


async def test_sqlite_forget_stops_another_process_s_messages(make_desk, responder, home):
    here, there = [(await make_desk()).engine for _ in range(2)]
    await there.reply(ANN, CRISIS)
    responder.hold()
    in_flight = [start(there, ANN, "under way"), start(there, ANN_IN_PUBLIC, "waiting")]
    await until(lambda: responder.requests and there.queued == 2)
    await here.forget(ANN)
    responder.release()
    assert await asyncio.gather(*in_flight) == [notices.DROPPED] * 2
    assert query(home, "SELECT owner FROM users UNION SELECT owner FROM conversations") == []
    assert responder.forgotten.count(responder.requests[0].cache_key) == 2
    await there.reply(ANN, "anew")
    assert (responder.seen, responder.requests[-1].gentle) == (["anew"], False)


async def test_sqlite_a_process_that_slept_through_an_erasure_catches_up(make_desk, responder, home, monkeypatch):
    monkeypatch.setattr(sqlite_peers, "_ANSWER_SECONDS", 0)
    here = (await make_desk()).engine
    monkeypatch.setattr(sqlite_peers, "_LOOK_SECONDS", 3600)
    there = (await make_desk()).engine
    responder.hold()
    in_flight = start(there, ANN, "under way")
    await responder.asked(1)
    await here.forget(ANN)
    responder.release()
    assert (await in_flight, query(home, "SELECT * FROM exchanges")) == (notices.DROPPED, [])
    await here.forget(ANN)
    assert (await there.reply(ANN, "after it")).kind == "reply"


async def test_sqlite_clears_away_what_a_dead_process_left(home):
    home.mkdir()
    for name in ("peer-dead.lock", "peer-dead.1.news"):
        (home / name).touch()
    await reopen(home)
    assert list(home.glob("peer-*")) == []


async def test_format_2_gains_kept_notes_and_loses_nothing(home, clock):
    async with open_test_store(home, clock) as store:
        await store.named_values.set("kept", "yes")
        await store.history.set_choice(ANN, "auto")
    query(home, "DROP TABLE kept_notes", "UPDATE alembic_version SET version_num = '2'")
    async with open_test_store(home, clock) as store:
        await store.history.keep_note(ANN, "new")
        snapshot = await store.history.load(ANN)
        assert (snapshot.choice, snapshot.kept_notes[0].text, await store.named_values.get("kept")) == (
            "auto",
            "new",
            "yes",
        )
