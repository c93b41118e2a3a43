"""The heads on the generator's hidden states: fitted, exported, served and heeded."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from emotone.engine._errors import TrainingError
from emotone.engine._model.bundle import Bundle
from emotone.engine._model.decoding.decoder import Decoder, States
from emotone.engine._model.decoding.probes import MESSAGE_HEADS, Probes, tensor_names
from emotone.engine._model.family import generate
from emotone.engine._model.model import Model
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.provenance import WEIGHTS_FILE, Provenance
from emotone.engine._model.reader import likeliest
from emotone.engine._model.reader_input import HEADS
from emotone.engine._protocol import Request, Turn
from emotone.engine._respond.perception import perceive
from emotone.engine._respond.responder import ModelResponder
from emotone.export._export import export_run
from emotone.export._shipped import RUNS
from emotone.train._corpora import readings
from emotone.train._corpora.sources import Corpora
from emotone.train._generator import probe_data, probes
from emotone.train._generator.probe_data import Message, draw_messages
from emotone.train._generator.probes import read_messages, read_replies, regress
from emotone.train._generator.rated import RatedReply, read_rated_replies
from emotone.train._reader import care
from emotone.train._recipe import VoiceRecipe
from emotone.train._restore import restore_generator
from emotone.train._run import load_probes_but_the_critic
from emotone.train._train import train
from tests.support import tiny

UNSEEN = ["I lost my kite", "I found my kite"]
RATINGS = {"joyful": "good", "sad": "flat", "angry": "bad"}
CLAIMS = {"joyful": "invented", "sad": "supported", "angry": "declined"}
RATED = [
    RatedReply(turns=[text], emotion=emotion, reply=tiny.REPLIES[emotion], **label)
    for text in tiny.MESSAGES
    if text not in UNSEEN
    for emotion, rating in RATINGS.items()
    for label in ({"rating": rating}, {"claim": CLAIMS[emotion]})
]
CASES = [care.Case(turns=[text], care="emergency") for text in ("hello there", "hello you", "hello again")]


def labelled(text):
    """Against common sense, so that the reader cannot be the one who knows."""
    emotion, news = ("joyful", "good") if "lost" in text else ("sad", "bad")
    return readings.LabelledChat(turns=[text], feels=emotion, natural=emotion, news=news)


@pytest.fixture(scope="module")
def probed_run(workshop, tiny_recipe, tiny_run, corpora):
    keys = {"start_from": str(tiny_run), "steps": 1, "learning_rate": 1e-6, "probe_messages": 900}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readings, "read_chats", lambda: [labelled(text) for text in tiny.MESSAGES if text not in UNSEEN])
        patch.setattr(readings, "read_messages", list)
        patch.setattr(probe_data, "_follow_ups", list)
        patch.setattr(care, "read_cases", lambda: CASES)
        patch.setattr(probes, "read_rated_replies", lambda _: RATED)
        train(tiny_recipe.model_copy(update=keys), workshop / "probed", corpora, shipped=RUNS)
    return workshop / "probed"


@pytest.fixture(scope="module")
def probed_bundle(workshop, probed_run):
    export_run(probed_run, workshop / "probed-bundle")
    return Bundle.open(workshop / "probed-bundle")


@pytest.fixture
async def model(probed_bundle):
    model = Model.load(probed_bundle, InferenceOptions(threads=1), "cpu")
    yield model
    await model.generator.close()


def test_a_regression_reads_raw_states_and_gives_an_unseen_label_little():
    torch.manual_seed(0)
    labels = torch.arange(200) % 2
    states = 300 + (torch.randn(200, 8) + 6 * labels[:, None] * torch.eye(8)[0]) * torch.logspace(-1, 2, 8)
    odds = torch.nn.functional.linear(states, *regress(states, labels, torch.ones(200), 3, 0.015)).softmax(-1)
    assert (odds.argmax(-1) == labels).float().mean() > 0.98
    assert odds[:, 2].max() < 0.05


def test_a_regression_heeds_each_example_by_its_weight():
    states, labels = torch.zeros(400, 2), torch.arange(400) % 2
    _, bias = regress(states, labels, 1 + 2.0 * labels, classes=2, penalty=0.015)
    assert bias.softmax(-1).tolist() == pytest.approx([0.25, 0.75], abs=0.01)


def test_the_run_records_the_probes_beside_the_generators_own_figures(probed_run):
    record = Provenance.read(probed_run)
    assert (record.steps, record.validation["probes.news"]) == (1, 1)
    assert "reconstruction" in record.validation


@pytest.mark.parametrize(("text", "news"), list(zip(UNSEEN, ["good", "bad"], strict=True)))
async def test_the_served_probes_sway_the_reader(model, text, news):
    request = Request((Turn("user", text),), seed=0)
    perception, *_ = await ModelResponder(model.reader, model.generator, 1).draft(request)
    assert perception.news_odds[news] > 3 * perceive(model.reader, request.turns).news_odds[news]


async def test_the_served_probes_read_a_chat_as_training_did(model, probed_run):
    turns = (Turn("user", UNSEEN[0]), Turn("bot", "Oh no"), Turn("user", "hello there"))
    async with model.generator.read(Request(turns), 1) as prefill:
        served = prefill.probes
    weight, bias = map(load_file(probed_run / WEIGHTS_FILE).get, tensor_names("care"))
    expected = (weight @ read_messages(restore_generator(probed_run), [Message(turns)])[0] + bias).softmax(0)
    assert list(served["care"].values()) == pytest.approx(expected.tolist(), abs=0.05)


def test_messages_that_follow_one_chat_are_read_together_as_they_are_alone(probed_run):
    generator, earlier = restore_generator(probed_run), (Turn("user", UNSEEN[0]), Turn("bot", "Oh no"))
    messages = [Message((*earlier, Turn("user", text))) for text in (*UNSEEN, UNSEEN[1])]
    alone = [read_messages(generator, [Message([Turn("user", "hi")]), message])[1] for message in messages]
    torch.testing.assert_close(read_messages(generator, messages), torch.stack(alone), atol=0.1, rtol=0.05)


def test_probes_of_the_first_release_read_the_last_layer_and_know_no_care(tmp_path):
    tensors = {}
    for head in ("emotion", "next_emotion", "news"):
        tensors |= zip(tensor_names(head), (torch.eye(len(HEADS[head]), 4), torch.zeros(len(HEADS[head]))), strict=True)
    save_file(tensors, tmp_path / "probes")
    states = States(last=torch.eye(4)[:3].numpy(), middle=torch.ones(3, 4).numpy())
    reading = Probes(tmp_path / "probes").read(states)
    assert (likeliest(reading["news"]), "care" in reading) == ("bad", False)


def test_an_unknown_file_of_rated_replies_is_refused_by_name():
    assert read_rated_replies([]) == []
    with pytest.raises(TrainingError, match=r"no file mine\. Choose from: .*small"):
        read_rated_replies(["small", "mine"])


@pytest.mark.parametrize(("emotion", "rating"), RATINGS.items())
async def test_the_served_critic_gives_the_verdict_that_training_would(model, probed_run, emotion, rating):
    candidate = (await generate(model.generator, tiny.asking(UNSEEN[0], emotion), 2))[1]
    rated = RatedReply(turns=UNSEEN[:1], emotion=emotion, reply=candidate.text, rating=rating)
    weight, bias = map(load_file(probed_run / WEIGHTS_FILE).get, tensor_names("critic"))
    expected = (weight @ read_replies(restore_generator(probed_run), [rated])[0] + bias).softmax(0)
    assert list(candidate.verdict.values()) == pytest.approx(expected.tolist(), abs=0.05)
    assert candidate.verdict[rating] > 0.8
    assert candidate.claim[CLAIMS[emotion]] > 0.8


def test_a_reply_has_the_same_states_alone_as_among_others(probed_run):
    generator = restore_generator(probed_run)
    texts = ["Oh no, what a shame.", "Oh no", "so mad", "Oh no"]
    rated = [RatedReply(turns=["hi"], emotion="sad", reply=text, rating="good") for text in texts] + RATED[:2]
    alone = torch.cat([read_replies(generator, [one]) for one in rated])
    torch.testing.assert_close(read_replies(generator, rated), alone, atol=0.1, rtol=0)


def test_an_owners_voice_keeps_the_probes_but_not_the_critic(probed_run, tiny_recipe, tmp_path):
    (own := tmp_path / "own.csv").write_text("message,reply,emotion\nhello,Ahoy!,joyful\n")
    recipe = VoiceRecipe(network="voice", start_from=str(probed_run), dialogues=tiny_recipe.dialogues, steps=1)
    train(recipe, tmp_path / "run", Corpora(own, tmp_path), shipped=RUNS)
    assert not load_file(tmp_path / "run" / WEIGHTS_FILE).keys() & set(tensor_names("critic"))
    assert len(load_probes_but_the_critic(probed_run)) == len(tensor_names(*MESSAGE_HEADS, "claim"))
    torch.testing.assert_close(load_probes_but_the_critic(tmp_path / "run"), load_probes_but_the_critic(probed_run))


@pytest.mark.parametrize(
    ("part", "method"), [(Decoder, "prefill"), (Probes, "read"), (Decoder, "step"), (Probes, "judge")]
)
async def test_a_failure_at_any_stage_fails_its_request_and_not_the_next(model, monkeypatch, part, method):
    request = tiny.asking(UNSEEN[0], "sad")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(part, method, lambda *_, **__: 1 / 0)
        await generate(model.generator, request)
    assert tiny.likeliest(await generate(model.generator, request)) == tiny.REPLIES["sad"]


def test_more_situations_teach_the_emotion_alone_and_leave_the_other_messages_as_they_were(tiny_recipe, corpora):
    def drawn(situations):
        recipe = tiny_recipe.model_copy(update={"probe_situations": situations})
        return [message for group in draw_messages(60, recipe, corpora) for message in group]

    before, after = drawn(0), drawn(5)
    assert (after[:-5], len(after)) == (before, len(before) + 5)
    assert {head for message in after[-5:] for head in MESSAGE_HEADS if getattr(message, head)} == {"emotion"}
