import csv
import json
import random
from io import StringIO

import pytest

from emotone.engine._errors import TrainingError
from emotone.train._corpora.own import read_dialogues
from emotone.train._corpora.voice import UNLABELLED
from emotone.train._voice import describe

CLEAN = 'message,reply,emotion\nI won,"Well, that\u2019s grand!",proud\ncafé shut; sigh,"Say ""boo"".",\n'
EXPECTED = [[("I won", {"proud": "Well, that\u2019s grand!"})], [("café shut; sigh", {UNLABELLED: 'Say "boo".'})]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="mine.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [[(each.user, each.replies) for each in chat.exchanges] for chat in read_dialogues(tmp_path / name)]

    return read


def lines(*objects):
    return "\n".join(map(json.dumps, objects))


def said(role, content, **more):
    return {"role": role, "content": content, **more}


@pytest.mark.parametrize("seed", range(30))
def test_a_table_reads_the_same_however_it_was_saved(read, seed):
    rng, (header, *rows) = random.Random(seed), [[*row, ""] for row in csv.reader(StringIO(CLEAN))]
    header = [rng.choice([str.upper, str.title, " {} ".format])(name) for name in [*header[:3], "notes"]]
    rows[0][2], order = rng.choice(["PROUD", " Pride "]), rng.sample(range(4), 4)
    table = [[row[place] for place in order] for row in (header, rows[0], [""] * 4, header, rows[1])]
    file, separator = StringIO(), rng.choice(",;\t|")
    file.write(rng.choice(["", "\ufeff"]) + rng.choice(["", f"sep={separator}\n", 'My "best, replies\n\n']))
    options = {"lineterminator": rng.choice(["\n", "\r\n", "\r"]), "quoting": rng.choice([0, csv.QUOTE_ALL])}
    csv.writer(file, delimiter=separator, **options).writerows([*table, []])
    assert read(file.getvalue()) == EXPECTED


def test_the_emotion_column_may_be_absent_and_the_others_have_other_names(read):
    assert read("Prompt;Response\nhi;Hello") == [[("hi", {UNLABELLED: "Hello"})]]


def test_each_json_form_gives_what_the_table_gives(read):
    (((won, replies),), ((shut, others),)) = EXPECTED
    unlabelled = {"messages": [said("system", "Be kind."), said("user", shut), said("assistant", others[UNLABELLED])]}
    for labelled in (
        {"messages": [said("user", won), said("assistant", replies["proud"], emotion="Pride")]},
        {
            "Messages": [said("User", [{"type": "text", "text": won}]), said("bot", replies["proud"])],
            "emotion": "proud",
        },
        {"message": won, "reply": replies["proud"], "emotion": "proud"},
        {"user": won, "replies": replies},
    ):
        assert read(f"\ufeff{lines(labelled)}\r\n\r\n{lines(unlabelled)}", "mine.txt") == EXPECTED


def test_a_long_chat_keeps_its_history_and_drops_what_nothing_answers(read):
    roles = ["assistant", "user", "user", "assistant", "user", "assistant", "user"]
    chat = {"messages": [said(role, str(number)) for number, role in enumerate(roles)]}
    assert read(lines(chat)) == [[("1 2", {UNLABELLED: "3"}), ("4", {UNLABELLED: "5"})]]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (CLEAN.encode("utf-16"), "saved as UTF-16.*CSV UTF-8"),
        (CLEAN.encode("utf-16-le"), "saved as UTF-16"),
        (CLEAN.encode("cp1252"), "line 2.*Windows-1252.*CSV UTF-8"),
        (b"PK\x03\x04\0", "workbook"),
        ("", "holds no dialogues"),
        ("message,reply\n", "holds no dialogues"),
        ("hi,Hello\n", "no header names"),
        ("message,reply,reply\n", "line 1: two columns are named reply"),
        ("message,reply,emotoin\n", "line 1: a column is named 'emotoin'"),
        ('Title\nmessage,reply\n"two\nlines",ok\nhi,\n', "line 5: the reply is empty"),
        (CLEAN + "hi,Hello,prowd\n", "line 4: its emotion is 'prowd'.*Did you mean proud"),
        (CLEAN + "hi,Hello,sad+proud\n", "line 4.*not a blend"),
        (CLEAN + "hi,Well, hello,proud\n", "line 4: it has more cells"),
        (CLEAN + 'hi,"Hello,proud\nho,Hum,sad\n', "line 4: a quote is left open"),
        (CLEAN + f"hi,{'o' * 6001}\n", "line 4: the reply is over 6000"),
        ('{"message": "a", "reply": "b"}\n\n{"messages": [', "line 3: this is not JSON"),
        ('{"messages": ' + "[" * 9999, "line 1: this is not JSON"),
        ('{"message": "a", "reply": "b"}\n[]', "line 2: this is not a JSON object"),
        (lines({"text": "hi"}), 'line 1: it has no "messages"'),
        (lines({"messages": [said("tool", "hi")]}), r"line 1: messages\.0\.role"),
        (lines({"messages": [said("user", "hi")]}), "line 1: no assistant's message"),
        (lines({"user": "hi", "replies": {"prowd": "Hi"}}), "line 1.*Did you mean proud"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_file_names_its_line_and_cause(read, content, complaint):
    with pytest.raises(TrainingError, match=complaint):
        read(content)


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(21 * 2**20)
    for path, complaint in ((None, "Give --data"), (tmp_path, "Could not read"), (tmp_path / "huge.csv", "over 20 MB")):
        with pytest.raises(TrainingError, match=complaint):
            read_dialogues(path)


def test_the_owner_is_told_of_replies_that_the_bot_would_drop(tmp_path):
    (tmp_path / "mine.csv").write_text(CLEAN + "hi,My wife says hello.,\n", encoding="utf-8")
    summary, note = describe(read_dialogues(tmp_path / "mine.csv"))
    assert "3 replies: 1 with your emotion labels, and 2 for the reader" in summary
    assert "1 of them speak of a human life" in note
