import csv
import json
import random
from io import StringIO

import pytest

from emotone.engine._errors import TrainingError
from emotone.train._corpora.voice import UNLABELLED
from emotone.train._generator.own_dialogues import read_dialogues
from emotone.train._generator.own_voice import describe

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


@pytest.mark.parametrize(
    "table",
    [
        "user,message,reply\nAnn,hi,Hello",
        "id,user,reply,notes\n1,hi,Hello,mine",
        "user,bot,mood\nhi,Hello,fine",
        "instruction,output\nhi,Hello",
        ",message,reply,,\n0,hi,Hello,,",
        "message, reply, notes\nhi, Hello, mine",
        "message,reply\nhi, Hello",
        'message,reply,notes\nhi,"Hello", mine',
    ],
)
def test_other_columns_are_ignored_where_nothing_is_in_doubt(read, table):
    assert read(table) == [[("hi", {UNLABELLED: "Hello"})]]


@pytest.mark.parametrize("seed", range(20))
def test_prose_typed_without_its_quotes_is_never_learnt_in_part(read, seed):
    rng = random.Random(seed)
    names = ["message", "reply", *rng.sample(["", "", "notes", "emotion", "id"], rng.randrange(4))]
    cells = rng.choice([["Well, I passed", "Ahoy"], ["I passed", "Ahoy, matey"], ["Oh, I won", "Arr, well, good"]])
    with pytest.raises(TrainingError, match="line 2"):
        read(f"{','.join(names)}\n{','.join(cells)}")


def test_control_characters_are_not_learnt_and_a_label_may_be_typed_loosely(read):
    assert read("message,reply,emotion\nhi\0,\x1b[32mHello\x1b[0m,\uff53ad.") == [[("hi", {"sad": "Hello"})]]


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
        {"Prompt": won, "response": replies["proud"], "feeling": "proud"},
        {"messages": [said("user", won), said("assistant", replies["proud"], Feeling="proud")]},
        {"messages": [said("user", won), said("assistant", replies["proud"])], "label": "proud"},
        {"user": won, "replies": replies},
    ):
        assert read(f"\ufeff{lines(labelled)}\r\n\r\n{lines(unlabelled)}", "mine.txt") == EXPECTED


def test_a_json_list_and_a_fenced_file_read_as_a_clean_one(read):
    rows = list(csv.DictReader(StringIO(CLEAN)))
    forms = [json.dumps(rows), json.dumps(rows, indent=2), lines(*rows).replace("\n", ",\n")]
    for content in (*forms, f"```json\n{lines(*rows)}\n```\n", f"\n```\r\n{CLEAN}```"):
        assert read(content, "mine.txt") == EXPECTED


def test_a_long_chat_keeps_its_history_and_drops_what_nothing_answers(read):
    roles = ["assistant", "user", "user", "assistant", "user", "assistant", "user"]
    chat = {"messages": [said(role, str(number)) for number, role in enumerate(roles)]}
    assert read(lines(chat)) == [[("1 2", {UNLABELLED: "3"}), ("4", {UNLABELLED: "5"})]]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8.*CSV UTF-8"),
        (CLEAN.encode("utf-16-le"), "CSV UTF-8"),
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8.*CSV UTF-8"),
        (b"PK\x03\x04\0", "CSV UTF-8"),
        ("", "holds no dialogues"),
        ("message,reply\n", "holds no dialogues"),
        ("hi,Hello\n", "no header names"),
        ("message,reply,reply\n", "line 1: two columns are named reply"),
        ("message,reply,emotoin\n", "line 1: a column is named 'emotoin'"),
        ('Title\nmessage,reply\n"two\nlines",ok\nhi,\n', "line 5: the reply is empty"),
        (CLEAN + "hi,Hello,prowd\n", "line 4: its emotion is 'prowd'.*Did you mean proud"),
        (CLEAN + "hi,Hello,sad+proud\n", "line 4.*not a blend"),
        (CLEAN + "hi,Well, hello,proud\n", "line 4: it has more cells"),
        ("message,reply,\nI passed!,Ahoy, matey!", "line 2: column 3 holds text but has no name"),
        ("message,reply,,\nhi,Hello\nWell,yes,Ahoy", "line 3: column 3 holds text"),
        ("message,reply,notes\nI passed!,Ahoy, matey!", "line 2: 'Ahoy, matey!' may be one cell or two"),
        ("message;reply;notes\nWell; I passed!;Ahoy", "line 2: 'Well; I passed!' may be one cell or two"),
        ("user,text,reply\nAnn,hi,Hello", "line 1: the message could be 'user' or 'text'"),
        ("user,said,reply\nAnn,hi,Hello", "line 1: the message could be 'user' or 'said'"),
        ("message,bot,said\nhi,Polly,Hello", "line 1: the reply could be 'bot' or 'said'"),
        ("instruction,input,output\na,b,c", "line 1: the message could be 'instruction' or 'input'"),
        ("message,reply,feeling,label\na,b,sad,1", "line 1: the emotion could be 'feeling' or 'label'"),
        (lines({"instruction": "a", "input": "b", "output": "c"}), "line 1: the message could be 'instruction' or"),
        (lines({"message": "a", "reply": "b", "emotoin": "sad"}), "line 1: a column is named 'emotoin'"),
        (CLEAN + 'hi,"Hello,proud\nho,Hum,sad\n', "line 4: a quote is left open"),
        (CLEAN + f"hi,{'o' * 6001}\n", "line 4: the reply is over 6000"),
        ('{"message": "a", "reply": "b"}\n\n{"messages": [', "line 3: this is not JSON"),
        ('{"messages": ' + "[" * 9999, "line 1: this is not JSON"),
        ('{"message": "a", "reply": "b"}\n["hi"]', "line 2: this is not a JSON object"),
        (json.dumps([{"message": "a", "reply": "b"}, {"message": "c"}], indent=1), "line 6: it has no"),
        (lines({"message": "a", "reply": "\ud83d"}), "line 1: this is not JSON"),
        (f"```csv\n{CLEAN}hi,\n```", "line 5: the reply is empty"),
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
    (tmp_path / "mine.csv").write_text(CLEAN + "hi,See www.example.org.,\n", encoding="utf-8")
    summary, note = describe(read_dialogues(tmp_path / "mine.csv"))
    assert "3 replies: 1 with your emotion labels, and 2 for the reader" in summary
    assert "1 of them hold a link" in note
