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


def _url(*schemes: str) -> AfterValidator:
    def check(value: str) -> str:
        parts = urlsplit(value)
        if parts.scheme not in schemes or not parts.hostname:
            raise ValueError(f"give a whole address that starts with {' or '.join(f'{s}://' for s in schemes)}")
        return value.rstrip("/")

    return AfterValidator(check)


def _command_name(value: str) -> str:
    if not re.fullmatch("[a-z0-9_]{1,20}", value):
        raise ValueError("use 1 to 20 lower-case letters, digits or underscores")
    return value


Token = Annotated[SecretStr | None, _secret("[!-~]+", "paste the token alone, with no spaces")]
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

    @property
    def options(self) -> InferenceOptions:
        return InferenceOptions(**self.model_dump(exclude={"name"}))


class StoreConfig(Section):
    history_days: int = Field(default=30, ge=1)
    key_file: UserPath = Path("emotone.key")
    key: Annotated[SecretStr | None, _secret(r"[\w-]{43}=", "use the 44 characters of a key file")] = None


class DiscordConfig(Access):
    token: Token = None
    mention_free_channels: Ids = frozenset()
    api_url: WebUrl = "https://discord.com/api/v10"
    gateway_url: Annotated[str, _url("wss", "ws")] = "wss://gateway.discord.gg"


class TelegramConfig(Access):
    token: Token = None
    api_url: WebUrl = "https://api.telegram.org"
    webhook_url: WebUrl | None = None
    webhook_secret: Annotated[
        SecretStr | None, _secret("[A-Za-z0-9_-]{1,256}", "use up to 256 letters, digits, underscores or hyphens")
    ] = None
    webhook_host: str = "127.0.0.1"
    webhook_port: Port = 8443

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
    def secrets(self) -> list[str]:
        secrets = (self.discord.token, self.telegram.token, self.telegram.webhook_secret, self.store.key)
        return [secret.get_secret_value() for secret in secrets if secret]

    def policy(self, seed: int | None = None) -> Policy:
        access = {"discord": self.discord, "telegram": self.telegram}
        return Policy(self.limits, self.crisis, access, self.store.history_days, seed)
