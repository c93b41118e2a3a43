import asyncio
from contextlib import AsyncExitStack

import nats as nats_py
import pytest

from emotone.bot import _app
from emotone.bot._config.loading import build_config
from emotone.bot._serve.worker import open_worker
from emotone.engine._remote import responder as remote
from emotone.engine._remote import worker as working
from tests.bot.discord.conftest import server  # noqa: F401
from tests.bot.telegram.conftest import start_bot, telegram  # noqa: F401
from tests.cluster.servers import Nats, Postgres
from tests.support.database import query


@pytest.fixture
def nats(home, monkeypatch):
    """A server of the test's own, which every config that it builds names."""
    monkeypatch.setattr(remote, "CHECK_SECONDS", 0.1)
    monkeypatch.setattr(_app, "build_readers", lambda config: None)
    monkeypatch.setattr(working, "_PULL_SECONDS", 0.2)
    with Nats() as running:
        monkeypatch.setenv("EMOTONE_MODEL__REMOTE", running.url)
        monkeypatch.setenv("EMOTONE_MODEL__WORKER_REQUESTS", "4")
        yield running


@pytest.fixture
async def onlooker(nats):
    """A client of that server that has no key."""
    async with await nats_py.connect(nats.url) as client:
        yield client


@pytest.fixture
async def start_worker(home, responder):
    """`await start_worker(model={...})`: keywords are sections of the config. Ask for it after the server."""
    async with AsyncExitStack() as stack:

        async def start(**sections):
            worker = await stack.enter_async_context(open_worker(build_config(sections, "the test")))
            worker.stop = asyncio.Event()
            worker.serving = asyncio.create_task(worker.serve(worker.stop))
            stack.push_async_callback(asyncio.wait_for, worker.serving, 30)
            stack.callback(worker.stop.set)
            return worker

        yield start
        responder.release()


@pytest.fixture(scope="package")
def postgres_server():
    with Postgres() as running:
        yield running


@pytest.fixture
def postgres(postgres_server, home, monkeypatch):
    """An empty database, which every store and config of the test then uses. Ask for it before them."""
    monkeypatch.setenv("EMOTONE_STORE__URL", postgres_server.url)
    query(home, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return postgres_server
