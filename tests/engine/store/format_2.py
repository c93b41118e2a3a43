"""A store as the first release wrote it."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from emotone.engine._chat.engine import Engine
from emotone.engine._chat.policy import Policy
from emotone.engine._emotions import Target
from emotone.engine._store import DATABASE_NAME
from tests.engine.people import ANN, ANN_IN_PUBLIC, BOB

KEY = "G4TBwCm1Ww4TwCoCM-PLUfOfItU_zCYhUNYjuVpgS84="


def restore_format_2(home):
    home.mkdir()
    (home / "emotone.key").write_text(KEY)
    with closing(sqlite3.connect(home / DATABASE_NAME)) as connection:
        connection.executescript(Path(__file__).with_suffix(".sql").read_text())


async def check_format_2_content(store, clock, responder):
    """All of it is still there, and new rows fit in beside it."""
    assert await store.named_values.get("kept") == "yes"
    assert not await store.personal.keeps_history(BOB)
    assert [await store.inbox.add(ANN, event, "new") for event in "123"] == [False, False, True]
    assert await store.inbox.pending("test") == [("2", "waiting"), ("3", "new")]
    async with Engine(responder, store, Policy(), clock) as engine:
        assert (await engine.reply(ANN, "three")).first_use is None
        assert responder.seen == ["one", "proud: one", "two", "proud: two", "three"]
        assert responder.requests[-1].target == Target(("proud",), 4)
        assert (await engine.reply(ANN_IN_PUBLIC, "hi")).tagged
        assert responder.requests[-1].gentle
        assert (await engine.reply(replace(ANN, user="new"), "hi")).kind == "reply"
