"""Reads from the config what bots and workers need to meet. nats-py is imported only when they do."""

from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from emotone.bot._config import Config, reveal
from emotone.bot._config_loading import ConfigError
from emotone.engine._errors import require_cluster_extra
from emotone.engine._store import DATABASE_NAME
from emotone.engine._store._cipher import ensure_key

if TYPE_CHECKING:
    from emotone.engine._remote.connection import Servers
    from emotone.engine._remote.responder import RemoteResponder


def open_workers(config: Config, *, serving: bool = True) -> AbstractAsyncContextManager["RemoteResponder"]:
    servers = nats_servers(config)
    from emotone.engine._remote.responder import open_remote

    size, seconds = config.nats.queued_requests, config.limits.deadline_seconds
    return open_remote(servers, queue_key(config), size, seconds, serving=serving)


def nats_servers(config: Config) -> "Servers":
    if not config.model.remote:
        raise ConfigError("A worker needs a NATS server. Set model.remote, such as nats://127.0.0.1:4222.")
    require_cluster_extra("nats", "model.remote")
    from emotone.engine._remote.connection import Servers

    nats = config.nats
    password, token = reveal(nats.password), reveal(nats.auth_token)
    return Servers(config.model.remote.split(","), nats.user, password, token, nats.tls_ca, nats.tls_cert, nats.tls_key)


def queue_key(config: Config) -> str:
    """Without one of its own the queue uses the store's, so that bots and workers in one home need no set-up."""
    if key := reveal(config.nats.key) or reveal(config.store.key):
        return key
    return ensure_key(config.key_file, may_create=not (config.home / DATABASE_NAME).exists())
