"""The doctor's check of a SQLite store. It looks, and changes nothing."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from emotone.bot._cli.doctor import diagnose
from emotone.bot._config.loading import load_config
from tests.engine.store.format_2 import restore_format_2
from tests.support.database import open_test_store

NOBODY = 65534


@pytest.fixture
def finding(home, capsys):
    async def run():
        await diagnose(load_config())
        return capsys.readouterr().out.partition("\n")[0]

    return run


async def create(home):
    async with open_test_store(home):
        pass


def contents(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


@contextmanager
def without_roots_powers(folder):
    """Root can write to a read-only file."""
    if os.getuid():
        yield
        return
    for path in (folder, *folder.rglob("*")):
        os.chown(path, NOBODY, -1)
    os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


async def test_it_creates_nothing(finding, home):
    assert ("has no data yet" in await finding(), home.exists()) == (True, False)
    home.mkdir()
    (home / "emotone.db").touch()
    assert ("has no data yet" in await finding(), contents(home)) == (True, {home / "emotone.db": b""})


async def test_it_leaves_an_older_store_as_it_is_and_still_tries_the_key(finding, home, monkeypatch):
    monkeypatch.setattr("emotone.engine._store.store.FORMAT", 99)
    restore_format_2(home)
    before = contents(home)
    assert ("the next start upgrades it" in await finding(), contents(home)) == (True, before)
    (home / "emotone.key").write_text("A" * 43 + "=")
    assert (await finding()).startswith("FAIL  store: The key does not fit")


async def test_it_leaves_a_current_store_as_it_is(finding, home):
    await create(home)
    before = contents(home)
    assert ("is whole and takes writes" in await finding(), contents(home)) == (True, before)


@pytest.mark.parametrize("name", ["emotone.db", "emotone.db-wal", "emotone.db.lock"])
async def test_a_read_only_file_fails_with_the_remedy(finding, monkeypatch, name):
    with tempfile.TemporaryDirectory() as folder:  # Others cannot enter pytest's own.
        home = Path(folder)
        monkeypatch.setenv("EMOTONE_HOME", folder)
        monkeypatch.chdir(home)
        await create(home)
        assert (await finding()).startswith("ok")
        (home / name).touch()
        (home / name).chmod(0o444)
        with without_roots_powers(home):
            assert (await finding()).startswith(f"FAIL  store: {home / name} is read-only to you. Make")


async def test_a_database_that_refuses_writes_whatever_its_permissions_fails(finding, home):
    await create(home)
    with (home / "emotone.db").open("r+b") as file:
        file.seek(18)  # The version of SQLite that may write to it.
        file.write(b"\3")
    found = await finding()
    assert (found.startswith("FAIL  store"), "readonly" in found) == (True, True)
