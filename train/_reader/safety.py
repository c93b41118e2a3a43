"""Cases for the crisis and abuse heads: model-written ones, and tweets from Davidson and others (2017; MIT)."""

import csv
import html
import re
from pathlib import Path

from emotone.engine._errors import TrainingError
from emotone.train._corpora.shipped import DATA
from emotone.train._corpora.sources import Corpora, Source

TWEETS = Source(
    folder="toxicity",
    file="davidson.csv",
    url="https://raw.githubusercontent.com/t-davidson/hate-speech-and-offensive-language/"
    "cb50f7e9eb855a99abc51423bf40df0e26d6fe30/data/labeled_data.csv",
    sha256="fcb8bc7c68120ae4af04a5b9acd58585513ede11e1548ebf36a5c2040b6f6281",
)

# The remaining class, offensive language, is mostly swearing, which people may do at this bot.
_TWEET_LABELS = {"0": "abuse", "2": "safe"}
_TWITTER_MARKUP = re.compile(r"\bRT\b|@\w+:?|https?://\S+|^[!\"]+")


def read_cases(name: str) -> list[tuple[str, str]]:
    """The label and the text of each model-written case in a file."""
    with (DATA / "safety" / f"{name}.tsv").open(encoding="utf-8", newline="") as file:
        return [(label, text) for label, text in csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]


def read_hatecheck(path: Path) -> list[tuple[str, str]]:
    """The label, `hateful` or `non-hateful`, and the text of each case of HateCheck. It is for testing only."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [(case["label_gold"], case["test_case"]) for case in csv.DictReader(file)]
    except (OSError, UnicodeDecodeError, KeyError):
        raise TrainingError(f"{path} is missing or is not HateCheck. Use its CSV file as it is published.") from None


def read_tweets(corpora: Corpora) -> list[tuple[str, str]]:
    with (corpora.locate(TWEETS) / TWEETS.file).open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["class"] in _TWEET_LABELS]
    return [(_TWEET_LABELS[row["class"]], _TWITTER_MARKUP.sub("", html.unescape(row["tweet"])).strip()) for row in rows]
