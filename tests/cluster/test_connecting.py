"""Credentials and TLS, and what each mistake in them says."""

import json
import re
import signal
import subprocess

import aiohttp
import pytest

from emotone.bot._serve.monitoring import monitor
from emotone.engine import EmotoneError
from emotone.engine._chat import notices
from emotone.engine._remote.connection import Servers
from tests.cluster.servers import Nats
from tests.engine.people import ANN
from tests.support.waiting import eventually, until


@pytest.fixture(autouse=True)
def short_pulls(monkeypatch):
    monkeypatch.setattr("emotone.engine._remote.worker._PULL_SECONDS", 0.2)


async def converse(start_worker, make_desk, url, **nats):
    async def is_acknowledged():
        return await desk.workers.queue.depth() == 0

    sections = {"model": {"remote": url, "worker_requests": 1}, "nats": nats}
    desk, worker = await make_desk(**sections), await start_worker(**sections)
    assert (await desk.engine.reply(ANN, "hi")).text == "content: hi"
    assert await desk.workers.has_worker()
    await eventually(is_acknowledged)
    worker.stop.set()


@pytest.fixture
def guarded(request):
    with Nats(*request.param) as server:
        yield server


@pytest.mark.parametrize(
    ("guarded", "right", "in_url"),
    [
        (["--user", "ann", "--pass", "hunter2"], {"user": "ann", "password": "hunter2"}, "ann:hunter2"),
        (["--auth", "hunter2"], {"auth_token": "hunter2"}, "hunter2"),
    ],
    indirect=["guarded"],
)
async def test_credentials_come_from_the_config_or_the_address(guarded, start_worker, make_desk, right, in_url):
    await converse(start_worker, make_desk, guarded.url, **right)
    await make_desk(model={"remote": guarded.url.replace("//", f"//{in_url}@")})
    with pytest.raises(EmotoneError, match=r"Authorization Violation.*\[nats]") as raised:
        await make_desk(model={"remote": guarded.url.replace("//", f"//{in_url}3@")})
    assert "hunter" not in str(raised.value)


@pytest.fixture
def restricted(tmp_path):
    """Its user may do only what docs/scaling.md lists."""
    ours = ["emotone.>", "_INBOX.>"]
    permissions = {"subscribe": ours, "publish": [*ours, "$JS.API.>", "$JS.ACK.>"]}
    users = [{"user": "ann", "password": "hunter2", "permissions": permissions}]
    (tmp_path / "nats.conf").write_text(f"authorization {json.dumps({'users': users}, indent=1)}")
    with Nats("--config", tmp_path / "nats.conf") as server:
        yield server


async def test_the_documented_permissions_are_enough(restricted, start_worker, make_desk, caplog):
    await converse(start_worker, make_desk, restricted.url, user="ann", password="hunter2")
    assert "NATS refuses" not in caplog.text


async def test_a_revoked_login_asks_for_a_restart_and_is_unhealthy(restricted, make_desk, tmp_path, port, caplog):
    login = {"user": "ann", "password": "hunter2"}
    desk = await make_desk(model={"remote": restricted.url}, nats=login, monitoring={"port": port})
    settings = tmp_path / "nats.conf"
    settings.write_text(settings.read_text().replace("hunter2", "changed"))
    restricted.process.send_signal(signal.SIGHUP)
    await until(lambda: desk.workers._client.is_closed)
    assert await desk.engine.reply(ANN, "hi") == notices.FAILED
    assert re.search(r"for good \(authorization.*restart the bot", caplog.text, re.I)
    async with monitor(desk, {}), aiohttp.request("GET", f"http://127.0.0.1:{port}/health") as health:
        assert (health.status, (await health.json())["services"]) == (503, {"workers": False})


def test_servers_are_named_without_their_credentials():
    assert (
        str(Servers(["nats://bot:s3cret#1@one:4222/", "tls://s3cret?@two", "nats://[::1]"])) == "one:4222, two, [::1]"
    )


@pytest.fixture
def secured(tmp_path):
    """A server that demands a client certificate. One self-signed certificate is the authority and both sides'."""
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names, "-out", cert, "-keyout", key], check=True, capture_output=True)
    with Nats("--tlsverify", "--tlscert", cert, "--tlskey", key, "--tlscacert", cert) as server:
        yield server.url.replace("nats:", "tls:"), {"tls_ca": cert, "tls_cert": cert, "tls_key": key}


async def test_tls_checks_both_sides(secured, start_worker, make_desk):
    url, files = secured
    await converse(start_worker, make_desk, url, **files)
    with pytest.raises(EmotoneError, match="certificate verify failed"):
        await make_desk(model={"remote": url})
    with pytest.raises(EmotoneError, match="PEM file"):
        await make_desk(model={"remote": url}, nats={"tls_ca": "missing.pem"})


async def test_a_server_without_tls_or_jetstream_or_at_all_is_named(make_desk):
    with Nats(jetstream=False) as server:
        with pytest.raises(EmotoneError, match="--jetstream"):
            await make_desk(model={"remote": server.url})
        with pytest.raises(EmotoneError, match="secure connection"):
            await make_desk(model={"remote": server.url.replace("nats:", "tls:")})
        server.kill()
        with pytest.raises(EmotoneError, match=rf"Cannot connect to NATS at 127.0.0.1:{server.port}"):
            await make_desk(model={"remote": server.url})


async def test_a_worker_without_a_server_is_told(start_worker):
    with pytest.raises(EmotoneError, match=r"Set model\.remote"):
        await start_worker()
