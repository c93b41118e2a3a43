"""EP-Bot's generator, from training to serving."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

from emotone.engine._emotions import LABELS
from emotone.engine._model.daily_labels import DAILY_EMOTION_OF, DAILY_EMOTIONS
from emotone.engine._model.family import generate
from emotone.engine._model.model import Model
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.papers.epbot_input import TURN_TOKENS, Branch, Line
from emotone.engine._model.provenance import WEIGHTS_FILE
from emotone.export._shipped import RUNS, WORDS
from emotone.train._materials import Materials
from emotone.train._papers.epbot_task import EpBotTask
from emotone.train._restore import restore_epbot
from emotone.train._train import train
from tests.support.tiny import asking


@pytest.fixture(scope="module")
def gpt(gpt_run):
    return restore_epbot(gpt_run, WORDS)


@pytest.fixture
async def served(gpt_bundle):
    generator = Model.load(gpt_bundle, InferenceOptions(threads=1), "cpu").generator
    yield generator
    await generator.close()


def logits_of(gpt, lines, branches=()):
    arrays, spans = gpt.format.pack(lines, branches)
    inputs = {name: torch.from_numpy(array) for name, array in arrays.items()}
    with torch.no_grad():
        return gpt(**inputs, words_at=torch.arange(len(arrays["ids"]))), spans


def line(layout, text, speaker, emotion="neutral"):
    return Line(layout.quoted(text), speaker, {emotion: 1}, "inform")


def test_every_label_maps_to_one_of_the_seven_and_each_of_those_can_be_reached():
    assert {DAILY_EMOTION_OF[label] for label in LABELS} == set(DAILY_EMOTIONS)
    assert DAILY_EMOTION_OF.keys() == set(LABELS)


@given(st.text(max_size=300) | st.text('"\u201c a!', max_size=100))
@settings(derandomize=True, deadline=None)
def test_no_text_can_close_its_turn_or_outgrow_it(gpt, text):
    tokens = gpt.format.quoted(text)
    assert [token.id for token in tokens].count(gpt.format.mark.id) == 2
    assert len(tokens) <= TURN_TOKENS + 2


def test_decoding_gives_back_what_a_person_would_type(gpt):
    text = "Oh no, I'm sad. I don't! Why?"
    assert gpt.format.decode([token.id for token in gpt.format.quoted(text)[1:-1]]) == text


def test_a_packed_candidate_scores_as_it_would_alone(gpt):
    first, second, rival = (line(gpt.format, *each) for each in [("I lost my kite", 0), ("Oh no", 1), ("great", 1)])
    packed, spans = logits_of(gpt, [first, second], [Branch(1, second), Branch(1, rival)])
    alone, (_, span) = logits_of(gpt, [first, rival])
    for head, logits in packed.items():
        torch.testing.assert_close(logits[spans[-1]], alone[head][span], atol=1e-4, rtol=0)


def test_nothing_of_a_turn_reaches_the_predictions_of_it_but_its_emotion(gpt):
    first = line(gpt.format, "I lost my kite", 0)
    replies = [
        Line(gpt.format.quoted(text), 1, {"sadness": 1}, act)
        for text, act in [("oh no", "inform"), ("oh kite", "question")]
    ]
    (one, (_, span)), (other, _) = (logits_of(gpt, [first, reply]) for reply in replies)
    shared = span.start + 2
    torch.testing.assert_close(one["words"][:shared], other["words"][:shared])
    assert not torch.allclose(one["words"][shared], other["words"][shared])


async def test_the_served_graph_matches_pytorch_and_has_learnt_all_three_heads(gpt, served):
    said, reply = line(gpt.format, "I lost my kite", 0), line(gpt.format, "Oh no, I'm sad.", 1, "sadness")
    expected, (first, span) = logits_of(gpt, [said, reply])
    odds = await served.next_emotion([said])
    np.testing.assert_allclose(list(odds.values()), expected["next_emotion"][first[-1]].softmax(-1), atol=1e-3)
    assert max(odds, key=odds.get) == "sadness"

    true, false = await served.next_sentence([said], [reply, line(gpt.format, "Why?", 1)])
    assert true == pytest.approx(float(expected["next_sentence"][span[-1]]), abs=1e-3)
    assert true > false

    likelihood = await served.likelihood_after([said], reply)
    ids = [token.id for token in reply.tokens[1:]]
    assert likelihood.tokens == len(ids)
    by_pytorch = expected["words"][span[:-1]].log_softmax(-1)[range(len(ids)), ids].sum()
    assert likelihood.log_probability == pytest.approx(float(by_pytorch), abs=1e-2)


@pytest.mark.parametrize("intensity", [2, 3])
async def test_the_reply_follows_the_chosen_emotion(served, intensity):
    for emotion, reply in [("devastated", "Oh no, I'm sad."), ("furious", "It makes me mad!")]:
        candidates = await generate(served, asking("I found my drum", emotion, intensity), 2)
        assert [(candidate.text, candidate.finished) for candidate in candidates] == [(reply, True)] * 2


def test_a_comparison_learns_nothing_from_what_it_leaves_out(gpt_recipe, gpt_run, daily_corpora, tmp_path):
    plain = gpt_recipe.model_copy(update={"emotions": False, "acts": False, "graph": False, "daily_dialogues": 4})
    train(plain, tmp_path, daily_corpora, shipped=RUNS)
    without, whole = load_file(tmp_path / WEIGHTS_FILE), load_file(gpt_run / WEIGHTS_FILE)
    for name in ("emotions", "acts", "from_graph"):
        assert not without[name].any()
        assert whole[name].any()


def test_excerpts_that_share_a_row_are_scored_as_they_would_be_alone(gpt_recipe, daily_corpora):
    task = EpBotTask(gpt_recipe, Materials(Path(gpt_recipe.backbone), daily_corpora, torch.device("cpu"), RUNS))
    long, short, *others = task.batches()[0]
    batch = [replace(short, turns=short.turns[:2], distractors=[(1, short.turns[2])])] * 2
    batch += [replace(long, turns=long.turns * 3), *others]
    with torch.no_grad():
        together, alone = task._surprises(batch), [task._surprises([lesson]) for lesson in batch]
    torch.testing.assert_close(together, tuple(map(torch.cat, zip(*alone, strict=True))), atol=1e-4, rtol=0)
