"""`emotone run`: one process that serves every platform with a token."""

import asyncio
import importlib
import signal
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import partial

from tenacity import AsyncRetrying, retry_if_exception, wait_chain, wait_fixed

from emotone.bot._app import open_desk, timing_a_reply
from emotone.bot._config.sections import Config
from emotone.bot._desk.desk import Desk
from emotone.engine import EmotoneError, StoreError, log_failure, logger

Serve = Callable[[Desk, asyncio.Event, Callable[[bool], None]], Awaitable[None]]
"""`serve(desk, stop, connected)` serves one platform until `stop` is set, then stops taking events, awaits
`desk.drain()` and disconnects. It reports each change of its connection to `connected`. It raises EmotoneError for
what only the owner can fix, such as a wrong token; after any other error it is started again."""

# Discord resets a token after 1,000 logins in a day, so the pauses grow long.
RESTART_SECONDS = (5, 30, 120, 300)
_SENDING_SECONDS = 15


def configured_platforms(config: Config) -> list[str]:
    """Each name is a folder of bot/, whose `_standalone.py` has a `serve` as described above."""
    return [name for name, token in (("discord", config.discord.token), ("telegram", config.telegram.token)) if token]


async def run(config: Config) -> None:
    names = configured_platforms(config)
    platforms = {name: importlib.import_module(f"emotone.bot.{name}._standalone").serve for name in names}
    stop = asyncio.Event()
    async with open_desk(config) as desk, timing_a_reply(desk):
        with stop_on_signals(stop):
            await supervise(desk, platforms, stop)


async def supervise(desk: Desk, platforms: Mapping[str, Serve], stop: asyncio.Event) -> None:
    connected = dict.fromkeys(platforms, False)
    async with AsyncExitStack() as stack:
        if desk.config.monitoring.port:
            from emotone.bot._serve.monitoring import monitor  # Loads a web server.

            await stack.enter_async_context(monitor(desk, connected))
        serving = asyncio.gather(
            *(_keep_serving(name, serve, desk, stop, connected) for name, serve in platforms.items())
        )
        serving.add_done_callback(lambda _: stop.set())
        await stop.wait()
        if serving.done() and not any(serving.result()):
            raise EmotoneError("No platform is left to serve. Fix the errors above; `emotone doctor` can help.")
        logger.info("Stopping, once the replies in flight are sent.")
        try:
            await asyncio.wait_for(serving, desk.config.limits.deadline_seconds + _SENDING_SECONDS)
        except TimeoutError:
            logger.warning("Gave up waiting for the last replies to be sent.")


async def _keep_serving(name: str, serve: Serve, desk: Desk, stop: asyncio.Event, connected: dict[str, bool]) -> bool:
    """Return False if the platform failed for good."""

    async def pause(seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), seconds)

    async def attempt() -> None:
        try:
            if not stop.is_set():
                await serve(desk, stop, partial(connected.__setitem__, name))
        except Exception as error:
            log_failure(f"serve {name.title()}", error)
            raise
        finally:
            connected[name] = False

    pauses = wait_chain(*map(wait_fixed, RESTART_SECONDS))
    try:
        await AsyncRetrying(retry=retry_if_exception(_may_pass), wait=pauses, sleep=pause)(attempt)
    except EmotoneError:
        return False
    return True


def _may_pass(error: BaseException) -> bool:
    """A database may come back, but any other EmotoneError waits for the owner."""
    return isinstance(error, StoreError) or (isinstance(error, Exception) and not isinstance(error, EmotoneError))


@contextmanager
def stop_on_signals(stop: asyncio.Event) -> Iterator[None]:
    """The first signal drains, and a second ends the process. Windows has no `loop.add_signal_handler`."""
    loop = asyncio.get_running_loop()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stop.set)

    previous = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
