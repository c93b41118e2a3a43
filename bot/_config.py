"""The config's keys and defaults. config.example.toml explains each."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from emotone.engine._options import Device, InferenceOptions
from emotone.engine._policy import Access, Crisis, Ids, Limits, Policy, Section


def _secret(pattern: str, fix: str) -> BeforeValidator:
    """A pasted secret often brings spaces along, and a blank one means none."""

    def check(value: object) -> str | None:
        text = "" if value is None else str(value).strip()
        if text and not re.fullmatch(pattern, text):
            raise ValueError(fix)
        return text or None

    return BeforeValidator(check)


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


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
    if not all(re.fullmatch(r"(nats|tls)://([^/\s]*@)?([\w.-]+|\[[\da-f:]+])(:\d{1,5})?/?", u, re.I) for u in urls):
        raise ValueError("give a whole address that starts with nats:// or tls://, such as nats://127.0.0.1:4222")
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


class ModelConfig(Section):
    name: Annotated[str | None, AfterValidator(lambda name: name or None)] = None
    device: Device = InferenceOptions.device
    threads: int | None = Field(default=None, ge=1)
    candidates: int = Field(default=InferenceOptions.candidates, ge=1, le=16)
    context_tokens: int = Field(default=InferenceOptions.context_tokens, ge=64)
    prefix_cache_mb: int = Field(default=InferenceOptions.prefix_cache_mb, ge=0)
    remote: Annotated[str | None, BeforeValidator(_nats_urls)] = Field(default=None, repr=False)
    worker_requests: int | None = Field(default=None, ge=1)

    @property
    def options(self) -> InferenceOptions:
        return InferenceOptions(**self.model_dump(exclude={"name", "remote", "worker_requests"}))


class NatsConfig(Section):
    key: Key = None
    queued_requests: int = Field(default=1024, ge=1)
    user: str | None = None
    password: SecretStr | None = None
    auth_token: Token = None
    tls_ca: UserPath | None = None
    tls_cert: UserPath | None = None
    tls_key: UserPath | None = None

    @model_validator(mode="after")
    def _comes_in_pairs(self) -> Self:
        if bool(self.user) != bool(self.password):
            raise ValueError("set both user and password, or neither")
        if self.tls_key and not self.tls_cert:
            raise ValueError("set tls_cert beside tls_key")
        return self


class StoreConfig(Section):
    history_days: int = Field(default=30, ge=1)
    key_file: UserPath = Path("emotone.key")
    key: Key = None
    url: Annotated[
        SecretStr | None,
        _secret(
            r"(?i)postgres(ql)?(\+asyncpg)?://\S*", "give an address such as postgresql://user:password@host/emotone"
        ),
    ] = None


class DiscordConfig(Access):
    token: Token = None
    mention_free_channels: Ids = frozenset()
    api_url: WebUrl = "https://discord.com/api/v10"
    gateway_url: Annotated[str, _url("wss", "ws")] = "wss://gateway.discord.gg"
    shard_count: int | None = Field(default=None, ge=1)
    shard_ids: Ids = frozenset()

    @model_validator(mode="after")
    def _shards_exist(self) -> Self:
        if not all(0 <= int(shard) < (self.shard_count or 0) for shard in self.shard_ids):
            raise ValueError("set shard_count beside shard_ids, which run from 0 to one less than it")
        return self


class TelegramConfig(Access):
    token: Token = None
    api_url: WebUrl = "https://api.telegram.org"
    webhook_url: WebUrl | None = None
    webhook_secret: Annotated[
        SecretStr | None, _secret("[A-Za-z0-9_-]{1,256}", "use up to 256 letters, digits, underscores or hyphens")
    ] = None
    webhook_host: str = "127.0.0.1"
    webhook_port: Port = 8443
    webhook_connections: int = Field(default=1, ge=1, le=100)

    @model_validator(mode="after")
    def _webhook_has_a_secret(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("set webhook_secret beside webhook_url, or anyone could post messages to the bot")
        return self


class PluginConfig(Section):
    group: Annotated[str, AfterValidator(_command_name)] = "emotone"


class MonitoringConfig(Section):
    port: Port | None = None
    host: str = "127.0.0.1"


class LogConfig(Section):
    level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(lambda v: str(v).upper())] = "INFO"


class Config(Section):
    home: UserPath = Field(default_factory=lambda: user_data_path("emotone", appauthor=False))
    cache: UserPath | None = None
    model: ModelConfig = ModelConfig()
    limits: Limits = Limits()
    crisis: Crisis = Crisis()
    store: StoreConfig = StoreConfig()
    nats: NatsConfig = NatsConfig()
    discord: DiscordConfig = DiscordConfig()
    telegram: TelegramConfig = TelegramConfig()
    plugin: PluginConfig = PluginConfig()
    monitoring: MonitoringConfig = MonitoringConfig()
    log: LogConfig = LogConfig()

    @property
    def bundles(self) -> Path:
        return self.cache or self.home

    @property
    def graph(self) -> Path:
        return self.home / "graph"

    @property
    def key_file(self) -> Path:
        return self.home / self.store.key_file

    @property
    def secrets(self) -> list[str]:
        secrets = [self.discord.token, self.telegram.token, self.telegram.webhook_secret, self.store.key]
        secrets += [self.store.url, self.nats.key, self.nats.password, self.nats.auth_token]
        return [secret.get_secret_value() for secret in secrets if secret]

    def policy(self, seed: int | None = None) -> Policy:
        access = {"discord": self.discord, "telegram": self.telegram}
        return Policy(self.limits, self.crisis, access, self.store.history_days, seed)
