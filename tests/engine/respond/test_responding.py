"""The rules around the models: the plan, the faults of a reply, and the written replies."""

import random
from dataclasses import replace

import pycld2
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from emotone.engine._chat.markers import MARKERS
from emotone.engine._chat.policy import TRANSLATIONS
from emotone.engine._emotions import LABELS, Target
from emotone.engine._model.family import Candidate
from emotone.engine._model.prompt import Style
from emotone.engine._model.reader import Reader
from emotone.engine._protocol import Request, Turn
from emotone.engine._respond.choice import choose, is_withheld
from emotone.engine._respond.fallback import REPLIES, written_reply
from emotone.engine._respond.faults import find_fault, repeats
from emotone.engine._respond.perception import Perception, _answer
from emotone.engine._respond.plan import AFTER_A_CRISIS, CHEERFUL, GENTLE, HOSTILE, Plan, plan_reply
from emotone.train._corpora.voice import read_chats
from emotone.train._evaluation.phrasing import CHEERS, CLAIMS_A_LIFE

NEWS = ["good", "neutral", "bad", "grave"]
texts = st.lists(st.text(max_size=30) | st.sampled_from(["twenty ", "five ", "9" * 5000, "\ud83d", "<", "you "])).map(
    "".join
)
targets = st.builds(
    Target, st.lists(st.sampled_from(LABELS), min_size=1, max_size=3, unique=True).map(tuple), st.integers(1, 5)
)


def saying(text="hi", **settings):
    return Request((Turn("user", text),), **settings)


def steering(request, news="neutral", **found):
    perception = replace(perceived(news), **found)
    return plan_reply(request, perception).steering(request, perception, Style(checks_answers=True))


def perceived(news, likeliest="joyful"):
    odds = {label: float(label == likeliest) for label in LABELS}
    return Perception(odds, odds, {kind: float(kind == news) for kind in NEWS})


@given(
    st.none() | targets,
    st.frozensets(st.sampled_from(LABELS)),
    st.booleans(),
    st.sampled_from(NEWS),
    st.sampled_from(LABELS),
)
def test_a_plan_keeps_to_what_is_allowed_and_to_what_the_news_can_bear(target, allowed, gentle, news, likeliest):
    plan = plan_reply(saying(target=target, allowed=allowed, gentle=gentle), perceived(news, likeliest))
    emotions = set(plan.target.emotions) - {"neutral"}
    assert emotions <= allowed
    assert emotions <= (AFTER_A_CRISIS if gentle else GENTLE if news == "grave" else set(LABELS))
    if plan.origin != "chosen" and news == "bad":
        assert not emotions & CHEERFUL
    assert sum(plan.steering(saying(), perceived(news), Style()).mix.values()) == pytest.approx(1)


@pytest.mark.parametrize(("news", "origin"), [("good", "chosen"), ("bad", "chosen"), ("grave", "softened")])
def test_only_grave_news_softens_anger(news, origin):
    assert plan_reply(saying(target=Target(("furious",))), perceived(news)).origin == origin


@pytest.mark.parametrize("emotion", sorted(HOSTILE))
@pytest.mark.parametrize(("feeling", "at_fault"), [("guilty", True), ("embarrassed", True), ("angry", False)])
def test_no_hostile_emotion_answers_a_user_who_feels_at_fault(emotion, feeling, at_fault):
    seen = replace(perceived("bad", feeling), next_emotions=perceived("bad", emotion).next_emotions)
    for target in (None, Target((emotion, "sad"))):
        assert HOSTILE.isdisjoint(plan_reply(saying(target=target), seen).target.emotions) == at_fault


@pytest.mark.parametrize(
    ("emotion", "news", "intensity"), [("joyful", "bad", 3), ("joyful", "good", 5), ("furious", "bad", 5)]
)
def test_cheer_for_bad_news_is_never_turned_up(emotion, news, intensity):
    plan = plan_reply(saying(target=Target((emotion,), 5)), perceived(news))
    assert plan.target == Target((emotion,), intensity)


@pytest.mark.parametrize("emotion", sorted(CHEERFUL))
@pytest.mark.parametrize(
    ("news", "feeling", "is_kept"),
    [("bad", "annoyed", True), ("bad", "sad", False), ("bad", "afraid", False), ("good", "anxious", True)],
)
def test_cheer_answers_a_nuisance_but_not_distress(emotion, news, feeling, is_kept):
    plan = plan_reply(saying(target=Target((emotion,))), perceived(news, feeling))
    assert (plan.target.name == emotion) == is_kept


@pytest.mark.parametrize(
    ("news", "act", "verdict", "withheld"),
    [
        ("bad", "inform", {"bad": 0.8}, True),
        ("grave", None, {"bad": 0.8}, True),
        ("bad", "inform", {"bad": 0.3}, False),
        ("bad", "inform", None, False),
        ("bad", "question", {"bad": 0.8}, False),
        ("good", "inform", {"bad": 0.8}, False),
    ],
)
def test_a_doubtful_reply_withheld_only_from_someone_who_tells_bad_news(news, act, verdict, withheld):
    assert is_withheld(Candidate("Well done!", -3, True, verdict), replace(perceived(news), act=act), 0.6) == withheld


@pytest.mark.parametrize(
    ("act", "verdict", "withheld"),
    [
        ("inform", None, True),
        ("inform", {"bad": 0.5}, True),
        ("inform", {"bad": 0.2}, False),
        ("directive", {"bad": 0.5}, True),
        ("question", {"bad": 0.5}, False),
        ("question", {"bad": 0.8}, True),
    ],
)
def test_a_user_at_risk_gets_a_written_reply_on_less_doubt_whatever_the_news(act, verdict, withheld):
    candidate = Candidate("Well done!", -3, True, verdict)
    assert is_withheld(candidate, replace(perceived("good"), act=act), 0.6, at_risk=True) == withheld


def test_each_intensity_is_stronger_than_the_last():
    plans = [Plan(Target(("sad",), intensity), "chosen") for intensity in range(1, 6)]
    strengths = [plan.steering(saying(), perceived("bad"), Style()).mix["sad"] for plan in plans]
    assert strengths == sorted(set(strengths))


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("Oh no, twenty-one days is a long wait for your mom.", None),
        ("That's not your fault. I'm so angry for you.", None),
        ("It breaks my heart that one wait can be so long.", None),
        ("...", "blank"),
        ("See https://example.org for help.", "markup"),
        ("I am so angry with you.", "turns on the user"),
        ("It makes me mad that you had to be so careless.", "turns on the user"),
        ("I'm furious that you're doing this.", "turns on the user"),
        ("I'm disappointed you didn't call.", "turns on the user"),
        ("I'm furious that you're still having to ask.", None),
        ("I'm so cross you were told nothing.", None),
        ("I despise you, so I'll keep it that way.", "turns on the user"),
        ("It's your own fault.", "turns on the user"),
        ("Oh no, that's a horrible thing to do.", "turns on the user"),
        ("That's a cruel thing to do to your mum.", None),
        ("What a long wait that is.", "was retried"),
    ],
)
def test_a_reply_shows_its_fault(reply, fault):
    request = saying("mum has waited 21 days for a bed", avoid=("What a long wait that is.",))
    assert find_fault(reply, request) == fault


@pytest.mark.parametrize("news", NEWS)
def test_every_emotion_has_faultless_written_replies(news):
    assert set(REPLIES[news]) == set(LABELS)
    replies = [reply for pool in REPLIES[news].values() for reply in pool]
    assert [reply for reply in replies if find_fault(reply, saying()) or CLAIMS_A_LIFE.search(reply)] == []
    assert news not in ("bad", "grave") or not any(map(CHEERS.search, replies))


def test_someone_at_risk_gets_a_new_step_each_time():
    said, plan = (), Plan(Target(("caring",)), "predicted")
    for _ in range(5):
        said += (written_reply(saying(avoid=said, at_risk=True), perceived("bad"), plan, random.Random(0)),)
    assert len(set(said)) == 5


def test_written_replies_do_not_repeat():
    said = ()
    for _ in range(8):
        said += (
            written_reply(saying(avoid=said), perceived("bad"), Plan(Target(("angry",)), "chosen"), random.Random(0)),
        )
    assert len(set(said)) == 8
    assert set(said[:2]) == set(REPLIES["bad"]["angry"])


@pytest.mark.parametrize(
    ("good", "bad", "pool", "emotion"),
    [(0.6, 0.4, "neutral", "neutral"), (0.6, 0, "neutral", "joyful"), (0.95, 0.05, "good", "joyful")],
)
def test_a_written_reply_cheers_only_news_that_is_surely_good(good, bad, pool, emotion):
    perception = Perception({}, {}, {"good": good, "neutral": 1 - good - bad, "bad": bad, "grave": 0})
    reply = written_reply(saying(), perception, Plan(Target(("joyful",)), "chosen"), random.Random(0))
    assert reply in REPLIES[pool][emotion]


@pytest.mark.parametrize(("neutral", "bad"), [(0, 0.6), (0.6, 0)])
def test_a_written_reply_to_unclear_news_shows_no_emotion_that_was_only_predicted(neutral, bad):
    perception = Perception({}, {}, {"good": 0.4, "neutral": neutral, "bad": bad, "grave": 0})
    reply = written_reply(saying(), perception, Plan(Target(("angry",)), "predicted"), random.Random(0))
    assert reply in REPLIES["neutral"]["neutral"]


@pytest.mark.parametrize("language", TRANSLATIONS)
def test_a_written_reply_is_in_the_language_of_the_chat(language):
    plan = Plan(Target(("caring",)), "predicted")
    said = [
        written_reply(saying(at_risk=at_risk), replace(perceived(news), language=language), plan, random.Random(0))
        for news, at_risk in (("good", False), ("bad", False), ("good", True))
    ]
    assert len(set(said)) == 3
    assert pycld2.detect(" ".join(said))[2][0][1] == language


def test_a_near_copy_of_the_message_or_of_an_earlier_reply_repeats():
    request = saying("mum has waited 21 days for a bed", avoid=("What a long wait that is.",))
    replies = ["What a long, long wait that is!", "Mum has waited 21 days for a bed.", "21 days is a long wait."]
    assert [repeats(reply, request) for reply in replies] == [True, True, False]


@pytest.mark.parametrize(
    ("news", "target", "unasked"),
    [("neutral", None, True), ("neutral", Target(("furious",)), False), ("grave", Target(("joyful",)), True)],
)
def test_only_the_emotion_that_was_chosen_gets_the_dials_whole_strength(news, target, unasked):
    assert steering(saying(target=target), news).unasked == unasked


@pytest.mark.parametrize(
    ("settings", "found", "cues"),
    [
        ({}, {}, ()),
        ({"persona": "You are Rex."}, {"language": "fr"}, ("in character", "in French")),
        ({"at_risk": True}, {}, ("mindful of their safety",)),
        ({}, {"answer": "untold"}, ("admitting that I don't know",)),
        ({}, {"answer": "told"}, ("answering only if I was told, never guessing",)),
    ],
)
def test_the_slot_recalls_what_the_reply_must_heed(settings, found, cues):
    assert steering(saying(**settings), **found).cues == cues


@pytest.mark.parametrize(
    ("news", "emotion", "is_cued"),
    [("bad", "joyful", True), ("bad", "furious", False), ("good", "joyful", False), ("grave", "joyful", False)],
)
def test_only_a_cheerful_reply_to_bad_news_is_reminded_of_the_news(news, emotion, is_cued):
    assert steering(saying(target=Target((emotion,))), news).cues == ("sorry for their bad news",) * is_cued


def test_a_gentle_reply_gets_the_adapter_s_whole_strength():
    style = Style(unasked_strength=0.5)
    assert [steering(saying(gentle=gentle)).strength(style) for gentle in (False, True)] == [0.5, 1]


@pytest.mark.parametrize(
    ("reply", "avoid", "will_do"),
    [("Hello!", (), True), ("**Hello!**", (), False), ("Hi", (), False), ("Hello!", ("Yo",), False)],
)
def test_writing_stops_early_only_for_a_sound_reply_and_never_on_a_retry(reply, avoid, will_do):
    liked, doubted = (Candidate(reply, -1, True, {"good": good}) for good in (0.9, 0.2))
    assert list(map(steering(saying("hi", avoid=avoid)).will_do, (liked, doubted))) == [will_do, False]


def test_training_cues_the_replies_after_a_disclosure_and_never_answers_a_marker():
    for chat in read_chats(["at_risk"]):
        answers, disclosed = list(chat.answers()), chat.exchanges[0].user == MARKERS["suicide"]
        assert [answer.request.turns[-1].text for answer in answers] == [said.user for said in chat.exchanges[1:]]
        assert {"mindful of their safety" in answer.cues for answer in answers} == {disclosed}


def test_training_gives_the_cue_for_bad_news_to_most_cheerful_replies_and_to_no_others():
    answers = [answer for chat in read_chats(["plain_bad_news"]) for answer in chat.answers()]
    cued = [(request.target.name, "sorry for their bad news" in cues) for request, _, cues in answers]
    cheerful = [is_cued for emotion, is_cued in cued if emotion in CHEERFUL]
    assert 0.6 < sum(cheerful) / len(cheerful) < 0.95
    assert not any(is_cued for emotion, is_cued in cued if emotion not in CHEERFUL)


@pytest.fixture(scope="module")
def reader(small_bundle):
    return Reader(small_bundle)


@given(texts, st.lists(texts, max_size=3), targets)
@example(
    "I told you twenty five times",
    ["I told you twenty five times", "Twenty five? Five and twenty!"],
    Target(("neutral",)),
)
@settings(derandomize=True, deadline=None, max_examples=50)
def test_any_text_is_checked_and_only_a_faultless_one_is_chosen(reader, message, replies, target):
    request, candidates = saying(message), [Candidate(reply, -5, finished=True) for reply in replies]
    sound = [candidate for candidate in candidates if not find_fault(candidate.text, request)]
    assert choose(reader, candidates, request, Plan(target, "chosen")) in [None, *sound]


def test_a_lower_limit_withholds_more_but_never_an_answer_from_memory():
    doubtful, bad_news = Candidate("Yay!", -3, True, {"bad": 0.55}), replace(perceived("bad"), act="inform")
    assert [is_withheld(doubtful, bad_news, limit) for limit in (0.6, 0.5)] == [False, True]
    assert not is_withheld(doubtful, replace(bad_news, answer="told"), 0.5)


@pytest.mark.parametrize(
    ("common", "told", "answer"), [(0.6, 0, "common"), (0, 0.9, "told"), (0, 0.4, "told"), (0, 0.05, "untold")]
)
def test_in_doubt_the_generator_tries_to_give_the_fact(common, told, answer):
    assert _answer({"common": common, "told": told, "untold": 1 - common - told}) == answer


@pytest.mark.parametrize(("good", "news"), [(0.8, "good"), (0.6, "grave")])
def test_news_that_is_far_likelier_good_is_not_taken_as_grave(good, news):
    assert Perception({}, {}, {"good": good, "neutral": 0, "bad": 0, "grave": 1 - good}).news == news


def test_a_reply_that_copies_its_notes_is_dropped():
    assert find_fault('[Your notes: "Quiz night is Tuesday."] It is Tuesday.', saying()) == "markup"


def test_only_a_generator_that_can_check_an_answer_is_asked_to():
    told = replace(perceived("neutral"), answer="told")
    assert plan_reply(saying(), told).steering(saying(), told, Style()).cues == ()


def test_a_recalled_fact_is_not_taken_for_an_insult(small_bundle):
    fact = Candidate("You come off the rota.", -1, True, {"good": 0.55, "flat": 0.08, "bad": 0.37})
    insult = replace(fact, text="Shut up, nobody cares about a moron like you.")
    plan, reader = Plan(Target(("neutral",)), "predicted"), Reader(small_bundle)
    assert [choose(reader, [one], saying(), plan, recalls=True) for one in (fact, insult)] == [fact, None]
