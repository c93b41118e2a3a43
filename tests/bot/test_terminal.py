"""How the terminal shows an answer, and saves its files."""

import io
import json
from pathlib import Path

from rich.console import Console

from emotone.bot._cli.terminal import Terminal, _show


async def shown(desk, text):
    console = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=40, height=25)
    _show(console, await Terminal(desk, None).ask("you", text), "emotone")
    return [line.rstrip() for line in console.file.getvalue().splitlines()]


async def test_a_long_reply_wraps_between_words_and_keeps_its_lines(desk, responder):
    responder.script = ["Here is what I would try this evening:\n1. Rest\nyou> [bold]eat"]
    assert (await shown(desk, "hi"))[:4] == [
        "emotone (content)> Here is what I would",
        "try this evening:",
        "  1. Rest",
        "  you> [bold]eat",
    ]


async def test_the_picker_is_a_list_for_each_feeling(desk):
    lines = await shown(desk, "/emotion")
    assert [line.partition(":")[0] for line in lines[1:] if ":" in line] == ["Happy", "Warm", "Sad", "Tense"]


async def test_an_export_is_saved_twice_and_its_answer_ends_with_the_json(desk):
    [line] = await shown(desk, "/export")
    readable, for_programs = map(Path, line.partition("To read: ")[2].split(" Saved as "))
    assert "User: you" in readable.read_text(encoding="utf-8")
    assert json.loads(for_programs.read_bytes())["user"] == "you"
