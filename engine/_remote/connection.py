"""The connection to NATS, which mends itself once it has been made."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from nats import errors
from nats.aio.client import Client
from nats.js.errors import APIError

from emotone.engine._errors import ModelError, logger
from emotone.engine._remote.wire import STREAM_PREFIX, Wire

NATS_ERRORS = (errors.Error, OSError)
API_SECONDS = 2
_RECONNECT_SECONDS = 0.5
_PING_SECONDS = 5


@dataclass(frozen=True)
class Servers:
    urls: list[str] = field(repr=False)
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def __str__(self) -> str:
        """Without the credentials that an address may hold."""
        return ", ".join(url.partition("://")[2].rpartition("@")[2].rstrip("/") for url in self.urls)


@asynccontextmanager
async def connect(servers: Servers) -> AsyncIterator[Client]:
    client = Client()
    try:
        await _open(client, servers)
        try:
            await client.jetstream(timeout=API_SECONDS).account_info()
        except (APIError, TimeoutError):
            raise ModelError(
                f"NATS at {servers} offers no JetStream. Start it with --jetstream, and let this user publish to "
                "$JS.API.> and subscribe to _INBOX.>."
            ) from None
        yield client
    finally:
        with suppress(*NATS_ERRORS):
            await client.close()


def closed_for_good(client: Client, who: str) -> ModelError:
    """nats-py does not reconnect after the server has sent it an error, as when a reload revokes a password."""
    cause = str(client.last_error or "no reason given").removeprefix("nats: ")
    return ModelError(f"NATS closed the connection for good ({cause}). Check [nats], then restart the {who}.")


async def warn_of_strangers(client: Client, wire: Wire) -> None:
    """Warn if only queues under other keys exist. A worker with the wrong key would otherwise wait in silence."""
    with suppress(*NATS_ERRORS):
        names = {stream.config.name or "" for stream in await client.jetstream(timeout=API_SECONDS).streams_info()}
        if wire.stream not in names and (others := sorted(name for name in names if name.startswith(STREAM_PREFIX))):
            logger.warning(
                "No bot uses this worker's queue, %s, but some have used %s. Give bots and workers the same nats.key.",
                wire.stream,
                ", ".join(others),
            )


async def _open(client: Client, servers: Servers) -> None:
    last_error: Exception | None = None

    async def note_error(error: Exception) -> None:
        nonlocal last_error
        # A server that refuses a login hangs up, which can hide its reason on one of the attempts.
        if last_error is None or not isinstance(error, ConnectionResetError):
            last_error = error
        if "permissions violation" in str(error):
            logger.error("NATS refuses something that Emotone needs (%s). Widen this user's permissions.", error)

    async def note_loss() -> None:
        if client.is_reconnecting:
            logger.warning("Lost the connection to NATS. Trying again until it is back.")

    async def note_return() -> None:
        logger.info("NATS is back.")

    try:
        await client.connect(
            servers.urls,
            user=servers.user,
            password=servers.password,
            token=servers.token,
            tls=_tls(servers),
            name="emotone",
            max_reconnect_attempts=1,
            reconnect_time_wait=_RECONNECT_SECONDS,  # type: ignore[arg-type]
            ping_interval=_PING_SECONDS,
            error_cb=note_error,
            disconnected_cb=note_loss,
            reconnected_cb=note_return,
        )
    except NATS_ERRORS as error:
        cause = last_error or error
        reason = str(cause).removeprefix("nats: ") or type(cause).__name__
        raise ModelError(
            f"Cannot connect to NATS at {servers} ({reason}). Check that it runs, model.remote, and the [nats] section."
        ) from None
    # One option limits both the first connection, which should fail quickly, and reconnection, which must not end.
    client.options["max_reconnect_attempts"] = -1


def _tls(servers: Servers) -> ssl.SSLContext | None:
    """With None, a tls:// address is checked against the system's authorities."""
    if not (servers.tls_ca or servers.tls_cert):
        return None
    try:
        context = ssl.create_default_context(cafile=servers.tls_ca)
        if servers.tls_cert:
            context.load_cert_chain(servers.tls_cert, servers.tls_key, password="")
    except OSError as error:
        raise ModelError(
            f"Cannot load nats.tls_ca, tls_cert or tls_key ({error.strerror}). Each names an unencrypted PEM file."
        ) from None
    return context
