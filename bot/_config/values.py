"""The kinds of value that the config holds, each with the fix for a wrong one."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

_NATS_URL = re.compile(r"(nats|tls)://([^/#?\[\]\s]*@)?([\w.-]+|\[[\da-f:]+])(:\d{1,5})?/?", re.I)


def _secret(pattern: str, fix: str) -> BeforeValidator:
    """A pasted secret often brings spaces along, and a blank one means none."""

    def check(value: object) -> str | None:
        text = "" if value is None else str(value).strip()
        if text and not re.fullmatch(pattern, text):
            raise ValueError(fix)
        return text or None

    return BeforeValidator(check)


def _url(*schemes: str) -> AfterValidator:
    def check(value: str) -> str:
        parts = urlsplit(value)
        if parts.scheme not in schemes or not parts.hostname:
            raise ValueError(f"give a whole address that starts with {' or '.join(f'{s}://' for s in schemes)}")
        return value.rstrip("/")

    return AfterValidator(check)


def _nats_urls(value: object) -> str | None:
    """One server, or several of a cluster, as a list or with commas between them."""
    urls = [str(url) for url in value] if isinstance(value, list) else str(value or "").replace(",", " ").split()
    if not all(_NATS_URL.fullmatch(url) for url in urls):
        fix = "give a whole address that starts with nats:// or tls://, such as nats://127.0.0.1:4222"
        if any("@" in url for url in urls):
            fix += ". Credentials with a space or any of # ? / [ ] , go in nats.user and nats.password"
        raise ValueError(fix)
    return ",".join(urls) or None


def _command_name(value: str) -> str:
    if not re.fullmatch("[a-z0-9_]{1,20}", value):
        raise ValueError("use 1 to 20 lower-case letters, digits or underscores")
    return value


Token = Annotated[SecretStr | None, _secret("[!-~]+", "paste the token alone, with no spaces")]
Key = Annotated[SecretStr | None, _secret(r"[\w-]{43}=", "use the 44 characters of a key file")]
WebUrl = Annotated[str, _url("https", "http")]
Port = Annotated[int, Field(ge=1, le=65535)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
NatsUrls = Annotated[str | None, BeforeValidator(_nats_urls)]
DatabaseUrl = Annotated[
    SecretStr | None,
    _secret(r"(?i)postgres(ql)?(\+asyncpg)?://\S*", "give an address such as postgresql://user:password@host/emotone"),
]
WebsocketUrl = Annotated[str, _url("wss", "ws")]
WebhookSecret = Annotated[
    SecretStr | None, _secret("[A-Za-z0-9_-]{1,256}", "use up to 256 letters, digits, underscores or hyphens")
]
CommandName = Annotated[str, AfterValidator(_command_name)]
