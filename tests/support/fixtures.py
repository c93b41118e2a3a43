"""Real stores, Engines and Desks around the scripted Responder."""

import asyncio
import os
import socket
import sys
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext

import pytest

from emotone.bot import _app
from emotone.bot._config.loading import build_config
from emotone.engine._chat.engine import Engine
from emotone.engine._chat.policy import Limits, Policy
from tests.support.database import open_test_store
from tests.support.proxy_server import ProxyServer
from tests.support.responder import ScriptedResponder


class Clock:
    now = 1_800_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty EMOTONE_HOME, with none of the developer's own config in reach."""
    for name in [name for name in os.environ if name.startswith("EMOTONE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("EMOTONE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def port():
    """A free port. Linux gives a bound port to nobody else, yet lets a server that names it listen there."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        number = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        yield number


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def skip_ahead(monkeypatch):
    """`skip_ahead(30)` moves the event loop's clock on by that many seconds."""
    loop = asyncio.get_running_loop()
    return lambda seconds: monkeypatch.setattr(loop, "time", lambda now=loop.time: now() + seconds)


@pytest.fixture
def responder(monkeypatch, finder_folder):
    """Also the model of whatever `open_engine` and `open_desk` open."""
    scripted = ScriptedResponder()
    monkeypatch.setattr(_app, "open_model", lambda config: nullcontext(scripted))
    monkeypatch.setattr(_app, "build_finder", lambda config: finder_folder)
    return scripted


@pytest.fixture
def model_events(responder, monkeypatch):
    """Lists each opening and closing of the model."""
    events = []

    @asynccontextmanager
    async def open_model(config):
        events.append("opened")
        yield responder
        events.append("closed")

    monkeypatch.setattr(_app, "open_model", open_model)
    return events


@pytest.fixture
async def store(home, clock):
    async with open_test_store(home, clock) as opened:
        yield opened


@pytest.fixture
async def make_engine(responder, store, clock, meaning):
    """`await make_engine(queued_messages=4)`: keywords are limits."""
    async with AsyncExitStack() as stack:

        async def make(access=None, meaning=meaning, **limits):
            policy = Policy(Limits(**limits), access={"test": access} if access else {})
            return await stack.enter_async_context(Engine(responder, store, policy, clock, meaning))

        yield make
        responder.release()


@pytest.fixture
async def engine(make_engine):
    return await make_engine()


@pytest.fixture
async def make_desk(responder, home):
    """`await make_desk(discord={"token": "x"})`: keywords are sections of the config."""
    async with AsyncExitStack() as stack:

        async def make(command_prefix="/", **sections):
            config = build_config(sections, "the test")
            return await stack.enter_async_context(_app.open_desk(config, command_prefix=command_prefix))

        yield make
        responder.release()


@pytest.fixture
async def desk(make_desk):
    return await make_desk()


@pytest.fixture
async def proxy(monkeypatch):
    """A proxy that nothing uses yet, with none of the developer's own in reach."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with ProxyServer() as server:
        yield server
