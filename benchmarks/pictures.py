"""The README's two pictures. The user's lines are written here, and all the rest is the model's unedited output.

python benchmarks/pictures.py MODEL docs
"""

import asyncio
import textwrap
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from PIL import Image, ImageDraw, ImageFont

from emotone.bot._app import open_model
from emotone.bot._cli.terminal import _Screen
from emotone.bot._commands import split_command
from emotone.bot._config.loading import build_config
from emotone.bot._desk.desk import Desk
from emotone.bot._outlet import Answer, Message
from emotone.engine import Conversation, Engine, open_store

USER = Conversation("pictures", "you")
DIARY = (
    "I got laid off this morning",
    "I can't sleep, I keep worrying about the rent",
    "Nobody has called me all week",
    "Another rejection email today",
    "My sister brought me dinner, I'm so thankful for her",
    "I have an interview tomorrow and I'm really nervous",
    "I think the interview went well, fingers crossed",
    "They want to see me again on Monday, I can't wait!",
    "Had a lovely quiet day in the park",
    "I got the job!",
)
CHAT = ("I finally passed my driving test", "/why", "/emotion furious", "My landlord still hasn't fixed the heating")

WIDTH, MARGIN, PADDING, GAP, LINE = 1400, 50, 30, 26, 49
FONT = ImageFont.load_default(38)


async def talk(model: str, home: Path) -> tuple[list[tuple[str, Answer]], bytes]:
    """The chat's lines with their answers, and the chart of a diary that gets one line a day."""
    config = build_config({"model": {"name": model}}, "pictures.py")
    now = datetime(2026, 3, 2, 18, tzinfo=UTC)

    def clock() -> float:
        return now.timestamp()

    async def say(text: str) -> Answer:
        screen = _Screen(Answer(""))
        if command := split_command(text):
            await desk.command(USER, *command, screen)
        else:
            await desk.message(Message(USER, text, text), screen)
        return screen.answer

    async with (
        open_store(home, home / "key", clock=clock) as store,
        open_model(config) as responder,
        Engine(responder, store, config.policy(1), clock) as engine,
    ):
        desk = Desk(engine, config)
        for line in DIARY:
            await say(line)
            await say("/reset")
            now += timedelta(days=1)
        [chart] = (await say("/mood London")).files
        return [(line, await say(line)) for line in CHAT], chart.content


def draw_chat(chat: list[tuple[str, Answer]]) -> Image.Image:
    image = Image.new("RGB", (WIDTH, 4000), "#f3f5f8")
    draw = ImageDraw.Draw(image)

    def bubble(text: str, x: float, y: float, fill: str, ink: str, *, from_right: bool = False) -> tuple[float, float]:
        """Return where the next one may start: beside it, or below it."""
        text = "\n".join(textwrap.fill(line, 56) for line in text.splitlines())
        width, height = max(map(FONT.getlength, text.splitlines())), LINE * len(text.splitlines())
        x -= (width + 2 * PADDING) * from_right
        right, bottom = x + width + 2 * PADDING, y + height + 1.2 * PADDING
        draw.rounded_rectangle((x, y, right, bottom), 28, fill)
        draw.multiline_text((x + PADDING, y + 0.6 * PADDING), text, ink, FONT, spacing=12)
        return right + GAP / 2, bottom + GAP / 2

    y: float = MARGIN
    for line, answer in chat:
        _, y = bubble(line, WIDTH - MARGIN, y, "#3467c4", "white", from_right=True)
        _, y = bubble(answer.text, MARGIN, y + GAP / 2, "white", "#20242a")
        x, top = MARGIN, y
        for button in answer.buttons:
            x, y = bubble(button.label, x, top, "#dfe6f2", "#28509c")
        y += GAP
    return image.crop((0, 0, WIDTH, y + GAP / 2)).reduce(2)


def main(model: str, folder: Path) -> None:
    with TemporaryDirectory() as home:
        chat, chart = asyncio.run(talk(model, Path(home)))
    draw_chat(chat).save(folder / "chat.png")
    (folder / "mood.png").write_bytes(chart)


if __name__ == "__main__":
    typer.run(main)
