import functools
import itertools

import pytest
from transformers import RobertaConfig, RobertaForMaskedLM

from emotone.engine._model.bundle import Bundle
from emotone.export._bundle import build_bundle
from emotone.export._optimum import write_skeleton
from emotone.export._shipped import RUNS
from emotone.train._corpora.sources import Corpora
from emotone.train._recipe import ReaderRecipe, load_recipe
from emotone.train._train import train
from tests.support import backbones, tiny

WORDINGS = {"joyful": ("That is great news!", "great news"), "sad": ("Oh no, what a shame.", "what a shame")}
FORESEEN = {"found": ["joyful"], "lost": ["sad"], "sold": ["joyful", "sad"]}
"""The message foretells the emotion, except after `sold`. Nothing foretells the wording, so that is the latent's."""


@pytest.fixture(scope="package")
def lab(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="package")
def corpus(lab):
    """Each situation is also the reply, so that a classifier of situations learns to label the replies."""
    rows = ["conv_id,utterance_idx,context,prompt,speaker_idx,utterance,selfeval,tags"]
    for (verb, emotions), thing in itertools.product(FORESEEN.items(), tiny.THINGS):
        for emotion, wording in itertools.product(emotions, range(2)):
            reply = WORDINGS[emotion][wording].replace(",", "_comma_")
            said = enumerate([f"I {verb} my {thing}", reply], 1)
            rows += [f"{verb}{thing}{emotion}{wording},{n},{emotion},{reply},1,{text},," for n, text in said]
    (lab / "data").mkdir()
    for split in ("train", "valid", "test"):
        (lab / "data" / f"{split}.csv").write_text("\n".join(rows))
    return Corpora(lab / "data", lab / "downloads")


@pytest.fixture(scope="package")
def roberta(lab):
    tokenizer = tiny.byte_tokenizer(["<s>", "<pad>", "</s>"], itertools.chain(*WORDINGS.values()))
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    config = RobertaConfig(vocab_size=tokenizer.get_vocab_size(), initializer_range=0.1, **sizes, **dropout)
    return str(backbones.save(RobertaForMaskedLM, config, tokenizer, lab / "roberta"))


@pytest.fixture(scope="package")
def reader(lab, corpus):
    """Like the first release's, it has none of the detector's heads."""
    dialogues = [str(tiny.write_dialogues(lab / "dialogues.jsonl", natural="joyful"))]
    keys = {"backbone": str(backbones.write_bert(lab / "bert")), "adapter_modules": ["query"], "dialogues": dialogues}
    keys |= {
        "batch_size": 32,
        "tweets": 0,
        "written_replies": 0,
        "case_passes": 0,
        "epochs": 5,
        "learning_rate": 0.05,
        "device": "cpu",
    }
    train(ReaderRecipe(network="reader", **keys), lab / "reader", corpus, shipped=RUNS)
    write_skeleton(lab / "reader")
    return lab / "reader"


@pytest.fixture(scope="package")
def shrunk(lab, roberta):
    """A recipe that ships, on a tiny backbone."""
    llama = str(backbones.write_llama(lab / "llama", itertools.chain(*WORDINGS.values())))
    common = {"device": "cpu", "width": 16, "latent": 8, "epochs": 99, "validation_replies": 48}
    sizes = {
        "paper": {"backbone": roberta, "layers": 1, "steps": 140, "batch_size": 16, "learning_rate": 0.008},
        "compare": {"backbone": llama, "steps": 70, "batch_size": 12, "learning_rate": 0.012, "latent_replies": 0},
    }
    sizes["compare"]["clearest_share"] = 1  # Or one wording of each emotion would be left out.
    gentler = {name: {"steps": 120, "learning_rate": 0.005} for name in ("paper_plain", "paper_meed")}
    return lambda name: load_recipe(name).model_copy(update=common | sizes[name.split("_")[0]] | gentler.get(name, {}))


@pytest.fixture(scope="package")
def trained(lab, corpus, reader, shrunk):
    @functools.cache
    def trained(name):
        train(shrunk(name), lab / name, corpus, shipped=RUNS | {"reader": reader})
        write_skeleton(lab / name)
        build_bundle(lab / name, reader, lab / f"{name}-bundle", ["int8"])
        return Bundle.open(lab / f"{name}-bundle")

    return trained
