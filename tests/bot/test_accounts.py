import pytest

from emotone.bot._accounts import check_telegram
from emotone.bot._config.sections import TelegramConfig
from emotone.engine import EmotoneError
from tests.support.telegram_server import TOKEN, TelegramServer


@pytest.fixture
async def telegram():
    async with TelegramServer() as server:
        yield server


async def check(url):
    return "\n".join(await check_telegram(TelegramConfig(api_url=url), TOKEN))


@pytest.mark.parametrize("privacy_mode", [True, False])
async def test_privacy_mode_is_named_with_its_remedy(telegram, privacy_mode):
    telegram.privacy_mode = privacy_mode
    report = await check(telegram.url)
    assert ("/chat@EmotoneBot" in report, "/setprivacy" in report) == (privacy_mode, privacy_mode)


@pytest.mark.parametrize(
    ("variables", "proxied"),
    [
        ({"HTTP_PROXY": "http://{}"}, True),
        ({"http_proxy": "{}"}, True),
        ({"ALL_PROXY": "socks5://{}"}, True),
        ({"ALL_PROXY": "socks5h://{}"}, True),
        ({"ALL_PROXY": "socks://{}/"}, True),
        ({"HTTPS_PROXY": "http://{}"}, False),
        ({"ALL_PROXY": "socks5://{}", "NO_PROXY": "localhost, 127.0.0.1"}, False),
        ({"HTTP_PROXY": "http://{}", "NO_PROXY": "*"}, False),
    ],
)
async def test_the_check_takes_the_route_that_the_environment_names(telegram, proxy, monkeypatch, variables, proxied):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(proxy.address))
    assert "@EmotoneBot" in await check(telegram.url)
    assert bool(proxy.targets) == proxied


async def test_https_goes_through_https_proxy(proxy, monkeypatch, port):
    monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
    with pytest.raises(EmotoneError, match="Cannot reach Telegram"):
        await check(f"https://127.0.0.1:{port}")
    assert set(proxy.targets) == {("127.0.0.1", port)}


@pytest.mark.parametrize("value", ["socks4://me:hunter2@127.0.0.1:1", "http://me:hunter2@127.0.0.1:port", "http://"])
async def test_an_unusable_proxy_is_named_without_its_password(telegram, proxy, monkeypatch, value):
    monkeypatch.setenv("ALL_PROXY", value)
    with pytest.raises(EmotoneError, match=r"ALL_PROXY.*socks5://HOST:PORT") as raised:
        await check(telegram.url)
    assert ("hunter2" in str(raised.value), telegram.calls) == (False, [])
