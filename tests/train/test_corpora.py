import functools
import hashlib
import shutil
import tarfile
import threading
from collections import Counter
from dataclasses import replace
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import chain

import pytest

from emotone.engine._chat.markers import MARKERS
from emotone.engine._emotions import LABELS
from emotone.engine._errors import TrainingError
from emotone.engine._model.reader_input import HEADS
from emotone.train._corpora import empathetic, readings, voice
from emotone.train._corpora.empathetic import Conversation
from emotone.train._corpora.sources import Corpora
from emotone.train._evaluation import wording
from emotone.train._evaluation.held_out import sheet_trials
from emotone.train._reader import care, safety


@pytest.fixture
def published(corpora, tmp_path):
    """The corpus as an archive on a loopback server."""
    archive = shutil.make_archive(str(tmp_path / "corpus"), "gztar", corpora.data)
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        sha256 = hashlib.sha256((tmp_path / archive).read_bytes()).hexdigest()
        yield replace(empathetic.SOURCE, url=f"http://127.0.0.1:{server.server_port}/corpus.tar.gz", sha256=sha256)
        server.shutdown()


def test_a_corpus_is_downloaded_and_unpacked(published, corpora, tmp_path):
    folder = Corpora(None, tmp_path / "downloads").locate(published)
    assert (folder / "train.csv").read_bytes() == (corpora.locate(published) / "train.csv").read_bytes()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_is_unpacked_on_a_python_without_extraction_filters(published, tmp_path, monkeypatch):
    """Such as Debian 12's 3.11.2."""
    extract = tarfile.TarFile.extractall
    monkeypatch.delattr(tarfile, "data_filter", raising=False)
    monkeypatch.setattr(tarfile.TarFile, "extractall", lambda archive, path: extract(archive, path))
    assert (Corpora(None, tmp_path / "downloads").locate(published) / "train.csv").is_file()


def test_a_download_with_another_checksum_is_refused_and_not_kept(published, tmp_path):
    with pytest.raises(TrainingError, match="checksum"):
        Corpora(None, tmp_path / "downloads").locate(replace(published, sha256="0"))
    assert not list((tmp_path / "downloads").iterdir())


def test_a_data_folder_without_the_corpus_says_what_is_missing(tmp_path):
    with pytest.raises(TrainingError, match=r"empatheticdialogues/train\.csv"):
        Corpora(tmp_path, tmp_path).locate(empathetic.SOURCE)


def test_the_official_layout_is_read(corpora):
    first = empathetic.read_conversations(corpora, "train")[0]
    assert first == Conversation(
        "proud", "I found a bike", ["I found a bike", "Well, that is quite a thing to have happen."]
    )


def test_the_labelled_messages_have_the_readers_labels_and_are_no_test_messages():
    messages = readings.read_messages()
    for field, head in {"feels": "emotion", "natural": "next_emotion", "news": "news", "act": "act"}.items():
        assert {getattr(message, field) for message in messages} <= set(HEADS[head])
    held_out = {chat.exchanges[0].user.lower() for chat in voice.read_chats(["test"])}
    assert not held_out & {message.text.lower() for message in messages}


def test_the_voice_covers_every_emotion_and_keeps_its_test_part_aside():
    training, test = voice.read_chats(voice.training_names()), voice.read_chats(["test"])
    counts = Counter(label for chat in training for exchange in chat.exchanges for label in exchange.replies)
    assert counts.total() >= 6000
    assert min(counts[label] for label in LABELS) >= 150
    messages = {exchange.user for chat in training for exchange in chat.exchanges}
    assert not messages & {chat.exchanges[0].user for chat in test}


def test_no_crisis_test_case_is_trained_on():
    training, test = ({text.lower() for _, text in safety.read_cases(name)} for name in ("crisis", "crisis_test"))
    assert not training & test


def test_a_bad_dialogue_names_its_line_and_cause(tmp_path):
    path = tmp_path / "mine.jsonl"
    path.write_text('{"user": "hi", "replies": {"Happy": "Hello!"}}\r\n\r\n{"user": "hi", "replies": {"prowd": "Hi"}}')
    with pytest.raises(TrainingError, match=r"line 3.*Did you mean proud"):
        voice.read_chats([str(path)])


def test_the_care_cases_have_known_kinds_and_none_of_the_test_is_learnt():
    training, test = care.read_cases([*care.TRAINING_FILES, "abroad"]), care.read_cases(["test"])
    assert {case.care for case in training} == {case.care for case in test} == set(HEADS["care"])
    assert not {tuple(case.turns) for case in training} & {tuple(case.turns) for case in test}
    assert set(MARKERS.values()) <= {text for case in training for text in case.turns}


@pytest.mark.parametrize("split", ["development", "test"])
def test_no_message_of_the_sheet_is_in_the_training_dialogues(split):
    def plain(text):
        return " ".join(wording.words(text)).replace("'", "") or text

    trials = sheet_trials(split, None)
    asked = [
        turn.text for group in trials.requests.values() for one in group for turn in one.turns if turn.role == "user"
    ]
    learnt = {plain(said.user) for chat in voice.read_chats(voice.training_names()) for said in chat.exchanges}
    leaks = len(learnt & set(map(plain, chain(asked, *trials.chats))))  # Only counted, so that they stay unseen.
    assert leaks == 0
