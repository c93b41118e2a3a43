import random
import re
import traceback
from pathlib import Path

import pytest
from pydantic import BaseModel

from emotone.bot._config.loading import ConfigError, load_config, load_plugin_config
from emotone.bot._config.sections import Config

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
        ("[discord]\nallowed_users = ','", "discord.allowed_users: use numeric ids"),
        ("[Telegram]\nallowed_users = [1]", "Did you mean telegram?"),
        ("_env_prefix = 'OTHER_'", "_env_prefix: no such key"),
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


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("EMOTONE_TELEGRAM_ALLOWED_USERS", "EMOTONE_TELEGRAM__ALLOWED_USERS"),
        ("emotone_telegram_allowed_users", "EMOTONE_TELEGRAM__ALLOWED_USERS"),
        ("EMOTONE__DISCORD__ALLOWED_SERVERS", "EMOTONE_DISCORD__ALLOWED_SERVERS"),
        ("EMOTONE_DISCORD__ALLOWED_USER", "EMOTONE_DISCORD__ALLOWED_USERS"),
        ("EMOTONE_ALLOWED_USERS", "EMOTONE_DISCORD__ALLOWED_USERS or EMOTONE_TELEGRAM__ALLOWED_USERS"),
        ("EMOTION_DISCORD__DIRECT_MESSAGES", "EMOTONE_DISCORD__DIRECT_MESSAGES"),
        ("EMOTONE_TELEGRAM_TOKN", "EMOTONE_TELEGRAM_TOKEN"),
        ("EMOTONE_MONITORING_PORT", "EMOTONE_MONITORING__PORT"),
    ],
)
@pytest.mark.parametrize("start", [load_config, load_plugin_config])
def test_an_unknown_variable_stops_the_start_and_names_the_right_one(home, monkeypatch, name, meant, start):
    monkeypatch.setenv(name, "hunter2")
    with pytest.raises(ConfigError, match=rf"{name.upper()}: no such variable. Did you mean {meant}\?") as raised:
        start()
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_no_slip_of_one_letter_leaves_the_bot_open(home, monkeypatch):
    right, rng = "EMOTONE_TELEGRAM__ALLOWED_USERS", random.Random(0)
    for at in range(len(right) - 1):
        start, letter, end = right[:at], right[at], right[at + 1 :]
        slips = {start + end, start + letter * 2 + end, start + rng.choice("XZ-") + end}
        for name in {*slips, start + end[0] + letter + end[1:]} - {right}:
            with monkeypatch.context() as patch, pytest.raises(ConfigError, match=f"Did you mean {right}"):
                patch.setenv(name, "1001")
                load_config()


def test_other_programs_variables_and_blank_ones_change_nothing(home, monkeypatch):
    text = "[telegram]\nallowed_users = [1]"
    before = load(text)
    for name, value in {
        "EMOTONE_TELEGRAM__ALLOWED_USERS": " ",
        "TELEGRAM_ALLOWED_USERS": "2",
        "EMOTION_MODEL_NAME": "x",
        "EMOTONE_SERVICE_HOST": "10.0.0.1",
        "EMOTONE_SERVICE_PORT_METRICS": "9464",
        "EMOTONE_NATS_PORT": "tcp://10.0.0.2:4222",
        "EMOTONE_NATS_PORT_4222_TCP_ADDR": "10.0.0.2",
    }.items():
        monkeypatch.setenv(name, value)
    assert load(text) == before


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (Path.mkdir, "Cannot read"),
        (lambda path: path.symlink_to("gone.toml"), "Cannot read"),
        (lambda path: path.with_name("config.toml.txt").touch(), "Rename it to config.toml"),
    ],
)
@pytest.mark.parametrize("start", [load_config, load_plugin_config])
def test_a_config_that_would_not_be_read_stops_the_start(home, make, complaint, start):
    home.mkdir()
    make(home / "config.toml")
    with pytest.raises(ConfigError, match=complaint):
        start()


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
