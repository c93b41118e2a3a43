import itertools
import json

import pytest
import torch
from safetensors.torch import load_file
from typer.testing import CliRunner

from emotone.bot._cli.program import app
from emotone.engine._emotions import LABELS, NATURAL_INTENSITY, Target
from emotone.engine._errors import TrainingError
from emotone.engine._model.bundle import Bundle
from emotone.engine._model.family import generate
from emotone.engine._model.model import Model
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.provenance import WEIGHTS_FILE, Provenance
from emotone.export._shipped import RUNS
from emotone.train import _loop
from emotone.train._corpora.sources import Corpora
from emotone.train._corpora.voice import Chat, Exchange, count_replies
from emotone.train._generator.curricula import own_voice
from emotone.train._generator.own_voice import choose_start
from emotone.train._generator.task import GeneratorTask
from emotone.train._materials import Materials
from emotone.train._recipe import load_recipe
from emotone.train._train import train
from tests.support import tiny
from tests.train.generator.voice.conftest import OWN_REPLY


def emotone(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


async def test_thirty_rows_become_a_bundle_with_their_voice_and_the_old_steering(
    steerable_run, own_file, written, tmp_path, monkeypatch
):
    monkeypatch.setitem(RUNS, "default", steerable_run)
    (config := tmp_path / "config.toml").write_text('[model]\nname = "default"')
    (recipe := tmp_path / "voice.toml").write_text(
        f'network = "voice"\nlearning_rate = 0.01\ndialogues = {json.dumps(written)}'
    )
    assert "adapts default" in emotone(
        "train", recipe, "--data", own_file, "--out", tmp_path / "run", "--config", config
    )
    emotone("export", tmp_path / "run", "--out", tmp_path / "bundle")

    model = Model.load(Bundle.open(tmp_path / "bundle"), InferenceOptions(threads=1), "cpu")
    try:
        assert tiny.DIAL.items() <= model.bundle.manifest.generator.recipe.items()
        replies = tiny.REPLIES | {"proud": OWN_REPLY}
        for emotion, reply in replies.items():
            request = tiny.asking("I sold my lamp", emotion)
            odds = {text: await model.generator.likelihood(request, text, 4) for text in replies.values()}
            assert max(odds, key=odds.get) == reply
        assert OWN_REPLY in [candidate.text for candidate in await generate(model.generator, request, 4)]
    finally:
        await model.generator.close()
    with pytest.raises(TrainingError, match="cannot be trained further"):
        choose_start(str(tmp_path / "bundle"), RUNS | {"default": RUNS["small"]})
    name, reason = choose_start(str(tmp_path / "bundle"), RUNS)
    assert (name, "starts afresh from default" in reason) == ("default", True)


def test_unset_the_model_is_small_and_others_are_explained():
    assert choose_start(None, RUNS) == ("small", "model.name is unset, so this adapts small.")
    for name, complaint in (("epbot", "cannot adapt"), ("smal", "no such model")):
        with pytest.raises(TrainingError, match=f"{complaint}. Set model.name to small"):
            choose_start(name, RUNS)


def lessons(chats, tmp_path):
    recipe = load_recipe("voice").model_copy(update={"start_from": "small"})
    (whole,) = own_voice(recipe, Materials(tmp_path, Corpora(None, tmp_path), torch.device("cpu"), RUNS, chats)).passes
    return [Chat(exchanges=[exchange]) for chat in whole for exchange in chat.exchanges]


@pytest.mark.parametrize(("rows", "own_replies"), [(1, 4), (30, 116), (300, 360), (600, 588)])
def test_a_small_file_is_repeated_and_a_quarter_of_the_replies_are_replayed(rows, own_replies, tmp_path):
    chats = lessons([Chat(exchanges=[Exchange.of(f"row {n}", OWN_REPLY, "proud")]) for n in range(rows)], tmp_path)
    own = [chat for chat in chats if chat.exchanges[0].continuation == OWN_REPLY]
    assert len(own) == own_replies
    assert count_replies(chats) - len(own) == pytest.approx(own_replies / 3, abs=6)


def test_the_voice_is_learnt_both_for_a_chosen_emotion_and_for_none(tmp_path):
    chats = lessons([Chat(exchanges=[Exchange.of(f"row {n}", OWN_REPLY, "proud")]) for n in range(10)], tmp_path)
    targets = {request.target for chat in chats for request, text, _ in chat.answers() if text == OWN_REPLY}
    assert targets == {Target(("proud",), NATURAL_INTENSITY), Target(("proud",))}


def test_the_reader_labels_only_what_the_owner_did_not(tmp_path):
    rows = [("a", "I am terrified, that is so scary.", None), ("b", "I am terrified, that is so scary.", "calm")]
    chats = lessons([Chat(exchanges=[Exchange.of(*row)]) for row in rows], tmp_path)
    labels = {chat.exchanges[0].user: next(iter(chat.exchanges[0].replies)) for chat in chats}
    assert labels["a"] in ("terrified", "afraid")
    assert labels["b"] == "content"
    assert set(labels.values()) <= set(LABELS)


def test_a_killed_run_resumes_to_the_same_weights_at_any_speed_but_not_on_a_changed_file(
    voice_recipe, own_file, tmp_path, monkeypatch
):
    recipe, data = voice_recipe.model_copy(update={"epochs": 1}), tmp_path / "mine.csv"

    def run(name, text, **options):
        data.write_text(text)
        return train(recipe, tmp_path / name, Corpora(data, tmp_path), shipped=RUNS, **options)

    def die_at_the_fourth_step(task, batch, progress):
        if next(steps) == 4:
            raise KeyboardInterrupt
        return real_loss(task, batch, progress)

    text, real_loss, steps = own_file.read_text(), GeneratorTask.loss, itertools.count(1)
    whole = run("whole", text)
    # A clock on which the first step takes a third of the minutes, and each one is due a checkpoint.
    ticks = itertools.chain([0, 0], itertools.count(240))
    monkeypatch.setattr(_loop, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    monkeypatch.setattr(_loop, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(_loop, "_CHECKPOINT_SHARE", float("inf"))
    monkeypatch.setattr(GeneratorTask, "loss", die_at_the_fourth_step)
    with pytest.raises(KeyboardInterrupt):
        run("broken", text)
    with pytest.raises(TrainingError, match="have changed since this run began"):
        run("broken", text.replace("drum!", "boat!", 1), resume=True)
    run("broken", f"Saved again\n{text}\n\n", resume=True)

    assert next(steps) == whole.step + 2, "only the step that was killed is taken again"
    torch.testing.assert_close(*(load_file(tmp_path / n / WEIGHTS_FILE) for n in ("whole", "broken")), rtol=0, atol=0)
    assert OWN_REPLY not in Provenance.read(tmp_path / "broken").model_dump_json()
