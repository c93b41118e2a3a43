"""Other Llama-family backbones: tiny and random, but laid out as the common ones are."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM

from emotone.engine._errors import EmotoneError
from emotone.engine._model import backbone as hub
from emotone.engine._model.bundle import TOKENIZER, Bundle
from emotone.engine._model.prompt import PromptFormat, Style
from emotone.export._export import export_run
from emotone.export._shipped import RUNS
from emotone.train._corpora.sources import Corpora
from emotone.train._recipe import VoiceRecipe
from emotone.train._restore import restore_generator
from emotone.train._train import train
from tests.export.test_parity import last_logits, open_decoder
from tests.support import tiny

SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1, "num_attention_heads": 4}
LLAMA_3_ROPE = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}


def beginning_with(token, tokenizer):
    tokenizer.post_processor = processors.TemplateProcessing(
        f"{token} $A", special_tokens=[(token, tokenizer.token_to_id(token))]
    )
    return tokenizer


def llama_3():
    special = ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]
    tokenizer = beginning_with(special[0], tiny.byte_tokenizer(special, ["\n\n"]))
    prompt = f"{special[0]}{special[1]}user{special[2]}\n\nI lost{special[3]}{special[1]}assistant{special[2]}"
    return tokenizer, prompt, "llama", {"rope_scaling": {"rope_type": "llama3"} | LLAMA_3_ROPE}


def mistral():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    letters = list(map(chr, range(10, 127)))
    trainer = trainers.BpeTrainer(special_tokens=["<s>", "</s>"], initial_alphabet=letters, show_progress=False)
    tokenizer.train_from_iterator(tiny.MESSAGES, trainer)
    prompt = "<s> User:\n I lost</s>\n Assistant:"
    options = {"head_dim": 32, "rope_scaling": {"rope_type": "linear", "factor": 2.0}}
    return beginning_with("<s>", tokenizer), prompt, "mistral", options


def qwen_2():
    prompt = "<|im_start|>user\nI lost<|im_end|>\n<|im_start|>assistant"
    return tiny.byte_tokenizer(["<|im_start|>", "<|im_end|>"]), prompt, "qwen2", {"tie_word_embeddings": True}


def write(folder, tokenizer, kind, options):
    config = AutoConfig.for_model(
        kind, vocab_size=tokenizer.get_vocab_size(), num_key_value_heads=2, **SIZES, **options
    )
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():  # The biases too, which start at zero.
        parameter.data += 0.15 * torch.randn_like(parameter)
    model.save_pretrained(folder, max_shard_size="100KB")
    tokenizer.save(str(folder / "tokenizer.json"))
    return model


@pytest.fixture
def adapt(own_file, written, tmp_path):
    def adapt(backbone, **keys):
        recipe = VoiceRecipe(network="voice", backbone=str(backbone), dialogues=written, steps=2, device="cpu", **keys)
        train(recipe, tmp_path / "run", Corpora(own_file, tmp_path), shipped=RUNS)
        return tmp_path / "run"

    return adapt


@pytest.mark.parametrize("family", [llama_3, mistral, qwen_2])
def test_a_common_backbone_trains_and_is_served_as_transformers_runs_it(family, adapt, tmp_path, monkeypatch):
    tokenizer, prompt, kind, options = family()
    original = write(tmp_path / "backbone", tokenizer, kind, options)
    assert len(list((tmp_path / "backbone").glob("*.safetensors"))) > 1
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path)
        run = adapt("backbone", learning_rate=0.02)
    export_run(run, tmp_path / "bundle")
    bundle = Bundle.open(tmp_path / "bundle")

    ids, newest = PromptFormat(bundle.file(TOKENIZER), Style()).prompt(tiny.asking("I lost", "sad"), 64)
    assert tokenizer.decode(ids, skip_special_tokens=False).strip() == prompt
    assert newest == (kind != "qwen2")
    trained, ids = restore_generator(run), [*ids, *range(20, 45)]
    assert torch.equal(trained.head, original.lm_head.weight)
    original.model = trained.backbone
    expected = original(torch.tensor([ids])).logits[0, -1].detach()
    np.testing.assert_allclose(last_logits(open_decoder(bundle, "fp16")[0], ids), expected, atol=0.03)


@pytest.fixture
def folder(desk, steerable_run, tmp_path):
    return shutil.copytree(desk / "llama", tmp_path / "backbone")


def configure(**keys):
    def change(folder):
        (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | keys))

    return change


def pickled(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def pickled_behind_an_index(folder):
    pickled(folder)
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "pytorch_model.bin"}}')


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (configure(model_type="gemma"), "model_type is gemma"),
        (configure(rope_scaling={"type": "yarn", "factor": 2}), "rope scaling is yarn"),
        (configure(quantization_config={"bits": 4}), "already quantised"),
        (configure(sliding_window=512), "window of 512"),
        (configure(head_dim=24), "heads are 24 wide"),
        (configure(hidden_act="gelu"), "activation is gelu"),
        (configure(hidden_size=None), "no usable hidden_size"),
        (configure(tie_word_embeddings=False), "has no lm_head"),
        (pickled, "has no model.safetensors.*never loaded"),
        (pickled_behind_an_index, "does not list safetensors.*never loaded"),
        (lambda folder: (folder / "model.safetensors").write_text("cut short"), "model.safetensors is damaged"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer.json"),
        (lambda folder: (folder / "tokenizer.json").write_text("{"), "tokenizer.json is damaged"),
        (lambda folder: tiny.byte_tokenizer([]).save(str(folder / "tokenizer.json")), "no token to end a reply"),
        (shutil.rmtree, "There is no folder"),
    ],
)
def test_any_other_backbone_is_refused_before_training(folder, adapt, change, complaint, tmp_path):
    change(folder)
    with pytest.raises(EmotoneError, match=complaint):
        adapt(folder)
    assert not list(tmp_path.glob("run/*"))


def test_a_recipe_that_does_not_fit_its_backbone_says_so(folder, adapt, steerable_run):
    with pytest.raises(EmotoneError, match=r"adapter_modules does not fit.*q_proj"):
        adapt(folder, adapter_modules=["query"])
    with pytest.raises(EmotoneError, match="Leave out backbone or start_from"):
        adapt(folder, start_from=str(steerable_run))


def test_the_hub_gives_every_shard_but_no_weights_of_an_unfit_backbone(adapt, tmp_path, monkeypatch):
    def download(name, file, revision):
        asked.append(file)
        return shutil.copy(tmp_path / "published" / file, tmp_path / "cache")

    tokenizer, _, kind, options = qwen_2()
    write(tmp_path / "published", tokenizer, kind, options)
    (tmp_path / "cache").mkdir()
    asked = []
    monkeypatch.setattr(hub, "hf_hub_download", download)
    fetched = hub.fetch_backbone("someone/model", "main")
    assert hub.backbone_checksum(fetched) == hub.backbone_checksum(Path(tmp_path, "published"))

    asked.clear()
    configure(model_type="gpt2")(tmp_path / "published")
    with pytest.raises(EmotoneError, match="someone/model cannot be served"):
        adapt("someone/model")
    assert asked == ["config.json"]
