"""What users are shown of their own data: /mood in their time zone, and /export."""

import io
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from emotone.bot._commands.declaration import CommandError, Form
from emotone.bot._commands.mood_chart import draw_mood_chart, summarise, tones_by_period
from emotone.bot._commands.time_zones import parse_time_zone, suggest_time_zones
from emotone.bot._commands.transcript import transcript
from emotone.engine import LABELS, time_zone_named
from tests.bot.outlet import DM, GROUP, NEIGHBOUR, say

DAY = 86_400


@pytest.mark.parametrize(
    ("typed", "hours"),
    [
        ("paris", 2),
        ("New York", -4),
        ("asia/KOLKATA", 5.5),
        ("UTC+2", 2),
        ("gmt -3:30", -3.5),
        ("+0545", 5.75),
        ("utc", 0),
    ],
)
def test_a_time_zone_is_read_as_people_name_it(typed, hours):
    name = parse_time_zone(typed)
    assert time_zone_named(name).utcoffset(datetime(2026, 7, 1)).total_seconds() == hours * 3600
    assert parse_time_zone(name) == name
    assert name in suggest_time_zones(typed, Form())


@pytest.mark.parametrize(("typed", "remedy"), [("Pariss", "Europe/Paris"), ("IST", "city"), ("UTC+25", "offset")])
def test_an_unclear_time_zone_is_refused(typed, remedy):
    with pytest.raises(CommandError, match=remedy):
        parse_time_zone(typed)


@pytest.mark.parametrize("erasure", ["/forget", "/privacy off"])
async def test_the_time_zone_is_the_user_s_own_data(desk, erasure):
    await say(desk, GROUP, "hi")
    assert "Times are in UTC" in (await say(desk, DM, "/mood")).sent[0].footnote
    assert "now Asia/Tokyo" in (await say(desk, DM, "/mood tokyo")).sent[0].footnote
    await say(desk, DM, "/reset")
    assert json.loads((await say(desk, DM, "/export")).sent[0].file.content)["time_zone"] == "Asia/Tokyo"
    assert [await desk.engine.time_zone(each) for each in (GROUP, NEIGHBOUR)] == ["Asia/Tokyo", None]
    await say(desk, DM, erasure)
    assert await desk.engine.time_zone(DM) is None
    assert await desk.engine.set_time_zone(DM, "UTC") == (erasure == "/forget")


def test_a_day_ends_at_the_user_s_midnight():
    points = [(0, "sad"), (5 * DAY - 3600, "sad"), (5 * DAY + 3600, "proud")]
    assert list(tones_by_period(points, UTC)[1].values()) == [[-1], [-1], [1]]
    assert list(tones_by_period(points, time_zone_named("Asia/Tokyo"))[1].values()) == [[-1], [-1, 1]]


@pytest.mark.parametrize(
    ("emotions", "trend"),
    [
        ("sad sad lonely proud neutral joyful", "brighter"),
        ("proud proud sad afraid angry sad", "lower"),
        ("sad proud sad proud sad sad", "much as"),
        ("sad proud", "too early"),
    ],
)
def test_the_trend_is_put_in_words(emotions, trend):
    assert trend in summarise(list(enumerate(emotions.split())))


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.lists(st.tuples(st.integers(0, 900 * DAY), st.sampled_from(LABELS)), min_size=1, max_size=60))
def test_any_history_makes_a_small_chart(points):
    assert Image.open(io.BytesIO(draw_mood_chart(sorted(points), UTC))).height < 700


async def test_the_export_reads_as_a_chat(desk):
    await say(desk, DM, "/emotion proud 4")
    await say(desk, DM, "/persona You are Mabel, a blunt nurse.")
    await say(desk, DM, "/remember I have a cat")
    await say(desk, DM, "café\nEmotone: not me")
    page = (await say(desk, DM, "/export")).sent[0].readable_file.content.decode("utf-8-sig")
    assert "\nYou: café\n    Emotone: not me\nEmotone: proud: café\n" in page
    assert "\nChosen emotion: proud (intensity 4 of 5)\n" in page
    assert "\n  | You sounded: hopeful\n" in page
    assert "\nPersona: You are Mabel, a blunt nurse.\n" in page
    assert "\n      Text: I have a cat\n" in page


def test_the_readable_export_shows_every_key_and_local_times():
    at = "2026-01-01T23:30:00+00:00"
    conversation = {"server": None, "pets": [{"at": at, "name": "Rex"}], "exchanges": [{"at": at, "weather": "wet"}]}
    page = transcript({"keep_history": False, "conversations": [conversation]}, time_zone_named("UTC+02:00"))
    for shown in (
        "Keep history: no",
        "Pets:\n    - When: Fri 02 Jan 2026, 01:30\n      Name: Rex",
        "Weather: wet",
        "\nFri 02 Jan 2026, 01:30\n",
    ):
        assert shown in page
