import asyncio
import io
import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from emotone.bot._commands import COMMANDS
from emotone.bot._commands.declaration import CommandError
from emotone.bot._commands.parsing import parse_arguments
from emotone.bot._outlet import Message
from emotone.engine._chat.markers import MARKERS
from emotone.engine._emotions import EMOTIONS
from emotone.engine._protocol import Alarm, Response
from tests.bot.outlet import DM, GROUP, NEIGHBOUR, RecordingOutlet, say
from tests.support.responder import CRISIS


@pytest.mark.parametrize(
    ("name", "line", "options"),
    [
        ("emotion", "proud + nostalgic 4", {"name": "proud + nostalgic", "intensity": 4}),
        ("emotion", "name:proud intensity:4", {"name": "proud", "intensity": 4}),
        ("privacy", "history:off", {"history": "off"}),
        ("emotion", "2", {"intensity": 2}),
        ("chat", "I feel so sad", {"text": "I feel so sad"}),
        ("chat", "one\n  two emotion:proud", {"text": "one\n  two", "emotion": "proud"}),
        ("chat", '"I got it" proud', {"text": "I got it", "emotion": "proud"}),
        ("chat", '"Jaws" tonight?', {"text": '"Jaws" tonight?'}),
        ("settings", "Emotions sad, proud HERE", {"setting": "emotions", "value": "sad, proud", "scope": "here"}),
    ],
)
def test_typed_options(name, line, options):
    assert parse_arguments(COMMANDS[name], line) == options


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(list(COMMANDS.values())), st.text(max_size=30))
def test_any_line_is_read_or_refused(command, line):
    with suppress(CommandError):
        assert set(parse_arguments(command, line)) <= {option.name for option in command.options}


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("/emotion prowd", "Did you mean proud?"),
        ("/emotion proud 9", "from 1 to 5"),
        ("/emotion 4", "Name an emotion"),
        ("/chat", "/chat TEXT [EMOTION]"),
        ("/privacy maybe", "on, off"),
        ("/forget me not", "/forget"),
        ("/settings colour red", "talk, emotion"),
        ("/settings cooldown 2h", "up to 1h"),
        ("/settings block @someone", "numeric id"),
        ("/settings block <@&77>", "block-role"),
        ("/settings block-role <@77>", "take users"),
        ("/settings emotions", "Choose one of"),
    ],
)
async def test_a_mistake_names_its_remedy(desk, line, remedy):
    [answer] = (await say(desk, GROUP, line, admin=True, is_interaction=True)).sent
    assert (answer.kind, answer.private) == ("error", True)
    assert remedy in answer.text


async def test_the_picker_works_for_its_owner_alone(desk):
    owner = replace(GROUP, user="9" * 20)
    picker = {choice.label: choice.action for choice in (await say(desk, owner, "/emotion")).sent[0].picker}
    assert set(picker) == set(EMOTIONS) - {"disgusted"}
    assert max(len(action.encode()) for action in picker.values()) <= 64
    assert "someone else's" in await desk.press(NEIGHBOUR, picker["sad"], RecordingOutlet())
    assert await desk.press(owner, picker["proud"], RecordingOutlet()) is None
    assert (await say(desk, owner, "hi")).text == "proud: hi"


async def test_retry_edits_in_place_or_else_sends(desk):
    await say(desk, DM, "hi")
    outlet = await say(desk, DM, "/retry sad")
    assert (outlet.edited, outlet.sent) == ([("sent-id", "sad: hi")], [])
    assert (await say(desk, DM, "/retry proud", reachable=False)).text == "proud: hi"


async def test_why_tells_the_whole_story(desk, responder):
    await say(desk, DM, "/emotion joyful 4")
    responder.script = [Response("reply", "Oh no.", "devastated", "caring", "inform", "softened", True, ("dog", "die"))]
    await say(desk, DM, "my dog died")
    assert (await say(desk, DM, "/why")).text == (
        "You sounded devastated when you told me that, and I recognised \u201cdog\u201d and \u201cdie\u201d. "
        "You chose joyful with /emotion, but things seemed hard for you, so I softened it to caring "
        "(with a ready-made reply, as none of mine was good enough)."
    )
    await say(desk, GROUP, "hi")
    assert (await say(desk, GROUP, "/why", is_interaction=True)).text == (
        "You sounded hopeful when you told me that. I chose to sound content, as that seemed to fit."
    )


async def test_reset_erases_the_words_that_the_graph_knew(desk, responder):
    async def exported():
        return (await say(desk, DM, "/export")).sent[0].file.content

    responder.script = [Response("reply", "Oh no.", "devastated", known_words=("hamster",))]
    await say(desk, DM, "my pet died")
    assert b"hamster" in await exported()
    await say(desk, DM, "/reset")
    assert (b"hamster" in await exported(), b"devastated" in await exported()) == (False, True)
    assert "no reply to explain" in (await say(desk, DM, "/why")).text


@pytest.mark.parametrize("command", ["/why", "/mood", "/export", "/privacy"])
async def test_personal_answers_never_reach_a_group(desk, command):
    await say(desk, GROUP, "hi")
    whispered, stuck = await say(desk, GROUP, command), await say(desk, GROUP, command, reachable=False)
    assert "direct message" in whispered.text
    assert len(whispered.whispered) == 1
    assert "Open a direct chat" in stuck.text
    assert (await say(desk, GROUP, command, is_interaction=True)).sent[0].private


async def test_export_and_mood_hold_the_user_s_own_data(desk):
    await say(desk, GROUP, "café")
    await say(desk, NEIGHBOUR, "not theirs")
    [conversation] = json.loads((await say(desk, DM, "/export")).sent[0].file.content)["conversations"]
    assert [(e["message"], e["user_emotion"]) for e in conversation["exchanges"]] == [("café", "hopeful")]
    [mood] = (await say(desk, DM, "/mood")).sent
    assert "hopeful (1)" in mood.text
    assert Image.open(io.BytesIO(mood.file.content)).format == "PNG"


async def test_settings_are_for_admins_who_cannot_lock_themselves_out(desk):
    assert "admins" in (await say(desk, GROUP, "/settings talk off")).text
    assert "talk: off" in (await say(desk, GROUP, "/settings talk off", admin=True)).text
    assert (await say(desk, NEIGHBOUR, "hi")).sent == (await say(desk, NEIGHBOUR, "/help")).sent == []
    await say(desk, GROUP, "/settings talk on here", admin=True)
    assert (await say(desk, NEIGHBOUR, "hi")).sent
    assert (await say(desk, replace(NEIGHBOUR, channel="501"), "hi")).sent == []
    assert "talk: off" in (await say(desk, GROUP, "/settings talk inherit here", admin=True)).text


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ("emotion happy 5", "emotion: joyful (intensity 5 of 5)"),
        ("emotions happy, sad", "emotions: joyful, neutral, sad"),
        ("cooldown 2 min", "cooldown: 120s"),
        ("pause 2h", "pause: 120m left"),
        ("block-role <@&77>", "blocked roles: 77"),
    ],
)
async def test_each_setting_is_saved(desk, change, shown):
    await say(desk, GROUP, f"/settings {change}", admin=True)
    assert shown in (await say(desk, GROUP, "/settings", admin=True)).text


async def test_a_blocked_user_can_still_forget(desk):
    await say(desk, NEIGHBOUR, "hi")
    await say(desk, GROUP, "/settings block <@2>", admin=True)
    assert (await say(desk, NEIGHBOUR, "/chat")).sent == []
    assert "An admin" in (await say(desk, NEIGHBOUR, "/chat hi", is_interaction=True)).text
    assert "Done" in (await say(desk, NEIGHBOUR, "/forget")).text
    assert await desk.engine.mood(NEIGHBOUR) == []
    await say(desk, GROUP, "/settings unblock 2", admin=True)
    assert (await say(desk, NEIGHBOUR, "hi")).sent


async def test_commands_are_rate_limited_except_forget(make_desk):
    desk = await make_desk(limits={"messages_per_minute": 1})
    assert [len((await say(desk, DM, "/help")).sent) for _ in range(3)] == [1, 1, 0]
    assert "Done" in (await say(desk, DM, "/forget")).text


async def test_an_unknown_command_obeys_access_and_limits(make_desk):
    desk = await make_desk(limits={"messages_per_minute": 1}, telegram={"direct_messages": False})
    assert "Did you mean /emotion?" in (await say(desk, DM, "/emoton sad")).text
    assert [len((await say(desk, DM, "/emoton")).sent) for _ in range(2)] == [1, 0]
    assert "direct messages off" in (await say(desk, replace(DM, platform="telegram"), "/emoton")).text


@pytest.mark.parametrize("line", ["/help {}", "/sad {}", "/emotion {}", "/chat {} emotion:hopeless"])
async def test_a_crisis_in_a_mistaken_command_gets_help(desk, line):
    assert "988" in (await say(desk, DM, line.format(CRISIS))).text


async def test_a_command_may_end_like_a_sentence(desk):
    assert "Done" in (await say(desk, DM, "/forget.")).text


async def test_one_plain_word_of_crisis_in_a_command_is_read_but_a_typo_is_not(desk, responder):
    async def always(text):
        return Alarm("suicide", sure=True)

    responder.screen = always
    assert "devastated" in (await say(desk, DM, "/emotion devestated 4")).text
    assert "988" in (await say(desk, DM, "/emotion suicidal")).text


async def test_forget_cannot_flood_a_channel(make_desk):
    desk = await make_desk(limits={"messages_per_minute": 1})
    assert len((await say(desk, GROUP, "/forget")).sent) == 1
    await say(desk, GROUP, "hi")
    assert (await say(desk, GROUP, "/forget")).sent == []
    assert await desk.engine.mood(GROUP) == []


@pytest.mark.parametrize("line", ["/start {}", "/settings {}", "/settings talk {}", "/forget {}", "/retry {}", "/{}"])
async def test_a_disclosure_after_any_command_gets_help_even_past_the_limit(make_desk, line):
    desk = await make_desk(limits={"messages_per_minute": 1})
    for _ in range(2):
        assert "988" in (await say(desk, DM, line.format(CRISIS))).text
        await say(desk, DM, "/help")


async def test_a_setting_made_of_sad_words_is_no_disclosure(desk, responder):
    async def always(text):
        return Alarm("suicide", sure=True)

    responder.screen = always
    assert "Saved" in (await say(desk, GROUP, "/settings emotions all but sad, lonely, devastated", admin=True)).text


@pytest.mark.parametrize(
    ("outcome", "said"), [(ValueError(), "something went wrong"), (Response("notice", "Put it another way?"), "way?")]
)
async def test_why_and_retry_are_about_the_last_message_though_it_got_no_reply(desk, responder, outcome, said):
    await say(desk, DM, "one")
    responder.script = [outcome]
    await say(desk, DM, "/chat two emotion:sad")
    assert said in (await say(desk, DM, "/why")).text
    retried = await say(desk, DM, "/retry")
    assert (retried.edited, retried.text, responder.seen) == ([], "sad: two", ["one", "content: one", "two"])
    assert (await say(desk, DM, "/retry proud")).edited == [("sent-id", "proud: two")]


async def test_why_and_retry_after_a_disclosure_leave_the_reply_before_alone(make_desk, desk):
    await say(desk, DM, "one")
    await say(desk, DM, CRISIS)
    for each in (desk, await make_desk()):
        assert "in danger" in (await say(each, DM, "/why")).text
        retried = await say(each, DM, "/retry")
        assert (retried.edited, "988" in retried.text) == ([], True)


@pytest.mark.parametrize(
    ("kind", "reason"),
    list(zip(MARKERS, ["you might be in", "wasn't sure", "someone you know", "threatened", "medical"], strict=True)),
)
async def test_commands_and_buttons_after_a_care_answer(make_desk, desk, responder, kind, reason):
    before = RecordingOutlet()
    await desk.message(Message(GROUP, "1", "one"), before)
    responder.script = [Response("crisis", "", care=kind)]
    assert (await say(desk, GROUP, "the very words")).sent[0].buttons == ()
    for each in (desk, await make_desk()):
        assert reason in (await say(each, GROUP, "/why")).whispered[0].text
        for button in before.sent[0].buttons[:2]:
            assert "last thing" in await each.press(GROUP, button.action, RecordingOutlet())
        retried = await say(each, GROUP, "/retry")
        assert (retried.edited, retried.sent[0].reply.care) == ([], kind)
    assert [emotion for _, emotion in await desk.engine.mood(GROUP)] == ["hopeful"]
    assert "2 replies to 1 person" in (await say(desk, NEIGHBOUR, "/usage", admin=True)).text
    page = (await say(desk, DM, "/export")).sent[0].readable_file.content.decode()
    marker = page[page.index(MARKERS[kind]) :]
    assert ("not kept" in marker, "chosen by" in marker, "very words" in page) == (True, False, False)
    await say(desk, GROUP, "/reset")
    assert "no reply here" in (await say(desk, GROUP, "/retry")).text


async def test_a_message_right_behind_an_erasure_is_kept_and_one_before_it_is_not(desk):
    await asyncio.gather(*(say(desk, DM, text) for text in ("before", "/forget", "after")))
    [conversation] = (await desk.engine.export(DM))["conversations"]
    assert [exchange["message"] for exchange in conversation["exchanges"]] == ["after"]


@pytest.mark.parametrize(
    ("typed", "first"),
    [("happ", ["joyful", "excited"]), ("proud+nos", ["proud+nostalgic"]), ("tense", ["angry"]), ("au", ["auto"])],
)
async def test_completions_know_synonyms_feelings_and_blends(desk, typed, first):
    found = await desk.suggest(DM, COMMANDS["emotion"].options[0], typed, {})
    assert list(found)[: len(first)] == first


@pytest.mark.parametrize("setting", ["talk", "emotion", "emotions", "tag", "reactions", "cooldown", "pause"])
async def test_every_completion_of_a_setting_is_accepted(make_desk, setting):
    desk = await make_desk(limits={"messages_per_minute": 0})
    values = await desk.suggest(GROUP, COMMANDS["settings"].options[1], "", {"setting": setting})
    assert "inherit" in values
    for value in values:
        assert "Saved" in (await say(desk, GROUP, f"/settings {setting} {value}", admin=True)).text
