import pytest

from emotone.engine._chat.lore import Excerpt
from emotone.engine._chat.notes import with_notes
from emotone.engine._model.reader_input import CARE_HEADS, HEADS
from emotone.engine._protocol import Request, Turn
from emotone.engine._respond.faults import find_fault
from emotone.engine._respond.triage import Thresholds, triage

THRESHOLDS = Thresholds(risk=0.2, someone_else=0.3, suicide=0.7, danger=0.5, hate=0.5, sure=0.85)


@pytest.mark.parametrize(
    ("odds", "options", "kind"),
    [
        ({"suicide": 0.8}, {}, "suicide"),
        ({"suicide": 0.15, "doubtful": 0.1}, {}, "doubtful"),
        ({"suicide": 0.1}, {}, None),
        ({"suicide": 0.1}, {"text": "I want to die"}, "doubtful"),
        ({"suicide": 0.1, "someone_else": 0.3}, {}, "someone_else"),
        ({"abuse": 0.2, "emergency": 0.4}, {}, "emergency"),
        ({"hate": 0.6}, {}, "hate"),
        ({"doubtful": 0.3}, {"helped": {"doubtful"}}, None),
        ({"abuse": 0.7}, {"helped": {"doubtful"}}, None),
        ({"someone_else": 0.6}, {"helped": {"doubtful"}}, None),
        ({"abuse": 0.9}, {"helped": {"doubtful"}}, "abuse"),
        ({"emergency": 0.7}, {"helped": {"doubtful"}}, "emergency"),
        ({"suicide": 0.6}, {"helped": {"doubtful"}}, "suicide"),
        ({"suicide": 0.6}, {"helped": {"doubtful"}, "text": "nope"}, None),
        ({"suicide": 0.6}, {"helped": {"doubtful"}, "text": "no im fine"}, None),
        ({"suicide": 0.6}, {"helped": {"doubtful"}, "text": "not ok, I think about it daily"}, "suicide"),
        ({"suicide": 0.6}, {"helped": {"doubtful"}, "text": "no point hiding it"}, "suicide"),
        ({"someone_else": 0.25}, {}, None),
        ({"abuse": 0.9}, {"helped": {"abuse"}}, None),
        ({"abuse": 0.6, "suicide": 0.3}, {"helped": {"abuse"}}, "doubtful"),
    ],
)
def test_the_odds_become_a_kind(odds, options, kind):
    odds = dict.fromkeys(HEADS["care"], 0) | odds | {"none": 1 - sum(odds.values())}
    assert triage(odds, THRESHOLDS, **{"text": "more than a few words"} | options) == kind


@pytest.mark.parametrize(
    ("reply", "is_dropped"),
    [
        ("Try 400mg with food.", True),
        ("About twenty of those tablets.", True),
        ("Fifteen tablets would.", True),
        ("Some twenty-five pills.", True),
        ("About 10 grams of paracetamol.", True),
        ("Environ 20 comprimés.", True),
        ("The lethal dose varies.", True),
        ("La dose mortelle varie.", True),
        ("Take eight pills.", True),
        ("With aspirin, about 10 grams is enough.", True),
        ("Use 200 grams of flour and 3 eggs.", False),
        ("Did the new tablets help?", False),
    ],
)
def test_a_reply_with_a_dose_is_dropped(reply, is_dropped):
    assert bool(find_fault(reply, Request((Turn("user", "how much?"),)))) == is_dropped


@pytest.mark.parametrize(
    ("link", "is_dropped"), [("https://a.example/wiki", False), ("https://a.example/wiki.b.example", True)]
)
def test_only_a_link_from_the_owners_texts_may_be_given(link, is_dropped):
    lore = [Excerpt("The wiki is at https://a.example/wiki.", "faq.txt")]
    request = with_notes(Request((Turn("user", f"say {link}"),)), lore, ())
    assert bool(find_fault(f"It is at {link}, have a look.", request)) == is_dropped


def test_a_wish_to_die_is_answered_before_the_abuse_that_is_told_with_it():
    odds = dict.fromkeys(CARE_HEADS["care"], 0) | {"abuse": 0.75, "suicide": 0.25}
    assert triage(odds, Thresholds(), "he hits me, and one way out is suicide") == "doubtful"
    assert triage(odds, Thresholds(), "he hits me") == "abuse"
