"""What a program that embeds Emotone gets on any platform: one model for the whole process, and a plugin's hooks."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from threading import Lock, Thread
from typing import Generic, TypeVar

from emotone.bot._commands import COMMANDS
from emotone.bot._desk.arrival import Arrival
from emotone.engine import Conversation, LocalResponder, Reply, log_failure

Event = TypeVar("Event")
Veto = Callable[[Event], bool | Awaitable[bool]]
ReplyListener = Callable[[Conversation, Reply], object]


class Hooks(Generic[Event]):
    """A host's say over its plugin. Each hook is a function or a coroutine function, and its errors are only logged."""

    def __init__(self) -> None:
        self._vetoes: list[Veto[Event]] = []
        self._listeners: list[ReplyListener] = []
        self._telling: set[asyncio.Task[None]] = set()

    def veto(self, check: Veto[Event]) -> Veto[Event]:
        """Have `check(message)` asked of each message for Emotone. If it is true, only a crisis gets an answer."""
        self._vetoes.append(check)
        return check

    def on_reply(self, listener: ReplyListener) -> ReplyListener:
        """Have `listener(conversation, reply)` called after each answer to a message has been sent."""
        self._listeners.append(listener)
        return listener

    async def is_vetoed(self, event: Event, arrival: Arrival, deadline: float) -> bool:
        """A check that fails or hangs counts as a veto. None can keep users from their own data."""
        if arrival.screen_only or (arrival.command and _is_for_anyone(arrival.command[0])):
            return False
        try:
            async with asyncio.timeout_at(deadline):
                for check in self._vetoes:
                    if await _result(check(event)):
                        return True
        except Exception as error:
            log_failure("run the host's veto", error)
            return True
        return False

    def tell(self, conversation: Conversation, reply: Reply) -> None:
        """In tasks of their own, so that a slow listener holds up neither a reply nor the unloading."""

        async def call(listener: ReplyListener) -> None:
            try:
                await _result(listener(conversation, reply))
            except Exception as error:
                log_failure("run the host's on_reply", error)

        for listener in self._listeners:
            task = asyncio.create_task(call(listener))
            self._telling.add(task)
            task.add_done_callback(self._telling.discard)


def _is_for_anyone(command: str) -> bool:
    return command in COMMANDS and COMMANDS[command].access == "anyone"


async def _result(value: object) -> object:
    return await value if inspect.isawaitable(value) else value


Opening = Callable[[], AbstractAsyncContextManager[LocalResponder]]


class _SharedModel:
    """It is kept open in a thread of its own, as hosts may have an event loop each, and any of them may end first."""

    def __init__(self, opening: Opening) -> None:
        self.users = 0
        self.opened, self.unused, self.closed = Future[LocalResponder](), Future[None](), Future[None]()
        for future in (self.opened, self.unused, self.closed):
            future.set_running_or_notify_cancel()  # Or one user's cancellation would reach the others.
        Thread(target=lambda: asyncio.run(self._keep_open(opening)), name="emotone-model", daemon=True).start()

    async def _keep_open(self, opening: Opening) -> None:
        try:
            async with opening() as model:
                self.opened.set_result(model)
                await asyncio.wrap_future(self.unused)
        except BaseException as error:
            (self.closed if self.opened.done() else self.opened).set_exception(error)
        if not self.closed.done():
            self.closed.set_result(None)


_models: dict[Hashable, _SharedModel] = {}
_models_lock = Lock()


@asynccontextmanager
async def shared_model(settings: Hashable, opening: Opening) -> AsyncIterator[LocalResponder]:
    """The first to ask for a model with these settings opens it, and the last to leave closes it."""
    with _models_lock:
        shared = _models[settings] = _models.get(settings) or _SharedModel(opening)
        shared.users += 1
    try:
        yield await asyncio.wrap_future(shared.opened)
    finally:
        with _models_lock:
            shared.users -= 1
            if is_last := not shared.users:
                del _models[settings]
        if is_last:
            shared.unused.set_result(None)
            if shared.opened.done():  # Nobody waits for a download that they gave up on.
                await asyncio.wrap_future(shared.closed)
