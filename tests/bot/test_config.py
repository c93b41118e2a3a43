import re
import traceback
from pathlib import Path

import pytest
from pydantic import BaseModel

from emotone.bot._config import Config
from emotone.bot._config_loading import ConfigError, load_config

EXAMPLE = Path(__file__).parents[2] / "config.example.toml"


def load(text):
    Path("config.toml").write_text(text, encoding="utf-8")
    return load_config()


def test_the_example_holds_every_key_at_its_default(home):
    assert load_config(EXAMPLE) == load_config()
    top, *sections = re.split(r"^\[(\w+)]$", EXAMPLE.read_text(), flags=re.MULTILINE)
    texts = dict(zip(sections[::2], sections[1::2], strict=True))
    for name, value in Config():
        keys, text = (type(value).model_fields, texts[name]) if isinstance(value, BaseModel) else ([name], top)
        assert [key for key in keys if not re.search(rf"^(# )?{key} = ", text, re.MULTILINE)] == []


def test_the_environment_overrides_single_keys(home, monkeypatch):
    monkeypatch.setenv("EMOTONE_DISCORD_TOKEN", " new\n")
    monkeypatch.setenv("EMOTONE_MODEL__DEVICE", "cpu")
    monkeypatch.setenv("EMOTONE_TELEGRAM__ALLOWED_SERVERS", "-100,-200")
    config = load('\ufeff[model]\nname = "small"\ndevice = "cuda"\n[discord]\ntoken = "old"\nallowed_users = [1, "2"]')
    assert (config.model.name, config.model.device, config.secrets, config.home) == ("small", "cpu", ["new"], home)
    assert (config.discord.allowed_users, config.telegram.allowed_servers) == ({"1", "2"}, {"-100", "-200"})


@pytest.mark.parametrize(
    ("text", "explanation"),
    [
        ("[model]\ndevise = 'cpu'", "model.devise: no such key. Did you mean model.device?"),
        ("token = 'x'", "Did you mean discord.token or telegram.token?"),
        ("model = 'small'", "model: this is a section"),
        ("[model]\ndevice = 'gpu'", "model.device: should be 'auto', 'cpu' or 'cuda'"),
        ("[limits]\nqueued_messages = 0", "limits.queued_messages: should be greater than or equal to 1"),
        ("[discord]\nallowed_channels = ['#general']", "discord.allowed_channels: use numeric ids"),
        ("[discord]\napi_url = 'localhost'", "discord.api_url: give a whole address"),
        ("[telegram]\nwebhook_url = 'https://example.org'", "set webhook_secret"),
        ("[model]\nremote = 'localhost:4222'", "model.remote: give a whole address that starts with nats://"),
        ("[store]\nurl = 'mysql://localhost/emotone'", "store.url: give an address such as postgresql://"),
        ("[nats]\nuser = 'ann'", "set both user and password"),
        ("[discord]\nshard_count = 2\nshard_ids = [2]", "run from 0 to one less"),
        ("[model]\nname = small", "line 2"),
    ],
)
def test_a_mistake_names_the_key_and_the_fix(home, text, explanation):
    with pytest.raises(ConfigError, match=re.escape(explanation)):
        load(text)


def test_an_error_never_quotes_a_token(home):
    text = "[discord]\ntoken = 'Bot hunter2'\ntokn = 'hunter2'"
    with pytest.raises(ConfigError) as raised:
        load(text)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("password", ["hunter2#1", "hunter2?1", "hunter2/1", "[hunter2]", "hunter2,1"])
def test_a_password_that_would_break_a_nats_address_is_sent_to_its_own_key(home, password):
    with pytest.raises(ConfigError, match=r"nats\.user and nats\.password") as raised:
        load(f"[model]\nremote = 'nats://bot:{password}@127.0.0.1'")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
