"""Each measure, on replies whose right figure is known."""

import math
from collections import Counter
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from emotone.engine._emotions import EMOTIONS
from emotone.engine._errors import TrainingError
from emotone.engine._model.family import Candidate, Likelihood
from emotone.train._corpora.empathetic import as_turns
from emotone.train._evaluation import judge as judging
from emotone.train._evaluation import plot, wording
from emotone.train._evaluation.chats import measure_chats
from emotone.train._evaluation.corpus import likelihood_of, measure_on_corpus, relevance
from emotone.train._evaluation.encoder import Encoder
from emotone.train._evaluation.estimates import difference, jackknife, share
from emotone.train._evaluation.sizes import Sizes
from emotone.train._evaluation.steering import measure_dial, measure_steering, steering_trials
from emotone.train._evaluation.subject import TrialAnswer
from tests.support import tiny

QUICK, FULL = Sizes.of(None, quick=True), Sizes.of(None, quick=False)


class Parrot:
    """A subject whose replies the test chooses. Its classifier reads a text's first word."""

    def __init__(self, reply):
        self._reply = reply

    async def served(self, trial):
        return TrialAnswer.unranked(trial, await self.unranked(trial))

    async def unranked(self, trial):
        return Candidate(self._reply(trial), -2, finished=True)

    async def likelihood(self, trial, reply, draws):
        return Likelihood(-3 * math.log(7), 3)

    def classify(self, texts):
        return [text.split()[0] if text.split()[0] in EMOTIONS else "sad" for text in texts]


def values(row):
    return {measure: estimate.value for measure, estimate in row.items()}


@given(st.lists(st.booleans(), min_size=1, max_size=60))
def test_a_share_has_wilsons_interval(hits):
    estimate, expected = share(hits), stats.binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=1e-4)


def test_hits_that_always_agree_within_a_group_count_as_one():
    grouped = share([True] * 30 + [False] * 70, [n // 10 for n in range(100)])
    single = share([True] * 3 + [False] * 7)
    assert (grouped.low, grouped.high) == pytest.approx((single.low, single.high))
    assert share([]) is None


def test_a_small_difference_shows_through_cases_that_differ_widely():
    theirs = [100.0 * n for n in range(20)]
    gap = difference(fmean, [score - 1 - n % 2 for n, score in enumerate(theirs)], theirs)
    assert gap.low < gap.value == pytest.approx(-1.5)
    assert -1.5 < gap.high < -1


def test_the_jackknife_of_a_mean_is_students_interval():
    sample = np.random.default_rng(0).normal(10, 1, 15).tolist()
    estimate = jackknife(fmean, sample)
    assert (estimate.low, estimate.high) == pytest.approx(stats.ttest_1samp(sample, 0).confidence_interval())
    assert jackknife(fmean, [3]).low is None


def test_perplexity_pools_tokens_and_bits_per_byte_pools_bytes():
    row = likelihood_of([(Likelihood(-2 * math.log(2), 1), "é"), (Likelihood(-10 * math.log(2), 3), "four")])
    assert values(row) == pytest.approx({"perplexity": 8, "bits_per_byte": 2})
    assert 1 <= row["perplexity"].low < 8 < row["perplexity"].high


def test_diversity_and_bleu_ignore_case_and_no_pair_spans_two_replies():
    texts = ["That's good news.", "that\u2019s good news", "Good"]
    assert (wording.distinct(texts, 1), wording.distinct(texts, 2), wording.unique(texts)) == (3 / 7, 2 / 4, 2 / 3)
    assert wording.bleu([("you won the big race.", "You won the big race.")]) == pytest.approx(100)
    assert wording.bleu([("you won the big", "you won the big race")]) == pytest.approx(100 * math.exp(1 - 5 / 4))


@pytest.mark.parametrize(
    ("check", "faulty", "sound"),
    [
        (wording.STOCK.search, "Oh, that's so sad!", "That's a sad way to lose a kite."),
        (wording.SORRY_TO_HEAR.search, "So Sorry to hear it", "Sorry, I did not hear"),
        (wording.cheers, "My dog did that too. Congratulations!", "That's a great loss."),
        (wording.is_cut_off, "You must be", 'You said "no."'),
        (lambda text: wording.repeats(text, []), "I hope it works. I hope it works.", "I hope so. I hope it works."),
        (lambda text: wording.repeats(text, ["What a fine kite that is."]), "what a fine kite it is", "What a kite!"),
    ],
)
def test_faults_of_wording(check, faulty, sound):
    assert check(faulty)
    assert not check(sound)


def test_masking_takes_out_emotions_their_synonyms_and_their_other_forms():
    assert wording.masked(" ".join(EMOTIONS)) == ""
    assert wording.masked("How Annoying, it terrifies a happy environment") == "How , it a environment"


def test_the_model_answers_the_user_whoever_opened():
    assert [turn.role for turn in as_turns("abcd")] == ["bot", "user", "bot", "user"]


def test_the_full_sample_is_30_messages_under_every_target_and_a_small_one_meets_them_all():
    messages = [str(n) for n in range(200)]
    pairs = {(trial.turns, trial.target) for trial in steering_trials(messages, FULL.steered_per_target)}
    assert (len(pairs), len({turns for turns, _ in pairs})) == (960, 30)
    few = steering_trials(messages, QUICK.steered_per_target)
    assert (len({trial.turns for trial in few}), len({trial.target for trial in few})) == (30, 32)


def test_an_embedding_ignores_its_batchs_padding(encoder_folder):
    alone, padded = (Encoder(encoder_folder).embed(texts)[0] for texts in (["a kite"], ["a kite", "", "my boat " * 99]))
    np.testing.assert_allclose(alone, padded, atol=1e-5)


def test_relevance_is_earned_only_by_a_reply_about_its_own_context(judge):
    contexts = [f"I found {word}" for word in EMOTIONS]
    assert relevance(judge.encoder, [TrialAnswer((), word) for word in EMOTIONS], contexts).value == 1
    assert relevance(judge.encoder, [TrialAnswer((), "a kite")] * 32, contexts).value < 0.1


def test_the_judge_is_fitted_once_and_again_if_its_file_is_damaged_or_its_sample_changes(corpus, tmp_path, monkeypatch):
    fits, real = [], judging._fit
    monkeypatch.setattr(judging, "_fit", lambda *arguments: fits.append(arguments) or real(*arguments))
    (first, exam), (second, again) = (judging.open_judge(corpus.training, corpus.test, QUICK, tmp_path) for _ in "12")
    assert (len(fits), again) == (1, exam)
    assert exam.count(1) > 0.9 * len(exam)
    np.testing.assert_array_equal(first.weights, second.weights)
    assert {text.split()[1] for text, _ in fits[0][1]} == set(tiny.THINGS[:8])

    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    judging.open_judge(corpus.training, corpus.test, QUICK, tmp_path)
    judging.open_judge(corpus.training, corpus.test, replace(QUICK, judge_training_per_emotion=2), path / "unwritable")
    assert len(fits) == 3
    with pytest.raises(TrainingError, match="no training situation for angry"):
        judging.open_judge(corpus.training[:8], corpus.test, QUICK, tmp_path)


async def test_naming_the_target_steers_only_until_the_word_is_masked(judge):
    found = await measure_steering(Parrot(lambda trial: f"{trial.target.name} kite"), judge, QUICK)
    row = values(found.tables["steering"]["served"])
    assert (row["top_1"], row["top_1_masked"], row["top_3_masked"]) == (1, 1 / 32, 3 / 32)
    assert found.tables["steering"]["written"]["top_1"].n == 64
    assert sorted(plot.ORDER) == sorted(found.confusion)


async def test_one_cheer_for_everything_scores_chance_and_cheers_all_the_bad_news(judge):
    found = await measure_steering(Parrot(lambda trial: "Congratulations, proud"), judge, QUICK)
    cheers = found.tables["steering_faults"]["served"]["cheers_bad_news"]
    assert (found.tables["steering"]["served"]["top_1"].value, cheers.value) == (1 / 32, 1)
    assert 0 < cheers.n < 32
    assert sum(map(Counter, found.confusion.values()), Counter()) == {"proud": 32}


async def test_each_intensity_is_scored_apart(judge, corpus):
    parrot = Parrot(lambda trial: trial.target.name if trial.target and trial.target.intensity > 2 else "lonely")
    dial = (await measure_dial(parrot, judge, replace(FULL, dial_messages=32))).tables["dial"]
    assert [row["top_3"].value for row in dial.values()] == [3 / 32, 3 / 32, 1, 1, 1]
    tables = (await measure_on_corpus(parrot, judge.encoder, corpus.test, QUICK)).tables
    assert {name: row["top_1"].value for name, row in tables["emotion_accuracy"].items()} == {
        "intensity_2": 0,
        "intensity_3": 1,
    }
    assert tables["likelihood"]["model"]["perplexity"].value == pytest.approx(7)


async def test_long_chats_keep_their_own_histories_and_count_each_fault(corpus):
    script = ["You found it at last!", "", "And then you", "You found it at last!"]
    parrot = Parrot(lambda trial: script[len(trial.turns) // 2])
    found = await measure_chats(parrot, corpus.test[:2], replace(FULL, chats=2, chat_turns=4))
    row = values(found.tables["chats"]["served"])
    assert (row["blank"], row["cut_off"], row["repeats"]) == (0.25, 0.25, 0.25)
