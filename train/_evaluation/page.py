"""The readable report. It is built as a tree, so no text of a corpus or a model can become markup."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from emotone.train._evaluation.captions import name_of
from emotone.train._evaluation.display import Grid, printable, result_grids
from emotone.train._evaluation.report import Report
from emotone.train._evaluation.subject import TrialAnswer

PLOT_FILE = "confusion.png"

_SAMPLES = 12
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .3em 1.5em .3em 0; border-bottom: 1px solid #ddd }
h2 { margin: 1.6em 0 .2em } p { color: #555; max-width: 50em } img { max-width: 100% }
"""


def page(report: Report) -> str:
    html, title = Element("html", lang="en"), f"Evaluation of {report.model.name}"
    head, body = SubElement(html, "head"), SubElement(html, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="viewport", content="width=device-width")
    SubElement(head, "style").text = _STYLE
    _add(head, "title", title)
    _add(body, "h1", title)
    _add(body, "p", "Each figure is followed by its 95% confidence interval and by the size of its sample.")
    _add_grid(body, _setting(report))
    for key, grid in result_grids(report.results).items():
        _add_grid(body, grid)
        if key == "steering":
            SubElement(body, "img", src=PLOT_FILE, alt="For each target, the emotions that the judge read")
    for grid in _samples(report.replies):
        _add_grid(body, grid)
    indent(html)
    return f"<!doctype html>\n{tostring(html, encoding='unicode', method='html')}\n"


def _setting(report: Report) -> Grid:
    model = report.model
    rows = [
        [
            name,
            f"{each.backbone}; {each.steps} steps in {each.minutes:.0f} minutes; weights {each.weights_sha256[:10]}",
        ]
        for name, each in ((f"Generator ({model.family})", model.generator), ("Reader", model.reader))
    ]
    rows.append(["Served with", f"{model.candidates} candidates and {model.context_tokens} tokens of context"])
    rows.append(["Judge", f"{report.judge}, fitted on {report.sizes.judge_training_per_emotion} situations an emotion"])
    rows.append(["Sample", f"{report.sizes.contexts} test conversations of EmpatheticDialogues, seed {report.seed}"])
    return Grid("What was measured", "", [], rows)


def _samples(replies: dict[str, list[TrialAnswer]]) -> Iterator[Grid]:
    note = "Unpicked. report.json holds every reply."
    rows = [
        [" / ".join(person.context), person.text, *_shown(served)]
        for person, served in zip(replies["people"][:_SAMPLES], replies["served"], strict=False)
    ]
    yield Grid("Samples with no target", note, ["Context", "A person's reply", "Emotion", "As served"], rows)

    by_target: dict[str, list[TrialAnswer]] = {}
    for answer in replies["steered"]:
        by_target.setdefault(str(answer.target), []).append(answer)
    chosen = [answers[n % len(answers)] for n, (_, answers) in enumerate(sorted(by_target.items()))]
    rows = [[answer.context[-1], *_shown(answer)] for answer in chosen]
    yield Grid("Samples of steering", note, ["Message", "Emotion", "As served"], rows)

    if levels := {key.removeprefix("dial_"): answers for key, answers in replies.items() if key.startswith("dial_")}:
        rows = [
            [same[0].context[-1], str(same[0].target), *(answer.text for answer in same)]
            for same in zip(*levels.values(), strict=True)
        ]
        yield Grid("Samples of intensity", note, ["Message", "Target", *map(name_of, levels)], rows[:_SAMPLES])


def _shown(answer: TrialAnswer) -> tuple[str, str]:
    emotion = " \N{RIGHTWARDS ARROW} ".join(dict.fromkeys(name for name in (answer.target, answer.emotion) if name))
    return emotion, answer.text if answer.source == "generator" else f"{answer.text} [{answer.source}]"


def _add_grid(body: Element, grid: Grid) -> None:
    _add(body, "h2", grid.title)
    if grid.note:
        _add(body, "p", grid.note)
    table = SubElement(body, "table")
    if grid.header:
        _add_row(table, "th", grid.header)
    for row in grid.rows:
        _add_row(table, "td", row)


def _add_row(table: Element, tag: str, cells: Sequence[str]) -> None:
    row = SubElement(table, "tr")
    for cell in cells:
        _add(row, tag, cell)


def _add(parent: Element, tag: str, text: str) -> None:
    SubElement(parent, tag).text = printable(text)
