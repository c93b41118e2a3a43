"""The real process and the real small model, through the real libraries."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from shutil import copy, copytree, ignore_patterns

import pytest

from emotone.engine._model.reader import Reader
from emotone.engine._model.reader_input import Passage
from emotone.engine._respond.fallback import REPLIES
from tests.support.discord_server import DiscordServer
from tests.support.processes import ROOT, finish
from tests.support.telegram_server import TelegramServer

# None is bad news, to which a doubtful reply would give way to a written one.
CHAT = ["I walked to work today.", "Then I made some soup.", "Now I am reading a book."]
WRITTEN = {reply for by_emotion in REPLIES.values() for pool in by_emotion.values() for reply in pool}
FAMILIES = {"furious": ("furious", "angry", "annoyed"), "proud": ("proud", "impressed")}


@pytest.fixture
def environment(home, model_cache):
    model = {"EMOTONE_MODEL__NAME": "small", "EMOTONE_MODEL__DEVICE": "cpu", "EMOTONE_CACHE": str(model_cache)}
    return os.environ | model | {"HF_HUB_OFFLINE": "1", "EMOTONE_LIMITS__DEADLINE_SECONDS": "600"}


@asynccontextmanager
async def running(spawn, environment):
    process = await spawn("-m", "emotone.bot", "run", **environment)
    yield
    process.terminate()
    code, _, log = await finish(process)
    assert code == 0, log
    assert "Model small, on the CPU" in log


async def test_a_chosen_emotion_and_a_chat_outlive_a_restart_on_both_platforms(environment, small_bundle, spawn):
    replies = {"furious": [], "proud": []}
    async with DiscordServer() as discord, TelegramServer() as telegram:
        environment |= discord.environment | telegram.environment

        async def say_on_both(text):
            on_discord, on_telegram = await asyncio.gather(discord.ask(text), telegram.ask(text))
            replies["furious"].append(on_discord["content"].partition("\n\n")[0])
            replies["proud"].append(on_telegram.body)

        async with running(spawn, environment):
            await discord.connected()
            await discord.command("emotion", name="furious")
            await telegram.ask("/emotion proud")
            await say_on_both(CHAT[0])
            await say_on_both(CHAT[1])
        async with running(spawn, environment):
            await discord.connected()
            await say_on_both(CHAT[2])
            assert "furious" in (await discord.command("why"))["content"]
            assert "proud" in (await telegram.ask("/why")).text
            exported = str((await telegram.ask("/export")).file)
            await telegram.next_post()  # The export's second file.
            assert all(text in exported for text in CHAT)

    reader = Reader(small_bundle)
    for target, texts in replies.items():
        readings = reader.read([Passage(text) for text in texts])
        heard = {
            name: sum(reading["emotion"][emotion] for reading in readings for emotion in family)
            for name, family in FAMILIES.items()
        }
        assert max(heard, key=heard.get) == target, replies
        assert len(set(texts)) == len(CHAT)
        assert not WRITTEN & set(texts), "These are fallbacks, not the model's words."


def test_the_wheel_and_its_serving_dependencies_alone_build_the_model_and_chat(environment, tmp_path):
    source = tmp_path / "source"
    for folder in ("bot", "engine", "export", "train"):
        copytree(ROOT / folder, source / folder, ignore=ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        copy(ROOT / file, source)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source], check=True)
    environment.pop("PYTHONPATH", None)
    environment["EMOTONE_CACHE"] = str(tmp_path / "cache")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], env=environment, check=True)
    programs, (wheel,) = tmp_path / "venv" / "bin", tmp_path.glob("*.whl")
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", wheel], env=environment, check=True)
    listed = json.loads(subprocess.check_output([programs / "pip", "list", "--format=json"], env=environment))
    assert {package["name"] for package in listed} & {"emotone", "torch", "transformers", "nats-py"} == {"emotone"}

    lines = [{"user": "a", "text": "/emotion happy"}, {"user": "a", "text": "I got the job!"}, {"text": "my dog died"}]
    result = subprocess.run(
        [programs / "emotone", "chat", "--json", "--seed", "1"],
        input="".join(json.dumps(line) + "\n" for line in lines),
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    notice, joy, sympathy = map(json.loads, result.stdout.splitlines())
    assert (notice["kind"], joy["kind"], joy["reply_emotion"]) == ("notice", "reply", "joyful")
    assert sympathy["reply_emotion"] in ("sad", "devastated", "caring")
    assert "Building the model" in result.stderr


async def test_the_doctor_checks_the_model_s_scores_and_times_it(spawn, environment):
    code, output, log = await finish(await spawn("-m", "emotone.bot", "doctor", "--speed", **environment))
    assert code == 0, output + log
    assert re.search(r"ok    speed: A reply takes about \d+\.\d s.*\n.* it said: \w", output), output
    assert "in one batch and one at a time" in output
