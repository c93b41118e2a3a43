"""What the cluster's benchmarks share: real servers and processes on loopback, as in tests/cluster."""

import json
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from emotone.bot._app import open_workers
from emotone.bot._config.loading import build_config, load_config
from emotone.engine._remote.responder import RemoteResponder
from tests.cluster.fleet import Fleet, Member
from tests.cluster.servers import Nats, Postgres

_DEADLINE_SECONDS = 600


@dataclass
class Cluster:
    home: Path
    fleet: Fleet
    servers: dict[str, psutil.Process]
    nats_url: str

    async def real_worker(self, model: str, **variables: str) -> Member:
        """`fleet.start("worker")` gives one that answers at once, with no model."""
        cache = str(load_config(None).bundles.absolute())
        return await self.fleet.start(
            "worker", "emotone.bot", EMOTONE_MODEL__NAME=model, EMOTONE_CACHE=cache, **variables
        )

    def open_remote(self) -> AbstractAsyncContextManager[RemoteResponder]:
        """The Responder that a bot would use."""
        keys = {"model": {"remote": self.nats_url}, "limits": {"deadline_seconds": _DEADLINE_SECONDS}}
        config = build_config(keys, "the benchmark")
        return open_workers(config.model_copy(update={"home": self.home}))


@asynccontextmanager
async def open_cluster(*, postgres: bool = False, **variables: str) -> AsyncIterator[Cluster]:
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        servers = {"NATS": (nats := stack.enter_context(Nats()))}
        variables["EMOTONE_MODEL__REMOTE"] = nats.url
        if postgres:
            servers["PostgreSQL"] = database = stack.enter_context(Postgres(durable=True))
            variables["EMOTONE_STORE__URL"] = database.url
        async with Fleet(Path(home), **variables) as fleet:
            processes = {name: psutil.Process(server.process.pid) for name, server in servers.items()}
            yield Cluster(Path(home), fleet, processes, nats.url)


def messages() -> list[str]:
    lines = (Path(__file__).parent.parent / "train/data/voice/test.jsonl").read_bytes().splitlines()
    return [json.loads(line)["exchanges"][0]["user"] for line in lines]


def cpu_seconds(process: psutil.Process) -> float:
    """With that of its children, living or ended: PostgreSQL has a process for each connection."""
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True)))
