"""Reads the config from a file and the environment, and says what is wrong with it."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from emotone.bot._config.sections import Config
from emotone.engine import Access, EmotoneError

CONFIG_NAME = "config.toml"
TOKEN_VARIABLES = {"discord": "EMOTONE_DISCORD_TOKEN", "telegram": "EMOTONE_TELEGRAM_TOKEN"}

_PREFIX = "EMOTONE"
# Kubernetes gives every container such variables for each service, and a service may well be named emotone.
_SERVICE_LINK = re.compile(r"\w+_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP)\w*=|PORT=(tcp|udp)://)")


class ConfigError(EmotoneError):
    """A config file or an environment variable that cannot be used."""


def home_config() -> Path:
    return Path(_environment().get("EMOTONE_HOME", "").strip() or Config().home).expanduser() / CONFIG_NAME


def find_config(given: Path | None) -> Path | None:
    return given or next(filter(_is_there, (Path(CONFIG_NAME), home_config())), None)


def load_config(given: Path | None = None) -> Config:
    """The environment overrides the file, which overrides the defaults."""
    return _load(given, "name another file with --config")


def load_plugin_config() -> Config:
    """The home's file comes first here, as the config.toml in a host's folder may be the host's own."""
    home = home_config()
    return _load(home if _is_there(home) else None, f"give Emotone a {home}, even an empty one")


def _load(given: Path | None, way_round: str) -> Config:
    path = find_config(given)
    try:
        return build_config(_read(path) if path else {}, f"{path} or the environment" if path else "the environment")
    except ConfigError as error:
        if given or path != Path(CONFIG_NAME):
            raise
        raise ConfigError(f"{error}\nIf ./{CONFIG_NAME} is another program's, {way_round}.") from None


def build_config(values: dict[str, Any], origin: str) -> Config:
    """A setting that would be ignored is an error, as it may be the one that was to keep strangers out."""
    variables, environment = _variables(), _environment()
    problems = [
        f"{name}: no such variable. {_suggest_variable(name)}"
        for name, value in sorted(environment.items())
        if name not in variables and _is_meant_for_us(name, value)
    ]
    for name, key in variables.items():
        if environment.get(name, "").strip():
            values = _overridden(values, key, environment[name])
    try:
        config = Config.model_validate(values)
    except ValidationError as error:
        problems += map(_explain, error.errors())
    # Raised out here so that it has no context: pydantic's errors quote their input, which may be a token.
    if problems:
        raise ConfigError("\n  ".join([f"Fix the config, in {origin}:", *problems]))
    return config


def _keys(section: BaseModel) -> Iterator[str]:
    """Such as `home` and `model.name`."""
    for name, value in section:
        yield from (f"{name}.{key}" for key in _keys(value)) if isinstance(value, BaseModel) else [name]


def _variables() -> dict[str, str]:
    """The key that each variable sets. Of two for one key, the later wins."""
    variables = {f"{_PREFIX}_{key.replace('.', '__').upper()}": key for key in _keys(Config())}
    return variables | {name: f"{platform}.token" for platform, name in TOKEN_VARIABLES.items()}


def _environment() -> dict[str, str]:
    return {name.upper(): value for name, value in os.environ.items()}


def _is_meant_for_us(name: str, value: str) -> bool:
    """Whether a variable has our prefix, or names an access setting under a misspelt prefix."""
    if name.startswith(f"{_PREFIX}_"):
        return not _SERVICE_LINK.match(f"{name}={value}")
    limits_access = name.lower().endswith(tuple(Access.model_fields))
    return limits_access and bool(difflib.get_close_matches(name[: len(_PREFIX)], [_PREFIX], cutoff=0.8))


def _overridden(values: Any, key: str, value: str) -> Any:
    if not isinstance(values, dict):  # The file has a value where a section belongs, which is still to be reported.
        return values
    name, _, rest = key.partition(".")
    return values | {name: _overridden(values.get(name, {}), rest, value) if rest else value}


def _is_there(path: Path) -> bool:
    """A config that cannot be read, such as a broken link or the folder that Docker mounts for a missing file, is
    there all the same: passing over it would drop its limits on access. So would passing over a misnamed one."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        for name in (f"{CONFIG_NAME}.txt", f"{CONFIG_NAME}.toml", CONFIG_NAME.capitalize()):
            if os.path.lexists(path.with_name(name)):
                raise ConfigError(
                    f"{path.with_name(name)} is not read. Rename it to {CONFIG_NAME}, or move it."
                ) from None
        return False
    except OSError:
        pass
    return True


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. `emotone init` writes a config.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8. Save it again in that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f"{path} is not valid TOML: {error}. Type plain spaces and straight quotes, 'single' for a Windows path."
        ) from None


def _explain(problem: ErrorDetails) -> str:
    key = ".".join(str(part) for part in problem["loc"][:2])
    if problem["type"] == "extra_forbidden":
        return f"{key}: no such key. {_suggest(key)}"
    if problem["type"] == "model_type":
        return f"{key}: this is a section. Write [{key}], with its keys below it."
    return f"{key}: {problem['msg'].removeprefix('Value error, ').replace('Input should', 'should').rstrip('.')}."


def _suggest(wrong: str) -> str:
    keys = list(dict.fromkeys([*Config.model_fields, *_keys(Config())]))
    misplaced = [key for key in keys if key.rpartition(".")[2] == wrong.rpartition(".")[2]]
    return _did_you_mean(misplaced or difflib.get_close_matches(wrong.lower(), keys, n=1))


def _suggest_variable(wrong: str) -> str:
    # Without the prefix, which would make all the names look alike.
    names = {key: name for name, key in _variables().items()}
    rest = wrong[len(_PREFIX) :].lower().strip("_")
    sectionless = [key for key in names if key.rpartition(".")[2] == rest]
    return _did_you_mean([names[key] for key in sectionless or difflib.get_close_matches(rest, names, n=1)])


def _did_you_mean(names: list[str]) -> str:
    return f"Did you mean {' or '.join(names)}?" if names else "config.example.toml lists them all."
