import importlib
import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.distributions import Normal, kl_divergence
from typer.testing import CliRunner

from emotone.bot._cli.program import app
from emotone.engine._emotions import Target
from emotone.engine._errors import TrainingError
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.provenance import WEIGHTS_FILE, Provenance, checksum
from emotone.engine._protocol import Request, Turn
from emotone.export._shipped import RUNS
from emotone.train._corpora.voice import Answer, Chat, Exchange
from emotone.train._generator import packing
from emotone.train._generator.curricula import Curriculum
from emotone.train._generator.cvae import Gaussian
from emotone.train._generator.task import GeneratorTask, encoded
from emotone.train._int8 import Int8Linear
from emotone.train._materials import Materials
from emotone.train._recipe import load_recipe
from emotone.train._restore import restore_generator
from emotone.train._train import train
from tests.support import backbones, tiny


@pytest.fixture
def short_recipe(tiny_recipe):
    return tiny_recipe.model_copy(update={"epochs": 1, "batch_size": 40, "validate_every": 3})


def test_the_kl_term_is_the_gaussians_kl():
    torch.manual_seed(0)
    first, second = (Gaussian(torch.randn(3, 5), torch.randn(3, 5)) for _ in range(2))
    expected = kl_divergence(*(Normal(mean, (log_variance / 2).exp()) for mean, log_variance in (first, second)))
    torch.testing.assert_close(first.kl_from(second), expected.sum(-1))


@pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="Only an x86 CPU trains in 8 bits.")
def test_an_8_bit_layer_follows_the_exact_one_in_both_directions_despite_a_huge_activation():
    torch.manual_seed(0)
    exact = torch.nn.Linear(1024, 128).requires_grad_(False)
    exact.weight[:, 3] = 0  # So the output is all in the small activations, which plain rounding would lose.
    inputs, gradient = torch.randn(2, 5, 1024), torch.randn(2, 5, 128)
    inputs[..., 3] = 100
    inputs.requires_grad_()
    results = [
        (out := layer(inputs), *torch.autograd.grad(out, inputs, gradient)) for layer in (exact, Int8Linear(exact))
    ]
    errors = [((rough - right).norm() / right.norm()).item() for right, rough in zip(*results, strict=True)]
    assert errors[0] < 0.15
    assert errors[1] < 0.03


def test_a_packed_batch_has_the_loss_of_its_replies_taken_one_by_one(tiny_run, monkeypatch):
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    model = restore_generator(tiny_run)
    first = tiny.asking("I lost my kite", "sad")
    later = Request((*first.turns, Turn("bot", "Oh no"), Turn("user", "I found a drum")), Target(("joyful",), 2))
    other = tiny.asking("I sold a drum", "angry", persona="I lost it.", notes=("my kite",))
    answers = list(map(Answer, (first, later, later, other), ("what a shame", "great news", "so mad", "Oh no!")))

    def losses(*answers):
        batch = model.pack(list(encoded(model.format, answers)))
        with torch.no_grad():
            reconstruction, _, conditioning = model(batch, batch.emotions)
        return torch.stack([reconstruction, conditioning.kl, conditioning.bag_of_words])

    assert len(list(encoded(model.format, answers))) == 2
    torch.testing.assert_close(losses(*answers), sum(map(losses, answers)), rtol=1e-4, atol=1e-3)


def test_packed_attention_gives_the_loss_and_gradients_of_plain_attention(tiny_run, monkeypatch):
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    model = restore_generator(tiny_run).requires_grad_()
    answers = [
        Answer(tiny.asking(text, label), reply) for text in tiny.MESSAGES[:20] for label, reply in tiny.REPLIES.items()
    ]
    batch = model.pack(list(encoded(model.format, answers)))
    assert min(len(batch.history_ids), len(batch.reply_ids)) > 2 * packing._QUERIES_AT_ONCE

    def learnt(implementation):
        model.backbone.set_attn_implementation(implementation)
        loss = model(batch, batch.emotions)[0]
        return loss, torch.autograd.grad(loss, list(model.backbone.layers[0].parameters()))

    torch.testing.assert_close(learnt(packing.PACKED), learnt("eager"), rtol=1e-3, atol=1e-2)


def test_a_killed_run_resumes_to_the_same_weights(short_recipe, corpora, tmp_path, monkeypatch):
    train(short_recipe, tmp_path / "whole", corpora, shipped=RUNS)
    real_loss, calls = GeneratorTask.loss, []

    def die_at_the_fifth_step(task, batch, progress):
        calls.append(progress)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return real_loss(task, batch, progress)

    monkeypatch.setattr(GeneratorTask, "loss", die_at_the_fifth_step)
    with pytest.raises(KeyboardInterrupt):
        train(short_recipe, tmp_path / "broken", corpora, shipped=RUNS)
    with pytest.raises(TrainingError, match="--resume"):
        train(short_recipe, tmp_path / "broken", corpora, shipped=RUNS)
    with pytest.raises(TrainingError, match="another seed"):
        train(short_recipe.model_copy(update={"seed": 1}), tmp_path / "broken", corpora, shipped=RUNS, resume=True)
    state = train(short_recipe, tmp_path / "broken", corpora, shipped=RUNS, resume=True)

    assert len(calls) == state.step + 2, "only the steps after the checkpoint are taken again"
    torch.testing.assert_close(
        *(load_file(tmp_path / run / WEIGHTS_FILE) for run in ("whole", "broken")), rtol=0, atol=0
    )


def test_a_spent_time_budget_ends_the_run_with_weights(short_recipe, corpora, tmp_path):
    train(short_recipe.model_copy(update={"minutes": 1e-9}), tmp_path, corpora, shipped=RUNS)
    assert Provenance.read(tmp_path).steps == 1


def test_training_leaves_pytorchs_deterministic_mode_as_it_was(short_recipe, corpora, tmp_path, monkeypatch):
    modes = []
    monkeypatch.setattr(
        GeneratorTask, "validate", lambda _: modes.append(torch.are_deterministic_algorithms_enabled()) or {"loss": 1}
    )
    train(short_recipe.model_copy(update={"steps": 1}), tmp_path, corpora, shipped=RUNS)
    assert (modes, torch.are_deterministic_algorithms_enabled()) == ([True], False)


def test_early_stopping_keeps_the_best_step(short_recipe, corpora, tmp_path, monkeypatch):
    losses = iter([3.0, 2.0, 2.5, 2.1, 0.0])
    monkeypatch.setattr(GeneratorTask, "validate", lambda _: {"loss": next(losses)})
    state = train(short_recipe.model_copy(update={"validate_every": 1, "patience": 2}), tmp_path, corpora, shipped=RUNS)
    assert (state.step, Provenance.read(tmp_path).steps) == (4, 2)


def test_a_run_can_start_from_another(short_recipe, tiny_run, corpora, tmp_path):
    gentle = short_recipe.model_copy(update={"minutes": 1e-9, "learning_rate": 1e-6})
    fresh = train(gentle, tmp_path / "fresh", corpora, shipped=RUNS)
    warm = train(gentle.model_copy(update={"start_from": str(tiny_run)}), tmp_path / "warm", corpora, shipped=RUNS)
    assert warm.best["loss"] < fresh.best["loss"] / 4


def test_the_command_line_trains_a_reader_that_learns(workshop, tiny_recipe, corpora, tmp_path):
    keys = {
        "network": "reader",
        "backbone": str(backbones.write_bert(workshop / "bert")),
        "adapter_modules": ["query"],  # At this learning rate, any other would collapse.
        "dialogues": tiny_recipe.dialogues,
        "tweets": 0,
        "written_replies": 0,
        "case_passes": 0,
        "epochs": 10,
        "batch_size": 16,
        "learning_rate": 0.05,
        "validate_every": 1000,
    }
    recipe = tmp_path / "mine.toml"
    recipe.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()), encoding="utf-8-sig")
    result = CliRunner().invoke(
        app, ["train", str(recipe), "--out", str(tmp_path / "run"), "--data", str(corpora.data)]
    )
    assert result.exit_code == 0, result.output
    assert Provenance.read(tmp_path / "run").validation["situations.emotion"] > 0.9


@pytest.mark.parametrize("name", RUNS)
def test_the_shipped_weights_came_from_the_shipped_recipe(name):
    recipe, record = load_recipe(name), Provenance.read(RUNS[name])
    assert type(recipe).model_validate(record.recipe) == recipe
    assert checksum(RUNS[name] / WEIGHTS_FILE) == record.weights_sha256
    if record.network == "generator":  # A run records its recipe even if the clock cut it short.
        steps_on_pairs = {"default": 0, "small": 491}[name]
        assert (record.steps, recipe.start_from) == (recipe.steps + steps_on_pairs, None)
        assert record.minutes < recipe.minutes


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("network = ", "not valid UTF-8 TOML"),
        ("epochs = 1", "must set network"),
        ('network = "reader"\nbackbone = "b"\nadapter_modules = []\nepoch = 2', "epoch: Extra inputs"),
        ('network = "reader"\nbackbone = "b"\nadapter_modules = ["q"]\nepochs = 0', "epochs: Input should be greater"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, content, complaint):
    (tmp_path / "bad.toml").write_text(content)
    with pytest.raises(TrainingError, match=complaint):
        load_recipe(str(tmp_path / "bad.toml"))


def test_a_long_chat_is_spread_over_batches(tiny_recipe, corpora):
    chat = Chat(exchanges=[Exchange(user=text, replies={"sad": "Oh no, what a shame."}) for text in tiny.MESSAGES])
    materials = Materials(Path(tiny_recipe.backbone), corpora, torch.device("cpu"), RUNS)
    batches = GeneratorTask(tiny_recipe, materials, Curriculum([[chat]], [])).batches()
    assert sum(len(piece.replies) for batch in batches for piece in batch) == len(tiny.MESSAGES)
    assert max(sum(len(piece.history) for piece in batch) for batch in batches) <= 2 * InferenceOptions.context_tokens


@pytest.mark.parametrize("package", ["emotone.train", "emotone.export"])
def test_every_name_that_the_bot_may_use_exists(package):
    module = importlib.import_module(package)
    assert [name for name in module.__all__ if not hasattr(module, name)] == []
