"""Reads the config from a file and the environment, and says what is wrong with it."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, InitSettingsSource, SettingsConfigDict, SettingsError

from emotone.bot._config import Config
from emotone.engine._errors import EmotoneError

CONFIG_NAME = "config.toml"
TOKEN_VARIABLES = {"discord": "EMOTONE_DISCORD_TOKEN", "telegram": "EMOTONE_TELEGRAM_TOKEN"}


class ConfigError(EmotoneError):
    """A config file or an environment variable that cannot be used."""


class _Sources(Config, BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="EMOTONE_", env_nested_delimiter="__", env_ignore_empty=True, enable_decoding=False
    )

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: Any, init_settings: Any, env_settings: Any, dotenv_settings: Any, file_secret_settings: Any
    ) -> tuple[Any, ...]:
        tokens = {name: {"token": token} for name, key in TOKEN_VARIABLES.items() if (token := os.environ.get(key))}
        return InitSettingsSource(settings_cls, tokens), env_settings, init_settings


def home_config() -> Path:
    return Path(os.environ.get("EMOTONE_HOME") or Config().home).expanduser() / CONFIG_NAME


def find_config(given: Path | None) -> Path | None:
    return given or next((path for path in (Path(CONFIG_NAME), home_config()) if path.is_file()), None)


def load_config(given: Path | None = None) -> Config:
    """The environment overrides the file, which overrides the defaults."""
    return _load(given, "name another file with --config")


def load_plugin_config() -> Config:
    """The home's file comes first here, as the config.toml in a host's folder may be the host's own."""
    home = home_config()
    return _load(home if home.is_file() else None, f"give Emotone a {home}, even an empty one")


def _load(given: Path | None, way_round: str) -> Config:
    path = find_config(given)
    try:
        return build_config(_read(path) if path else {}, f"{path} or the environment" if path else "the environment")
    except ConfigError as error:
        if given or path != Path(CONFIG_NAME):
            raise
        raise ConfigError(f"{error}\nIf ./{CONFIG_NAME} is another program's, {way_round}.") from None


def build_config(values: dict[str, Any], origin: str) -> Config:
    try:
        return _Sources(**values)
    except ValidationError as error:
        problems = "".join(f"\n  {_explain(problem)}" for problem in error.errors())
    except SettingsError as error:
        problems = f"\n  {error}. A variable names a section and a key, such as EMOTONE_MODEL__NAME."
    # Raised out here so that it has no context: pydantic's errors quote their input, which may be a token.
    raise ConfigError(f"Fix the config, in {origin}:{problems}")


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. `emotone init` writes a config.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8. Save it again in that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, and a Windows path 'single' ones."
        ) from None


def _explain(problem: ErrorDetails) -> str:
    key = ".".join(str(part) for part in problem["loc"][:2])
    if problem["type"] == "extra_forbidden":
        return f"{key}: no such key. {_suggest(key)}"
    if problem["type"] == "model_type":
        return f"{key}: this is a section. Write [{key}], with its keys below it."
    return f"{key}: {problem['msg'].removeprefix('Value error, ').replace('Input should', 'should')}."


def _suggest(wrong: str) -> str:
    keys = list(Config.model_fields)
    for name, section in Config():
        if isinstance(section, BaseModel):
            keys += [f"{name}.{key}" for key in type(section).model_fields]
    misplaced = [key for key in keys if key.rpartition(".")[2] == wrong.rpartition(".")[2]]
    close = misplaced or difflib.get_close_matches(wrong.lower(), keys, n=1)
    return f"Did you mean {' or '.join(close)}?" if close else "config.example.toml lists them all."
