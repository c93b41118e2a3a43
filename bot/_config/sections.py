"""The config's keys and defaults. config.example.toml explains each."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from emotone.bot._config.values import (
    CommandName,
    DatabaseUrl,
    Key,
    NatsUrls,
    Port,
    Token,
    UserPath,
    WebhookSecret,
    WebsocketUrl,
    WebUrl,
)
from emotone.engine import Access, Crisis, Device, Ids, InferenceOptions, Limits, Persona, Policy, Section


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


class ModelConfig(Section):
    name: Annotated[str | None, AfterValidator(lambda name: name or None)] = None
    device: Device = InferenceOptions.device
    threads: int | None = Field(default=None, ge=1)
    candidates: int = Field(default=InferenceOptions.candidates, ge=1, le=16)
    context_tokens: int = Field(default=InferenceOptions.context_tokens, ge=64)
    prefix_cache_mb: int = Field(default=InferenceOptions.prefix_cache_mb, ge=0)
    remote: NatsUrls = Field(default=None, repr=False)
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
    history_days: int | None = Field(default=None, ge=1)
    key_file: UserPath = Path("emotone.key")
    key: Key = None
    url: DatabaseUrl = None


class DiscordConfig(Access):
    token: Token = None
    mention_free_channels: Ids = frozenset()
    api_url: WebUrl = "https://discord.com/api/v10"
    gateway_url: WebsocketUrl = "wss://gateway.discord.gg"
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
    webhook_secret: WebhookSecret = None
    webhook_host: str = "127.0.0.1"
    webhook_port: Port = 8443
    webhook_connections: int = Field(default=1, ge=1, le=100)

    @model_validator(mode="after")
    def _webhook_has_a_secret(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("set webhook_secret beside webhook_url, or anyone could post messages to the bot")
        return self


class PersonaConfig(Section):
    text: Annotated[str, AfterValidator(lambda text: Persona.parse(text).text)] = ""


class PluginConfig(Section):
    group: CommandName = "emotone"


class ServeConfig(Section):
    host: str = "127.0.0.1"
    port: Port = 8484
    key: Token = None


class MonitoringConfig(Section):
    port: Port | None = None
    host: str = "127.0.0.1"


class LogConfig(Section):
    level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(lambda v: str(v).upper())] = "INFO"


class Config(Section):
    home: UserPath = Field(default_factory=lambda: user_data_path("emotone", appauthor=False))
    cache: UserPath | None = None
    model: ModelConfig = ModelConfig()
    persona: PersonaConfig = PersonaConfig()
    limits: Limits = Limits()
    crisis: Crisis = Crisis()
    store: StoreConfig = StoreConfig()
    nats: NatsConfig = NatsConfig()
    discord: DiscordConfig = DiscordConfig()
    telegram: TelegramConfig = TelegramConfig()
    plugin: PluginConfig = PluginConfig()
    serve: ServeConfig = ServeConfig()
    monitoring: MonitoringConfig = MonitoringConfig()
    log: LogConfig = LogConfig()

    @property
    def bundles(self) -> Path:
        return self.cache or self.home

    @property
    def graph(self) -> Path:
        return self.home / "graph"

    @property
    def inference(self) -> InferenceOptions:
        return replace(self.model.options, graph=self.graph)

    @property
    def key_file(self) -> Path:
        return self.home / self.store.key_file

    @property
    def secrets(self) -> list[str]:
        secrets = [self.discord.token, self.telegram.token, self.telegram.webhook_secret, self.store.key]
        secrets += [self.store.url, self.nats.key, self.nats.password, self.nats.auth_token, self.serve.key]
        return [secret.get_secret_value() for secret in secrets if secret]

    def policy(self, seed: int | None = None) -> Policy:
        access = {"discord": self.discord, "telegram": self.telegram}
        return Policy(self.limits, self.crisis, access, self.store.history_days, seed, self.persona.text, self.graph)
