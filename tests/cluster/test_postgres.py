"""Moving to PostgreSQL, and what its failures do."""

import asyncio
import os
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from emotone.bot._cli.doctor import diagnose
from emotone.bot._cli.setup import copy_store
from emotone.bot._config.loading import load_config
from emotone.engine import EmotoneError
from emotone.engine._chat import notices
from emotone.engine._store import DATABASE_NAME, open_store
from emotone.engine._store.postgres import copy, database
from tests.engine.people import ANN, ANN_IN_PUBLIC, BOB, set_place, start
from tests.engine.store.format_2 import check_format_2_content, restore_format_2
from tests.support.database import open_test_store, query
from tests.support.responder import CRISIS
from tests.support.waiting import PATIENCE, until

pytestmark = pytest.mark.usefixtures("postgres")


async def test_a_released_store_is_copied_once_and_goes_on(home, clock, responder, nats, capsys):
    with pytest.raises(EmotoneError, match="There is no"):
        await copy_store(load_config())
    restore_format_2(home)
    assert not await diagnose(load_config())
    report = capsys.readouterr().out
    assert all(line in report for line in ("ok    store: PostgreSQL", "copy-store", "FAIL  model: No worker"))
    assert "2 in exchanges" in await copy_store(load_config())
    async with open_test_store(home, clock) as store:
        await check_format_2_content(store, clock, responder)
    before = query(home, "SELECT * FROM exchanges")
    with pytest.raises(EmotoneError, match="in use already"):
        await copy_store(load_config())
    assert query(home, "SELECT * FROM exchanges") == before


async def test_the_doctor_leaves_a_blank_database_blank_and_fails_one_that_takes_no_writes(home, capsys, monkeypatch):
    await diagnose(load_config())
    assert "ok    store: PostgreSQL has no data yet" in capsys.readouterr().out
    assert (query(home, "SELECT * FROM pg_tables WHERE schemaname = 'public'"), home.exists()) == ([], False)
    async with open_test_store(home):
        pass
    url = os.environ["EMOTONE_STORE__URL"]
    monkeypatch.setenv("EMOTONE_STORE__URL", f"{url}{'&' if '?' in url else '?'}default_transaction_read_only=on")
    await diagnose(load_config())
    assert re.search("FAIL  store: .*read-only", capsys.readouterr().out)


async def test_a_copy_that_is_damaged_or_incomplete_is_undone(home, monkeypatch):
    def lose_a_row(table, sqlite, postgres):
        copy_table(table, sqlite, postgres)
        postgres.exec_driver_sql("DELETE FROM inbox WHERE id = 2")

    restore_format_2(home)
    copy_table = copy._copy_table
    with monkeypatch.context() as patch, pytest.raises(EmotoneError, match=r"Row 2 of inbox differs.*Stop all"):
        patch.setattr(copy, "_copy_table", lose_a_row)
        await copy_store(load_config())
    with closing(sqlite3.connect(home / DATABASE_NAME)) as connection, connection:
        connection.execute("UPDATE exchanges SET words = substr(words, 2) WHERE id = 2")
    with pytest.raises(EmotoneError, match=r"Row 2 of exchanges is damaged.*Restore a backup"):
        await copy_store(load_config())
    assert query(home, "SELECT count(*) FROM conversations") == [(0,)]


@pytest.mark.parametrize(
    ("wrong", "right", "problem"),
    [
        ("hunter2", "loopback-password", "password authentication failed"),
        ("hunter2/x", "loopback-password", "%2F"),
        ("/nowhere", "/postgres$", "does not exist"),
    ],
)
async def test_a_wrong_address_is_explained_without_its_password(
    postgres, make_desk, monkeypatch, wrong, right, problem
):
    monkeypatch.setenv("EMOTONE_STORE__URL", re.sub(right, wrong, postgres.url))
    with pytest.raises(EmotoneError, match=problem) as raised:
        await make_desk()
    assert "hunter2" not in str(raised.value)
    assert postgres.password not in str(raised.value)


async def test_ids_go_past_32_bits(engine, home):
    tables = ("conversations", "exchanges")
    query(home, *(f"SELECT setval('{table}_id_seq', {2**40})" for table in tables))
    await engine.reply(ANN, "hi")
    assert query(home, "SELECT id, conversation FROM exchanges") == [(2**40 + 1, 2**40 + 1)]


async def test_settings_inherit_and_move(engine, store):
    await set_place(store, replace(ANN_IN_PUBLIC, channel=None), tag=True)
    await engine.reply(ANN_IN_PUBLIC, "before")
    await engine.reply(moved := replace(ANN_IN_PUBLIC, server="2"), "after")
    await engine.move_server("test", "1", "2")
    assert (await engine.reply(moved, "hi")).tagged
    assert len((await store.history.load(moved)).exchanges) == 3


async def test_a_commit_whose_confirmation_is_lost_doubles_no_turn(engine, store, responder, home, monkeypatch):
    async def lose_one_confirmation(attempt):
        async def unconfirmed():
            result = await attempt()
            if query(home, "SELECT count(*) FROM exchanges") == [(1,)] and not lost:
                lost.append(True)
                raise ConnectionResetError
            return result

        return await persist(unconfirmed)

    lost, persist = [], store.history._database.persist
    monkeypatch.setattr(store.history._database, "persist", lose_one_confirmation)
    assert (await engine.reply(ANN, "hi")).kind == "reply"
    assert (lost, query(home, "SELECT count(*) FROM exchanges")) == ([True], [(1,)])


async def test_a_short_outage_is_waited_out_and_a_long_one_is_an_apology(
    postgres, engine, store, responder, monkeypatch
):
    responder.hold()
    in_flight = start(engine, ANN, "one")
    await responder.asked(1)
    postgres.kill()
    try:
        await until(lambda: not store.peers.connected)
        with monkeypatch.context() as patch:
            patch.setattr(database, "PATIENCE_SECONDS", 0)
            assert await engine.reply(BOB, "hi") == notices.FAILED
            assert "988" in (await engine.reply(BOB, CRISIS)).text
        monkeypatch.setattr(database, "PATIENCE_SECONDS", PATIENCE)
        responder.release()
    finally:
        await asyncio.to_thread(postgres.start)
    assert (await in_flight).kind == "reply"
    await engine.reply(ANN, "two")
    assert (responder.seen, store.peers.connected) == (["one", "content: one", "two"], True)


async def test_an_address_may_hold_the_client_s_own_options(postgres, make_desk, monkeypatch):
    monkeypatch.setenv("EMOTONE_STORE__URL", f"{postgres.url}?connect_timeout=10&sslmode=disable&keepalives_idle=30")
    assert (await (await make_desk()).engine.reply(ANN, "hi")).kind == "reply"
    monkeypatch.setenv("EMOTONE_STORE__URL", f"{postgres.url}?connect_timeout=soon")
    with pytest.raises(EmotoneError, match="whole number of seconds"):
        await make_desk()


async def test_kept_notes_are_copied(home, clock):
    async with open_store(home, home / "emotone.key", clock=clock) as store:
        await store.history.keep_note(ANN, "before")
    assert "1 in kept_notes" in await copy_store(load_config())
    async with open_test_store(home, clock) as store:
        await store.history.keep_note(ANN, "after")
        assert [note.text for note in (await store.history.load(ANN)).kept_notes] == ["before", "after"]
