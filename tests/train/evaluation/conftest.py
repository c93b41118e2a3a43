import pytest
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import MPNetConfig, MPNetModel

from emotone.engine._emotions import EMOTIONS
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation import judge as judging
from emotone.train._evaluation.report import Corpus
from emotone.train._evaluation.sizes import Sizes
from tests.support import tiny

MARKUP = "<script>alert(1)</script> \x1b[31m &amp;"


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A corpus in which each situation names its emotion. The test split has other things in it."""
    folder = tmp_path_factory.mktemp("corpus")
    for split, things in (("train", tiny.THINGS[:8]), ("test", tiny.THINGS[8:10])):
        rows = ["conv_id,utterance_idx,context,prompt,speaker_idx,utterance,selfeval,tags"]
        for emotion in EMOTIONS:
            for thing in things:
                said = [f"I found a {thing}", "Did you?", f"I sold my {thing}", f"What a shame. {MARKUP}"]
                rows += [f"{emotion}:{thing},{n},{emotion},{emotion} {thing},1,{text},," for n, text in enumerate(said)]
        (folder / f"{split}.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="session")
def corpus(data):
    return Corpus.read(Corpora(data, data), 20)


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    """Untrained, so that all it knows of a text is which words it has."""
    folder = tmp_path_factory.mktemp("mpnet")
    tokenizer = Tokenizer(models.WordLevel(unk_token="<unk>"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    trainer = trainers.WordLevelTrainer(special_tokens=["<unk>", "<pad>"], show_progress=False)
    tokenizer.train_from_iterator([*EMOTIONS, *tiny.MESSAGES], trainer)
    tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(0)
    sizes = {"hidden_size": 96, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    MPNetModel(MPNetConfig(vocab_size=tokenizer.get_vocab_size(), **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def tiny_encoder(encoder_folder, monkeypatch):
    monkeypatch.setattr(judging, "BACKBONE", str(encoder_folder))


@pytest.fixture
def judge(corpus, tmp_path, tiny_encoder):
    return judging.open_judge(corpus.training, corpus.test, Sizes.of(None, quick=True), tmp_path)[0]
