"""The route to a platform: directly, or through the proxy that the environment names.

httpx, aiohttp and discord.py each read HTTPS_PROXY, ALL_PROXY and NO_PROXY in their own way, or not at all. So the
choice is made here, and each is told.
"""

from contextlib import suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import aiohttp_socks
from yarl import URL

from emotone.engine import EmotoneError

CONNECTION_ERRORS = (
    OSError,
    aiohttp.ClientError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyTimeoutError,
)
"""What aiohttp raises when a request does not get through, by either route."""

_SOCKS_SCHEMES = ("socks", "socks5", "socks5h")
_SOCKS_PORT = 1080


def proxy_for(address: str) -> str | None:
    url, proxies = URL(address), getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if scheme not in proxies or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    with suppress(ValueError):
        proxy = URL(proxies[scheme] if "://" in proxies[scheme] else f"http://{proxies[scheme]}")
        if proxy.host and proxy.scheme in ("http", "https"):
            return str(proxy)
        # Both libraries resolve host names through a socks5 proxy anyway.
        if proxy.host and proxy.scheme in _SOCKS_SCHEMES:
            return str(proxy.with_scheme("socks5").with_port(proxy.port or _SOCKS_PORT))
    # The value stays out of this message, as it may hold a password.
    raise EmotoneError(
        f"{scheme.upper()}_PROXY is not a proxy that Emotone can use. "
        "Write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT."
    )


def aiohttp_route(address: str) -> dict[str, Any]:
    """Keywords for an aiohttp session or a discord.py client."""
    proxy = proxy_for(address)
    if proxy and proxy.startswith("socks"):
        return {"connector": aiohttp_socks.ProxyConnector.from_url(proxy, limit=0)}
    return {"proxy": proxy}
