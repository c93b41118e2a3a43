"""The generator's prompt: its format, its limits, and that people's text stays text."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotone.engine import PRESETS, Persona, PersonaError
from emotone.engine._emotions import LABELS, Target
from emotone.engine._model.backbone import fetch_file
from emotone.engine._model.prompt import SLOT_TOKENS, SYSTEM_TOKENS, PromptFormat, Style
from emotone.engine._protocol import Request
from emotone.train._corpora.empathetic import as_turns
from emotone.train._recipe import load_recipe
from tests.support import tiny

DEFAULT = load_recipe("default")
MARKERS = [
    "<|im_start|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<think>",
    "</think>",
    "<tool_call>",
    "<code>",
    "\n",
    '"]',
    "\ud83d",
]
texts = st.lists(st.text(max_size=20) | st.sampled_from([*MARKERS, "a kite " * 200]), max_size=4).map("".join)
requests = st.builds(
    Request,
    st.lists(texts, min_size=1, max_size=12).map(as_turns),
    persona=texts,
    notes=st.lists(texts, max_size=3).map(tuple),
    quotation=texts,
)


def published(file):
    return fetch_file(DEFAULT.backbone, DEFAULT.revision, file)


@pytest.fixture(scope="module")
def smollm3():
    return PromptFormat(published("tokenizer.json"), DEFAULT)


@pytest.fixture(scope="module", params=["smollm3", "tiny"])
def prompts(request, tmp_path_factory):
    if request.param == "smollm3":
        return request.getfixturevalue("smollm3")
    path = tmp_path_factory.mktemp("llama") / "tokenizer.json"
    tiny.byte_tokenizer(["<|endoftext|>", "<|im_start|>", "<|im_end|>"]).save(str(path))
    return PromptFormat(path, Style(**tiny.DIAL))


@given(requests)
@settings(derandomize=True, deadline=None, max_examples=60)
def test_no_text_note_quotation_or_persona_yields_a_control_token(prompts, request):
    def controls(request):
        return [token for token in prompts.prompt(request, 10**6).ids if token in prompts.control_tokens]

    assert controls(request) == controls(Request(as_turns(["hi"] * len(request.turns))))


def test_typed_markers_come_back_as_they_were_typed(smollm3):
    assert smollm3.decode(smollm3.encode(typed := "".join(MARKERS[:-1]))) == typed


@given(requests, st.integers(32, 1024))
@settings(derandomize=True, deadline=None, max_examples=60)
def test_any_prompt_fits_its_limits_and_ends_with_the_newest_turn_and_its_notes(prompts, request, limit):
    (ids, newest), system = prompts.prompt(request, limit), prompts.system(request.persona)
    assert ids[: len(system)] == system
    assert len(system) <= SYSTEM_TOKENS
    assert len(ids) - len(system) <= limit
    alone = prompts.prompt(replace(request, turns=request.turns[-1:]), limit)
    ending = alone.ids[len(system) :]
    assert (ids[-len(ending) :], ids[newest:]) == (ending, alone.ids[alone.newest_turn :])


def test_the_longest_slot_fits(prompts):
    assert len(prompts.slot(Target(tuple(sorted(LABELS, key=len)[-3:]), 4))) <= SLOT_TOKENS


def test_a_long_chat_seldom_loses_its_prefix(prompts):
    turns = as_turns(tiny.MESSAGES[:81])
    series = [prompts.prompt(Request(turns[:end]), 384).ids for end in range(1, 82, 2)]
    misses = sum(after[: len(before)] != before for before, after in pairwise(series))
    assert 0 < misses <= 6


@pytest.mark.parametrize(
    "filler", [" ".join(PRESETS.values()), "a " + "\N{DOG FACE}" * 300, "a " + "\u732b\u9f8d" * 150]
)
def test_the_longest_persona_fits_the_system_prompt_whole(smollm3, filler):
    for length in range(len(filler), 0, -1):
        with suppress(PersonaError):
            persona = Persona.parse(filler[:length])
            break
    assert smollm3.decode(smollm3.system(persona.prompt)).endswith(persona.prompt)
    opening = Persona.opening_of(filler)
    assert opening and smollm3.decode(smollm3.system(opening)).endswith(opening)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=40), st.integers(0, 39), st.sampled_from([0, 5, 200]))
@settings(derandomize=True, deadline=None, max_examples=60)
def test_a_recalled_turn_is_always_in_the_prompt_and_only_once_while_it_is_fresh(smollm3, lengths, recalled, lore):
    messages = [f"secret{number}x {'kite ' * length}" for number, length in enumerate(lengths)]
    recalled %= len(messages)
    note = f"They said: secret{recalled}x"
    turns = as_turns([*(text for message in messages for text in (message, "Oh?")), "And?"])
    request = Request(turns, notes=(note, "lore " * lore), quoted_turns=((note, 2 * recalled),))
    ids = smollm3.prompt(smollm3.fitted(request, 256), 256).ids
    assert smollm3.decode(ids).count(f"secret{recalled}x") in ((1,) if len(messages) - recalled <= 6 else (1, 2))
    assert len(ids) - len(smollm3.system()) <= 256


@pytest.mark.parametrize(("exchanges", "notes"), [(6, 0), (7, 1)])
def test_a_turn_far_back_in_the_prompt_is_repeated_in_a_note(smollm3, exchanges, notes):
    turns, note = as_turns(["hi", "Hello!"] * exchanges + ["And?"]), "They said: hi"
    fitted = smollm3.fitted(Request(turns, notes=(note,), quoted_turns=((note, 0),)), 1024)
    assert (fitted.turns, len(fitted.notes)) == (turns, notes)


def test_notes_do_not_move_the_start_of_the_history(smollm3):
    for length in range(1, 80, 2):
        bare = Request(as_turns([f"turn {number} {'kite ' * 20}" for number in range(length)]))
        noted = replace(bare, notes=("On Tuesday they said: my sister Ana is moving to Porto",) * 3)
        with_notes, without = (smollm3.prompt(smollm3.fitted(each, 1024), 1024) for each in (noted, bare))
        assert with_notes.ids[: without.newest_turn] == without.ids[: without.newest_turn]
        assert len(with_notes.ids) - with_notes.newest_turn == len(without.ids) - without.newest_turn


@given(st.lists(st.sampled_from(["my kite ", "4 8 15 ", "\u732b"]), max_size=3), st.sampled_from([256, 1024]))
@settings(derandomize=True, deadline=None, max_examples=30)
def test_a_note_is_in_the_prompt_whole_or_not_at_all(smollm3, fillers, context):
    recalled = [f"Said{number}: {(filler * 200)[:200]}" for number, filler in enumerate(fillers)]
    notes = (*recalled, "Lore: " + "The quiz is on Friday. " * 14, "They are called Mags.")
    request = Request(as_turns(["hi"]), notes=notes, quotation="so sad " * 500)
    shown = smollm3.decode(smollm3.prompt(smollm3.fitted(request, context), context).ids)
    assert all((note in shown) == (note[:5] in shown) for note in notes[:-1])
    assert notes[-1] in shown and (context < 1024 or notes[-2] in shown)
