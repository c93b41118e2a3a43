"""Emotone inside someone else's python-telegram-bot application."""

import asyncio
from typing import Any

from telegram import Message, Update
from telegram.ext import Application, TypeHandler

from emotone.bot._app import open_desk, timing_a_reply
from emotone.bot._config.loading import load_plugin_config
from emotone.bot._hosting import Hooks
from emotone.bot._outlet import Answer
from emotone.bot.telegram._router import RoutedUpdate, Router
from emotone.engine import EmotoneError, Engine, log_failure, logger, notices

Host = Application[Any, Any, Any, Any, Any, Any]
Backlog = asyncio.Queue[RoutedUpdate | None]
"""The updates that wait for the Desk. None marks the end."""

_WATCH_SECONDS = 0.2


def register(application: Host, *, group: int = 100) -> "Plugin":
    """Add Emotone to an application, before or after it starts, as one handler in the handler group `group`.

    The first update for Emotone opens its store and model, and stopping the application closes them.
    Raises EmotoneError if the config is wrong, or the group is taken.
    """
    return Plugin(application, group)


class _Handler(TypeHandler[Update, Any, None]):
    """A type of its own, by which a second `register` is noticed."""


class Plugin:
    """What `register` returns."""

    def __init__(self, application: Host, group: int) -> None:
        if any(isinstance(handler, _Handler) for handlers in application.handlers.values() for handler in handlers):
            raise EmotoneError("Emotone is registered with this application already. Unload it first.")
        if application.handlers.get(group):
            raise EmotoneError(f"Handler group {group} is taken. Pass a free one: register(application, group=...).")
        self._application = application
        self._group = group
        self._config = load_plugin_config()
        self._hooks = Hooks[Message]()
        self.veto, self.on_reply = self._hooks.veto, self._hooks.on_reply
        self._router = Router(application.bot, self._config.plugin.group, self._hooks)
        self._backlog: Backlog | None = None
        self._serving: asyncio.Task[None] | None = None
        # A blocking handler keeps the updates in order. It only queues each one, so it is quick.
        self._handler = _Handler(Update, self._receive, block=True)
        application.add_handler(self._handler, group)

    async def engine(self) -> Engine:
        """Opens it, if no update has yet. Raises EmotoneError if it cannot be opened."""
        if not (self._loaded and self._open()):
            raise EmotoneError("Emotone has an engine only while it is loaded and the application runs.")
        if engine := await asyncio.shield(self._engine):
            return engine
        raise EmotoneError("Emotone could not be opened. The log says why.")

    async def unload(self) -> None:
        """Remove the handler, send the replies in flight, and close the store and the model."""
        if self._loaded:
            self._application.remove_handler(self._handler, self._group)
        if self._backlog:
            self._backlog.put_nowait(None)
        if self._serving:
            await asyncio.wait([self._serving])

    @property
    def _loaded(self) -> bool:
        return self._handler in self._application.handlers.get(self._group, ())

    async def _receive(self, update: Update, _: object) -> None:
        # If a host's handler unloads us, the update that it was handling still reaches this one.
        if not self._loaded or (routed := self._router.route(update)) is None:
            return
        # Only the open Engine knows a group's persona, so chatter opens it too, but does not retry after a failure.
        if routed.overheard and self._serving and self._backlog is None:
            return
        if backlog := self._open():
            backlog.put_nowait(routed)
        else:
            logger.warning("Dropped a Telegram update: Emotone opens only after `application.start()`.")

    def _open(self) -> Backlog | None:
        """Start serving, unless that has begun or the application is not running."""
        if self._backlog is None and self._application.running:
            self._backlog = Backlog()
            self._engine = asyncio.Future[Engine | None]()
            self._serving = self._application.create_task(self._serve(self._backlog))
        return self._backlog

    async def _serve(self, backlog: Backlog) -> None:
        """`Application.stop` waits for this task."""
        watching = asyncio.create_task(self._end_with_the_host(backlog))
        try:
            async with (
                open_desk(self._config, command_prefix=f"/{self._config.plugin.group} ", embedded=True) as desk,
                timing_a_reply(desk),
                asyncio.TaskGroup() as replies,
            ):
                desk.on_reply(self._hooks.tell)
                self._engine.set_result(desk.engine)
                while routed := await backlog.get():
                    replies.create_task(routed.run(desk))
        except Exception as error:
            log_failure("open Emotone", error)
        finally:
            watching.cancel()
            self._backlog = None
            if not self._engine.done():
                self._engine.set_result(None)
        while not backlog.empty():
            if (routed := backlog.get_nowait()) and not (routed.screen_only or routed.overheard):
                await self._apologise(routed)

    async def _end_with_the_host(self, backlog: Backlog) -> None:
        """Poll until the host stops. The only hook, `post_stop`, belongs to the host and does not always run."""
        while self._application.running:  # noqa: ASYNC110
            await asyncio.sleep(_WATCH_SECONDS)
        await self._application.update_queue.join()
        backlog.put_nowait(None)

    async def _apologise(self, routed: RoutedUpdate) -> None:
        try:
            await self._router.outlet(routed.origin).send(Answer(notices.FAILED.text, notices.FAILED.kind))
        except Exception as error:
            log_failure("apologise", error)
