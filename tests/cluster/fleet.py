"""Gateways and workers as real processes, and Telegram's way of posting to them. The benchmarks use it too."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack, suppress
from itertools import cycle

import aiohttp

from tests.cluster.servers import reserve_port
from tests.support.processes import ROOT
from tests.support.waiting import PATIENCE, eventually

_SECRET = "a-secret"


class Member:
    def __init__(self, process, log, session, port):
        self.process, self.log, self._session, self._url = process, log, session, f"http://127.0.0.1:{port}"

    async def is_healthy(self):
        assert self.process.returncode is None, self.log.read_text()
        with suppress(aiohttp.ClientError):
            async with self._session.get(f"{self._url}/health") as response:
                return response.ok
        return False

    async def metric(self, name):
        async with self._session.get(f"{self._url}/metrics") as response:
            lines = (await response.text()).splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()

    async def stop(self):
        self.process.terminate()
        return await asyncio.wait_for(self.process.wait(), PATIENCE)


class Fleet(AsyncExitStack):
    def __init__(self, home, **variables):
        super().__init__()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("EMOTONE_")}
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        self._environment = inherited | {"PYTHONPATH": path, "EMOTONE_HOME": str(home)} | variables
        self._home = home
        self.members, self._webhooks = [], []

    async def __aenter__(self):
        self._home.mkdir(exist_ok=True)
        self._session = await self.enter_async_context(aiohttp.ClientSession())
        return self

    async def webhook_gateway(self, telegram, **variables):
        self._webhooks.append(port := self._port())
        self._rota = cycle(self._webhooks)
        webhook = {"URL": "https://bot.example.org/telegram", "SECRET": _SECRET, "PORT": str(port)}
        variables |= telegram.environment | {
            f"EMOTONE_TELEGRAM__WEBHOOK_{key}": value for key, value in webhook.items()
        }
        return await self.start("run", **variables)

    async def healthy(self):
        for member in self.members:
            if member.process.returncode is None:
                await eventually(member.is_healthy)

    async def post(self, update):
        """To each gateway in turn, as a load balancer would, until one takes it."""

        async def taken():
            url, headers = f"http://127.0.0.1:{next(self._rota)}", {"X-Telegram-Bot-Api-Secret-Token": _SECRET}
            with suppress(aiohttp.ClientError):
                async with self._session.post(url, json=update, headers=headers) as response:
                    return response.ok
            return False

        await eventually(taken)

    def _port(self):
        return self.enter_context(reserve_port()).getsockname()[1]

    async def start(self, command, module="tests.cluster.cli", **variables):
        port = self._port()
        environment = self._environment | {"EMOTONE_MONITORING__PORT": str(port)} | variables
        log = self._home / f"{command}-{port}.log"
        with log.open("w") as file:
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-m", module, command, env=environment, cwd=self._home, stdout=file, stderr=file
            )
        self.members.append(member := Member(process, log, self._session, port))
        self.push_async_callback(member.kill)
        return member
