"""Real Python processes, with the scripted Responder for a model."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.waiting import PATIENCE

ROOT = Path(__file__).parents[2]
EMOTONE = ("-m", "tests.support.cli")


@pytest.fixture
async def spawn(home):
    """`await spawn(*EMOTONE, "run", **variables)`. Ask for it after the servers, so that it ends before them."""
    processes = []

    async def start(*arguments, **variables):
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], asyncio.subprocess.PIPE)
        environment = os.environ | {"PYTHONPATH": path} | variables
        processes.append(await asyncio.create_subprocess_exec(sys.executable, *arguments, env=environment, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate(b"")


async def finish(process, lines=()):
    """Type these lines, and return the exit code, the output and the log."""
    typed = "".join(f"{line}\n" for line in lines).encode()
    output, log = await asyncio.wait_for(process.communicate(typed), PATIENCE)
    return process.returncode, output.decode(), log.decode()
