"""`emotone serve`: an OpenAI-compatible endpoint, for chat front ends that keep the history themselves."""

import asyncio
import hashlib
import hmac
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from ipaddress import ip_address

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from yarl import URL

from emotone.bot._app import open_desk, timing_a_reply
from emotone.bot._config.loading import ConfigError
from emotone.bot._config.sections import Config, reveal
from emotone.bot._desk.desk import Desk
from emotone.bot._serve.completions import MODELS, ApiError, describe_model, emotion_of, raise_if_refused, read_request
from emotone.bot._serve.listening import listening
from emotone.bot._serve.monitoring import monitor
from emotone.bot._serve.supervisor import stop_on_signals
from emotone.engine import Conversation, Reply, log_failure, logger, notices

PLATFORM = "api"
MOST_BYTES = 32 * 2**20
"""Front ends send a chat's pictures along with each message."""

_LOCAL_NAMES = ("localhost", "host.docker.internal")
_NO_HOUSEKEEPING = Reply("notice", "{}")
_SET_A_KEY = "Set serve.key, or EMOTONE_SERVE__KEY, to a long random string."


async def serve(config: Config) -> None:
    stop = asyncio.Event()
    async with open_endpoint(config) as desk, timing_a_reply(desk):
        with stop_on_signals(stop):
            await stop.wait()
            logger.info("Stopping, once the replies in flight are sent.")


@asynccontextmanager
async def open_endpoint(config: Config) -> AsyncIterator[Desk]:
    host, port = config.serve.host, config.serve.port
    if not (config.serve.key or host == "localhost" or _is_loopback(host)):
        raise ConfigError(f"On {host or 'every address'}, other machines could use the endpoint. {_SET_A_KEY}")
    async with AsyncExitStack() as stack:
        desk = await stack.enter_async_context(open_desk(config))
        if config.monitoring.port:
            await stack.enter_async_context(monitor(desk, {}))
        # A client that hangs up, as at a press of Stop, frees its place in the batch.
        options = {"handler_cancellation": True, "shutdown_timeout": config.limits.deadline_seconds}
        application = _Endpoint(desk).application()
        await stack.enter_async_context(listening(application, host, port, "serve.port or its host", **options))
        logger.info("Serving %s", URL.build(scheme="http", host=host or "0.0.0.0", port=port, path="/v1"))
        yield desk


class _Endpoint:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._key = reveal(desk.config.serve.key)

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard], client_max_size=MOST_BYTES)
        application.router.add_get("/v1/models", self._models)
        application.router.add_get("/v1/models/{name}", self._model)
        application.router.add_post("/v1/chat/completions", self._complete)
        return application

    async def _models(self, _: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [describe_model(name) for name in MODELS]})

    async def _model(self, request: web.Request) -> web.Response:
        emotion_of(request.match_info["name"])
        return web.json_response(describe_model(request.match_info["name"]))

    async def _complete(self, request: web.Request) -> web.Response:
        started, limit = time.monotonic(), self._desk.config.limits.message_characters
        asked = await asyncio.to_thread(read_request, await request.read(), limit)
        if asked.is_housekeeping:
            reply = _NO_HOUSEKEEPING
        else:
            caller = _caller(request, asked.user or request.headers.get("X-OpenWebUI-User-Id"))
            reply = await self._desk.engine.complete(caller, asked.transcript, asked.emotion)
            self._desk.on_answer(PLATFORM, reply.kind, time.monotonic() - started)
            raise_if_refused(reply, limit)
        if asked.stream:
            return web.Response(text=asked.event_stream(reply), content_type="text/event-stream")
        return web.json_response(asked.completion(reply))

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Checks access before any body is read, and gives every error OpenAI's shape."""
        response: web.StreamResponse
        try:
            if self._key and request.method == hdrs.METH_OPTIONS:  # A browser asks first, and without the key.
                response = web.Response(status=204)
            else:
                self._admit(request)
                response = await handler(request)
        except Exception as error:
            refusal = _as_api_error(error)
            response = web.json_response(refusal.body, status=refusal.status, headers=refusal.headers)
        if self._key:  # Any page may call, since only one that has the key gets an answer.
            response.headers[hdrs.ACCESS_CONTROL_ALLOW_ORIGIN] = "*"
            response.headers[hdrs.ACCESS_CONTROL_ALLOW_HEADERS] = "*, Authorization"
        return response

    def _admit(self, request: web.Request) -> None:
        if self._key:
            scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
            is_right = hmac.compare_digest(given.strip().encode(errors="replace"), self._key.encode())
            if not (is_right and scheme.lower() == "bearer"):
                raise ApiError(401, "invalid_api_key", "Give the value of serve.key as the API key.")
        # Any page that the owner visits can post to loopback, or point its own name there and read the answers too.
        # The browser gives the first away by its Origin, and the second by its Host.
        elif hdrs.ORIGIN in request.headers or not _names_this_machine(request):
            raise ApiError(403, "key_required", f"Web pages, proxies and other host names need a key. {_SET_A_KEY}")


def _caller(request: web.Request, user: str | None) -> Conversation:
    """Whom the limits count a request against. It is a digest, so a name of any length costs the same memory."""
    return Conversation(PLATFORM, hashlib.sha256(ascii((request.remote, user)).encode()).hexdigest())


def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return False


def _names_this_machine(request: web.Request) -> bool:
    try:
        host = request.url.host or ""
    except ValueError:
        return False
    return host in _LOCAL_NAMES or _is_loopback(host)


def _as_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, web.HTTPRequestEntityTooLarge):
        return ApiError(
            413, "request_too_large", f"A request holds at most {MOST_BYTES >> 20} MiB. Send less of the chat."
        )
    if isinstance(error, web.HTTPClientError):
        routes = "Emotone serves GET /v1/models and POST /v1/chat/completions, so the base URL ends in /v1."
        return ApiError(error.status, "unknown_url", routes)
    if isinstance(error, web.RequestPayloadError):
        return ApiError(400, "invalid_json", "The body is not what its Content-Encoding or its length says.")
    log_failure("answer a request", error)
    return ApiError(500, "server_error", notices.FAILED.text)
