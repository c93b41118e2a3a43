"""The end of a generator's run, where it learns from pairs of its own replies."""

import json

import torch

from emotone.engine._model.provenance import Provenance
from emotone.export._shipped import RUNS
from emotone.train._corpora.shipped import DATA
from emotone.train._corpora.voice import read_chats
from emotone.train._generator import comparing
from emotone.train._generator.rated import Comparison, read_comparisons
from emotone.train._generator.task import encoded
from emotone.train._restore import restore_generator
from emotone.train._train import train
from tests.support import tiny

UNSEEN, *SEEN = tiny.MESSAGES


def against_its_habit(message, strength=1):
    better, worse = tiny.REPLIES["angry"], tiny.REPLIES["sad"]
    return Comparison(turns=[message], emotion="sad", strength=strength, better=better, worse=worse)


def likelihoods(generator, pairs):
    answers = [pair.answered(reply) for pair in pairs for reply in (pair.better, pair.worse)]
    with torch.no_grad():
        return generator.likelihoods(generator.pack(list(encoded(generator.format, answers))), 1)


def test_pairs_turn_it_from_the_worse_reply_to_the_better(tiny_recipe, tiny_run, corpora, tmp_path, monkeypatch):
    pairs = [against_its_habit(SEEN[number % len(SEEN)], (0.8, 1)[number % 2]) for number in range(160)]
    monkeypatch.setattr(comparing, "read_comparisons", lambda _: pairs)
    train(tiny_recipe.model_copy(update={"start_from": str(tiny_run), "steps": 1}), tmp_path, corpora, shipped=RUNS)
    before, after = (likelihoods(restore_generator(run), [against_its_habit(UNSEEN)]) for run in (tiny_run, tmp_path))
    assert (before.argmax(), after.argmax(), Provenance.read(tmp_path).steps) == (1, 0, 41)


def test_a_reply_is_as_likely_alone_as_among_others(tiny_run):
    generator, pairs = restore_generator(tiny_run), list(map(against_its_habit, (UNSEEN, UNSEEN, SEEN[0])))
    alone = torch.cat([likelihoods(generator, [pair]) for pair in pairs])
    torch.testing.assert_close(likelihoods(generator, pairs), alone, atol=0.05, rtol=0.02)


def test_no_pair_answers_a_test_message():
    sheets = [json.loads(line) for path in DATA.glob("sheet/*") for line in path.read_bytes().splitlines()]
    held_out = {case["turns"][-1] for case in sheets} | {chat.exchanges[0].user for chat in read_chats(["test"])}
    assert not held_out & {pair.turns[0] for pair in read_comparisons(["small"]) if len(pair.turns) == 1}
