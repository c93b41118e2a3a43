"""Which of the corpus's replies a generator learns from, by the shipped reader's labels."""

import pytest
import torch

from emotone.engine._emotions import EMOTIONS
from emotone.engine._protocol import Turn
from emotone.export._shipped import RUNS
from emotone.train._corpora.sources import Corpora
from emotone.train._corpora.voice import UNLABELLED, Chat, Exchange
from emotone.train._generator.labelling import Labeller
from emotone.train._materials import Materials

REPLIES = ["I wish I had one.", "I am so jealous of you!", "I am so grateful and thankful for her help.", "Thanks."]


@pytest.fixture
def labeller(tmp_path):
    return Labeller(Materials(tmp_path, Corpora(None, tmp_path), torch.device("cpu"), RUNS), EMOTIONS)


def test_each_emotion_keeps_its_clearest_replies(labeller):
    assert labeller.label(REPLIES) == ["jealous", "jealous", "grateful", "grateful"]
    assert labeller.label(REPLIES, share=0.5) == [UNLABELLED, "jealous", "grateful", UNLABELLED]


def test_an_unlabelled_reply_is_only_history():
    (answer,) = Chat(exchanges=[Exchange.of("Hi", "Hello"), Exchange.of("I won", "Bravo!", "proud")]).answers()
    assert answer.text == "Bravo!"
    assert answer.request.turns == (Turn("user", "Hi"), Turn("bot", "Hello"), Turn("user", "I won"))
