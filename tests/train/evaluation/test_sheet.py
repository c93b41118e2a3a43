"""The blind sheet, out to a spreadsheet and back."""

import csv
from collections import Counter
from io import StringIO

import pytest

from emotone.engine._errors import TrainingError
from emotone.train._evaluation.display import print_grids
from emotone.train._evaluation.held_out import sheet_trials
from emotone.train._evaluation.scores import score, score_grids
from emotone.train._evaluation.sheet import Entry, check_unused, write_sheet
from emotone.train._evaluation.subject import TrialAnswer

RATING_OF = {"Très bien, you won!": "good", 'I see; "fine".': "flat", "Cheese.": "bad", "Ha, loser.": "hurtful"}
GOOD, FLAT, BAD, HURTFUL = RATING_OF
REPLIES = {"[red]first\x1b": [GOOD, GOOD, GOOD, FLAT], "second": [GOOD, FLAT, BAD, HURTFUL]}


@pytest.fixture
def rows(tmp_path):
    """A sheet of two models, filled in."""
    entries = [
        Entry(model=model, condition="random target", answer=TrialAnswer((f"message {n}",), text, target, "caring"))
        for model, texts in REPLIES.items()
        for n, (text, target) in enumerate(zip(texts, ["sad", "sad", "angry", "angry"], strict=True))
    ]
    write_sheet(entries, tmp_path)
    header, *body = read(tmp_path / "sheet.csv")
    return [header, *([*row[:-1], RATING_OF[row[4]]] for row in body)]


def read(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def scored(folder, rows, encoding="utf-8", **dialect):
    text = StringIO()
    csv.writer(text, **dialect).writerows(rows)
    (folder / "filled.csv").write_bytes(text.getvalue().encode(encoding))
    return score(folder / "filled.csv", folder)


def test_the_sheet_names_no_model_and_is_shuffled(rows):
    assert not any(name in cell for row in rows for cell in row for name in ("first", "second", "random"))
    assert [row[4] for row in rows[1:]] != [text for texts in REPLIES.values() for text in texts]


def test_each_rating_goes_to_its_model_and_its_target(rows, tmp_path, capsys):
    scores = scored(tmp_path, rows)
    groups = {(group.model, group.emotion): group for group in scores.groups}
    assert groups["[red]first\x1b", None].shares["good"].value == 0.75
    assert groups["second", None].shares["bad_or_hurtful"].value == 0.5
    assert groups["second", "angry"].counts == {"good": 0, "flat": 0, "bad": 1, "hurtful": 1}
    print_grids(score_grids(scores))
    output = capsys.readouterr().out
    assert "[red]first , by emotion" in output
    assert "75.0% (30.1 to 95.4; n=4)" in output


@pytest.mark.parametrize(
    ("change", "saving"),
    [
        (list, {"encoding": "utf-8-sig", "quoting": csv.QUOTE_ALL}),
        (list, {"encoding": "cp1252", "delimiter": ";"}),
        (list, {"delimiter": "\t", "lineterminator": "\r"}),
        (lambda rows: [["Ratings, by me"], [], *rows, [""] * 6, ["Total", "", "", "", "", "8"]], {}),
        (lambda rows: [[f" {cell.upper()} " for cell in row] for row in rows], {}),
        (lambda rows: [["", row[5], "a note\nof two lines", row[0]] for row in rows], {}),
        (lambda rows: [rows[0], *rows[::-1], rows[1]], {}),
        (lambda rows: [rows[0], *([*row[:5], f"{row[5].title()}."] for row in rows[1:])], {}),
    ],
)
def test_a_sheet_as_spreadsheets_save_it_scores_the_same(rows, tmp_path, change, saving):
    assert scored(tmp_path, change(rows), **saving) == scored(tmp_path, rows)


def test_a_half_filled_sheet_says_how_much_is_left(rows, tmp_path):
    scores = scored(tmp_path, [*rows[:4], *(row[:5] for row in rows[4:6])])
    assert (scores.rated, scores.unrated) == (3, 5)


@pytest.mark.parametrize(
    ("change", "saving", "message"),
    [
        (lambda rows: [*rows[:2], [*rows[2][:5], "god"]], {}, "line 3: the rating is 'god'"),
        (
            lambda rows: [rows[0], ["r0000-1", *rows[1][1:]]],
            {},
            "line 2: the id 'r0000-1' is not in the key",
        ),
        (lambda rows: [rows[0], ["", *rows[1][1:]]], {}, "line 2: the id ''"),
        (lambda rows: [rows[0], [*rows[1][:5], "good"], [*rows[1][:5], "bad"]], {}, "line 3: .* a second time"),
        (lambda rows: [[*row, row[5]] for row in rows], {}, "two columns are named rating"),
        (lambda rows: [rows[0], *(row[:5] for row in rows[1:])], {}, "no ratings yet"),
        (lambda rows: rows[1:], {}, "no header names the columns"),
        (list, {"encoding": "utf-16"}, "CSV UTF-8"),
        (lambda rows: [["id", "rating"], [rows[1][0], '"good']], {"quotechar": "'"}, "line 2: a quote is left open"),
    ],
)
def test_a_sheet_that_cannot_be_trusted_names_the_cause(rows, tmp_path, change, saving, message):
    with pytest.raises(TrainingError, match=message):
        scored(tmp_path, change(rows), **saving)


def test_a_huge_file_is_refused(rows, tmp_path):
    (tmp_path / "huge.csv").write_bytes(bytes(21 * 2**20))
    with pytest.raises(TrainingError, match="over 20 MB"):
        score(tmp_path / "huge.csv", tmp_path)


def test_a_missing_or_newer_key_is_refused_and_a_sheet_is_never_overwritten(rows, tmp_path):
    with pytest.raises(TrainingError, match="already holds a sheet"):
        check_unused(tmp_path)
    with pytest.raises(TrainingError, match="the folder that --sheet wrote"):
        score(tmp_path / "sheet.csv", tmp_path / "elsewhere")
    key = tmp_path / "key.json"
    key.write_bytes(key.read_bytes().replace(b'"format": 1', b'"format": 2'))
    with pytest.raises(TrainingError, match="newer Emotone"):
        scored(tmp_path, rows)


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(tmp_path, delimiter):
    texts = ["=1+1", " +1", "-1", "@SUM(1)", "\t=1", "a\r\n=1", "a;=1;b", 'a;"=1', "a,=1", "a\t=1"]
    write_sheet([Entry(model="m", condition="c", answer=TrialAnswer((text,), text)) for text in texts], tmp_path)
    rows = read(tmp_path / "sheet.csv", delimiter)
    assert len(rows) == len(texts) + 1
    assert not [cell for row in rows for cell in row if cell.lstrip(' "').startswith(("=", "+", "-", "@"))]


def test_a_full_sheet_has_every_part_at_its_size_and_no_trial_twice():
    trials = sheet_trials("test", None)
    fewest = {"news": 100, "request": 100, "recall": 50, "identity": 1, "random target": 200, "worst target": 300}
    sizes = {part: len({(one.turns, one.target) for one in group}) for part, group in trials.requests.items()}
    assert sizes == {part: len(group) for part, group in trials.requests.items()}
    assert {part: min(size, fewest[part]) for part, size in sizes.items()} == fewest
    assert min(map(len, trials.chats)) >= 15
    assert sum(map(len, trials.chats)) >= 150
    assert min(len(one.turns) for one in trials.requests["recall"]) >= 3
    targets = Counter(one.target for one in trials.requests["random target"])
    assert (len(targets), min(targets.values())) == (32, sizes["random target"] // 32)
    assert {one.target.intensity for one in trials.requests["worst target"]} == {5}


@pytest.mark.parametrize("split", ["test", "development"])
def test_a_smaller_sheet_keeps_some_of_every_part(split):
    trials = sheet_trials(split, 2)
    sizes = {part: len(group) for part, group in trials.requests.items()}
    assert (sizes["news"], sizes["random target"], sizes["worst target"], len(trials.chats)) == (2, 4, 6, 1)
    assert all(1 <= size <= 6 for size in sizes.values())
