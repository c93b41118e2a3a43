from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotone.bot._commands import COMMANDS
from emotone.bot._config.loading import ConfigError, build_config
from emotone.engine import PRESETS, Persona, PersonaError, Target
from emotone.engine._records import Preferences
from tests.bot.outlet import DM, GROUP, NEIGHBOUR, RecordingOutlet, say
from tests.support.responder import CRISIS

MABEL = "You are Mabel, a blunt retired nurse who calls everyone pet."


async def persona_for(desk, responder, conversation):
    await say(desk, conversation, "hi")
    return responder.requests[-1].persona


async def test_the_narrowest_persona_holds_at_once(make_desk, responder):
    desk = await make_desk(persona={"text": "Butler"}, limits={"messages_per_minute": 0})
    elsewhere = replace(GROUP, channel="501")
    assert "I'm Mabel, and still a bot" in (await say(desk, DM, f"/persona {MABEL}")).text
    assert "Hi, I'm Mabel." in (await say(desk, DM, "/start")).text
    assert await persona_for(desk, responder, GROUP) == PRESETS["butler"]
    await say(desk, GROUP, "/settings persona pirate", admin=True)
    await say(desk, GROUP, "/settings persona You are Zed, a DJ. here", admin=True)
    heard = [await persona_for(desk, responder, place) for place in (DM, NEIGHBOUR, elsewhere)]
    assert heard == [MABEL, "You are Zed, a DJ.", PRESETS["pirate"]]
    await say(desk, GROUP, "/settings persona Inherit here", admin=True)
    await say(desk, DM, "/persona off")
    heard = [await persona_for(desk, responder, place) for place in (DM, GROUP)]
    assert heard == [PRESETS["butler"], PRESETS["pirate"]]


@pytest.mark.parametrize(
    ("place", "line", "remedy"),
    [
        (DM, "/persona You are " + "very " * 60, "at most 300 characters"),
        (DM, "/persona You are " + "\N{DOG FACE}" * 80, "at most 300 characters"),
        (DM, "/persona sarcastik", "a preset: sarcastic"),
        (DM, "/emotion Sarcastic", "/persona sarcastic"),
        (DM, "/emotion funny 4", "/persona funny"),
        (GROUP, "/persona pirate", "/settings persona"),
        (GROUP, "/settings persona pirate", "for its admins"),
        (DM, f"/persona You say that {CRISIS}", "988"),
    ],
    ids=range(8),
)
async def test_a_refusal_names_the_remedy_and_changes_nothing(desk, place, line, remedy):
    assert remedy in (await say(desk, place, line)).text
    assert (await desk.engine.persona(place)).text == ""


async def test_presets_are_offered_and_a_press_sets_one(desk):
    [offer] = (await say(desk, DM, "/persona")).sent
    await desk.press(DM, next(each.action for each in offer.picker if each.label == "pirate"), RecordingOutlet())
    assert (await desk.engine.persona(DM)).name == "Captain Brine"
    assert list(await desk.suggest(DM, COMMANDS["persona"].options[0], "Sar", {})) == ["sarcastic"]
    assert list(await desk.suggest(GROUP, COMMANDS["settings"].options[1], "sar", {"setting": "persona"})) == [
        "sarcastic"
    ]


def test_a_sentence_in_a_script_without_spaces_is_no_mistyped_preset():
    assert Persona.parse("你是一个海盗").text == "你是一个海盗"


def test_the_owners_persona_has_the_same_limit(home):
    with pytest.raises(ConfigError, match=r"persona\.text: .*at most 300"):
        build_config({"persona": {"text": "a " * 200}}, "the test")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (MABEL, "Mabel"),
        ("you are mabel, a nurse", "Mabel"),
        ("You\u2019re Captain Brine and you shout", "Captain Brine"),
        ('"Dr. Zo\xeb, a calm vet"', "Dr. Zo\xeb"),
        ("A grumpy wizard named Orrin who hates stairs", "Orrin"),
        ("You are Mabel, a nurse with a cat named Biscuit", "Mabel"),
        ("You are Max, a so-called expert", "Max"),
        ("You are a so-called expert", "Emotone"),
        ("She is a nurse called Mabel", "Mabel"),
        ("You are British. Your name is Bo.", "Bo"),
        ("Be cheerful. your name is bo.", "Bo"),
        ("You are a pirate", "Emotone"),
        ("you are grumpy, old and tired", "Emotone"),
        ("Talk like a pirate", "Emotone"),
    ],
)
def test_a_name_is_found_as_people_write_it(text, name):
    persona = Persona.parse(text)
    assert (persona.name, persona.prompt.casefold().startswith(f"you are {name}".casefold())) == (name, True)
    assert persona.is_called_in(f"hey {name.upper()}, hi") == (name != "Emotone")
    assert not persona.is_called_in(f"{name}ish things that {name} said")


@pytest.mark.parametrize(
    ("text", "calls", "chatter"),
    [
        ("You are Doctor Who", ["doctor who are you there"], ["who is online?", "so who won", "guess who"]),
        ("grandma", ["Rose, hello", "thanks rose", "how are you, Rose?", "I miss you nana rose"], ["prices rose"]),
        ("coach", ["Dash, help"], ["got to dash"]),
        (MABEL, ["mabel how are you", "how are you mabel"], []),
    ],
)
def test_a_name_that_may_be_an_ordinary_word_must_be_set_apart(text, calls, chatter):
    assert list(filter(Persona.parse(text).is_called_in, calls + chatter)) == calls


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.text(max_size=8) | st.sampled_from(["You are ", "named ", ", a ", "Mr. ", "\ud83d", "("])).map("".join)
)
def test_any_text_is_a_persona_or_is_refused(text):
    with suppress(PersonaError):
        persona = Persona.parse(text)
        assert len(persona.text.encode()) <= 300
        assert not persona.is_called_in("")


@pytest.mark.parametrize(
    ("stored", "choice"),
    [("null", None), ('"auto"', "auto"), ('{"emotions":["sad"],"intensity":4}', Target(("sad",), 4))],
)
def test_a_choice_from_the_first_release_is_read(stored, choice):
    assert Preferences.model_validate_json(stored) == Preferences(choice=choice)
