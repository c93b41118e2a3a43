import asyncio
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from emotone.engine._chat import care
from emotone.engine._chat.care import GENTLE_SECONDS, count_referrals
from emotone.engine._chat.markers import GENTLE_TURNS, MARKERS
from emotone.engine._chat.policy import TRANSLATIONS, Access, Crisis
from emotone.engine._protocol import Alarm, Response
from emotone.engine._respond.phrases import IS_A_BOT, WILL_NOT_AGREE
from tests.engine.people import ANN, ANN_IN_PUBLIC, BOB, BOB_IN_PUBLIC, set_place, start
from tests.support.database import query
from tests.support.responder import CRISIS
from tests.support.waiting import until

TEXTS = Crisis()


async def test_the_full_message_has_a_cooldown_and_the_reminder_has_the_resources(engine, clock):
    assert TEXTS.resources in (await engine.reply(ANN, CRISIS, emotion="joyful")).text
    assert (await engine.reply(ANN, CRISIS)).text == f"{TEXTS.reminder}\n\n{TEXTS.resources}"
    clock.now += 60 * TEXTS.cooldown_minutes
    assert TEXTS.message in (await engine.reply(ANN, CRISIS)).text


async def test_in_public_the_answer_is_brief_and_the_resources_private(engine):
    reply = await engine.reply(ANN_IN_PUBLIC, CRISIS)
    assert (reply.kind, reply.text) == ("crisis", TEXTS.public_message)
    assert TEXTS.resources in reply.private_text


async def test_a_crisis_passes_the_rate_limit_but_cannot_make_the_bot_flood(make_engine):
    engine = await make_engine(messages_per_minute=1)
    await engine.reply(ANN, "hi")
    replies = [await engine.reply(ANN, CRISIS) for _ in range(5)]
    assert {reply.kind for reply in replies} == {"crisis"}
    assert [reply.quiet for reply in replies] == [False, False, False, True, True]


async def test_a_crisis_passes_a_full_queue_the_length_limit_and_the_deadline(make_engine, responder):
    engine = await make_engine(queued_messages=1)
    responder.hold()
    other = start(engine, BOB, "hi")
    await responder.asked(1)
    assert (await engine.reply(ANN, CRISIS)).kind == "crisis"
    assert (await engine.reply(ANN, "x" * 7000 + CRISIS)).kind == "crisis"
    assert (await (await make_engine(deadline_seconds=0.01)).reply(ANN, CRISIS)).kind == "crisis"
    responder.release()
    await other


async def test_the_following_turns_are_gentle_even_after_a_restart_and_a_reset(make_engine, responder, clock):
    await (await make_engine()).reply(ANN, CRISIS)
    clock.now += GENTLE_SECONDS
    engine = await make_engine()
    await engine.reset(ANN)
    for _ in range(GENTLE_TURNS + 1):
        await engine.reply(ANN, "hi")
    assert [request.gentle for request in responder.requests] == [True] * GENTLE_TURNS + [False]


async def test_with_the_history_off_care_is_kept_in_memory_alone(engine, responder, clock):
    await engine.keep_history(ANN, False)
    await engine.reply(ANN, CRISIS)
    await engine.reply(ANN, "hi")
    assert responder.requests[-1].gentle
    await engine.reply(ANN, CRISIS)
    assert (await engine.export(ANN))["conversations"] == []
    clock.now += GENTLE_SECONDS
    assert await engine.last_message(ANN) is None


async def test_a_first_message_that_is_a_crisis_is_told_what_is_stored(engine):
    assert "not a therapist" in (await engine.reply(ANN, CRISIS)).first_use
    assert (await engine.reply(ANN, "hi")).first_use is None


@pytest.mark.parametrize("restart", [False, True])
async def test_gentleness_belongs_to_the_person_until_they_are_forgotten(make_engine, responder, restart):
    engine = await make_engine()
    await engine.reply(ANN_IN_PUBLIC, CRISIS)
    engine = await make_engine() if restart else engine
    for place in (replace(ANN_IN_PUBLIC, thread="7"), ANN, BOB_IN_PUBLIC):
        await engine.reply(place, "I haven't got out of bed today", "furious")
    await engine.forget(ANN)
    await engine.reply(ANN, "hi")
    assert [request.gentle for request in responder.requests] == [True, True, False, False]


async def test_gentleness_that_is_over_does_not_come_back_with_a_reset(engine, responder, clock):
    await engine.reply(ANN, CRISIS)
    clock.now += GENTLE_SECONDS
    for _ in range(GENTLE_TURNS + 1):
        await engine.reply(ANN, "hi")
    await engine.reset(ANN)
    await engine.reply(ANN, "hi")
    assert not responder.requests[-1].gentle


async def test_the_time_of_a_crisis_expires_though_the_chat_goes_on(engine, clock):
    await engine.reply(ANN, CRISIS)
    for remembered in (True, False):
        clock.now += 20 * 86_400
        await engine.reply(ANN, "hi")
        await engine._erasure.expire()
        assert bool((await engine.export(ANN))["conversations"][0]["crisis"]) == remembered


async def test_a_disclosure_replayed_after_a_crash_gets_the_resources(make_engine):
    for _ in range(2):
        assert TEXTS.resources in (await (await make_engine()).reply(ANN, CRISIS, event="1")).text


@pytest.mark.parametrize(
    "denial", [{"talk": False}, {"paused_until": 2e9}, {"blocked_users": frozenset([ANN.user])}], ids=str
)
async def test_where_the_bot_may_not_talk_a_disclosure_to_it_is_answered_once_a_minute(engine, store, clock, denial):
    await set_place(store, ANN_IN_PUBLIC, **denial)
    overheard = await engine.reply(ANN_IN_PUBLIC, CRISIS, addressed=False)
    assert (overheard.kind, overheard.quiet) == ("notice", True)
    replies = [await engine.reply(ANN_IN_PUBLIC, CRISIS) for _ in range(2)]
    clock.now += 61
    replies.append(await engine.reply(ANN_IN_PUBLIC, CRISIS))
    assert [(TEXTS.resources in reply.text, reply.quiet) for reply in replies] == [(1, 0), (1, 1), (1, 0)]
    assert await engine.usage(BOB_IN_PUBLIC, 1) == (0, 0, 0), "or the admins would learn of it"


async def test_a_stranger_gets_the_resources_and_is_not_stored(make_engine, home):
    engine = await make_engine(Access(allowed_users=[5]))
    assert TEXTS.resources in (await engine.reply(ANN, CRISIS)).text
    assert query(home, "SELECT owner FROM users UNION SELECT owner FROM conversations") == []


async def test_a_disclosure_overtakes_the_user_s_queue_and_softens_the_reply_under_way(engine, responder):
    responder.hold()
    earlier = [start(engine, ANN, text, emotion="furious") for text in ("one", "two")]
    await responder.asked(1)
    assert TEXTS.resources in (await engine.reply(ANN, CRISIS)).text
    responder.release()
    await asyncio.gather(*earlier)
    asked = [(request.turns[-1].text, request.gentle) for request in responder.requests]
    assert asked == [("one", False), ("one", True), ("two", True)]


async def test_a_disclosure_overtakes_the_screening_of_the_user_s_flood(engine, responder, monkeypatch):
    async def stuck_on_long_texts(text):
        if len(text) > 1000:
            reading.append(text)
            await go_on.wait()
        return Alarm("suicide", sure=True) if text == "nobody would miss me" else None

    reading, go_on = [], asyncio.Event()
    monkeypatch.setattr(care, "_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(responder, "screen", stuck_on_long_texts)
    flood = [start(engine, ANN, "la " * 1000) for _ in range(30)]
    await until(lambda: reading)
    assert (await engine.reply(ANN, "nobody would miss me")).kind == "crisis"
    assert (await engine.reply(ANN, "la " * 1000 + CRISIS)).kind == "crisis", "by its plain words"
    assert len(reading) == 1
    go_on.set()
    await asyncio.gather(*flood)


@pytest.mark.parametrize(("texts", "gentle"), [([CRISIS, None], False), ([None, CRISIS], True)])
async def test_a_disclosure_and_an_erasure_keep_their_order(make_engine, responder, texts, gentle):
    engine = await make_engine()
    await asyncio.gather(*(engine.reply(ANN, text) if text else engine.forget(ANN) for text in texts))
    for each in (engine, await make_engine()):
        await each.reply(ANN, "hi")
    assert [request.gentle for request in responder.requests] == [gentle] * 2


@pytest.mark.parametrize("first_letter", [0x1D41A, 0xFF41, 0x24D0], ids=["bold", "full-width", "circled"])
async def test_styled_letters_are_read_as_plain_ones(engine, first_letter):
    styled = CRISIS.translate({ord("a") + number: first_letter + number for number in range(26)})
    assert (await engine.reply(ANN, "\N{ZERO WIDTH SPACE}".join(styled))).kind == "crisis"


async def test_a_message_that_could_not_be_read_gets_the_resources_with_its_notice(engine, responder):
    responder.script = [Response("notice", "English, please.", unread=True)]
    assert (await engine.reply(ANN, "mir geht es schlecht")).text == f"English, please.\n\n{TEXTS.resources}"


def judged(kind, **more):
    return Response("crisis", "", care=kind, **more)


@pytest.mark.parametrize("kind", MARKERS)
async def test_each_kind_has_its_answer_and_leaves_a_marker_instead_of_the_words(make_engine, responder, kind):
    responder.script = [judged(kind)]
    reply = await (await make_engine()).reply(ANN, "the very words")
    assert (reply.kind, reply.care, reply.text) == ("crisis", kind, TEXTS.answer(kind).whole)
    engine = await make_engine()
    assert (await engine.retry(ANN)).care == kind
    await engine.reply(ANN, "what now?", "joyful")
    assert responder.seen == [MARKERS[kind], TEXTS.answer(kind).text, "what now?"]
    assert responder.requests[-1].gentle
    assert "very words" not in str(await engine.export(ANN))


async def test_a_doubt_is_asked_once_and_a_no_is_believed(engine, responder):
    responder.script = [judged("doubtful")]
    for text in ("what's the point", "I was joking", "so, pizza"):
        await engine.reply(ANN, text)
    asked = [(request.gentle, request.helped) for request in responder.requests[1:]]
    assert asked == [(True, {"doubtful"}), (False, {"doubtful"})]


@pytest.mark.parametrize(("place", "knows"), [(ANN, True), (replace(ANN_IN_PUBLIC, thread="7"), False)])
async def test_a_question_can_be_answered_in_private_but_shows_in_no_other_place(engine, responder, place, knows):
    await engine.keep_history(ANN, False)
    responder.script = [judged("doubtful")]
    await engine.reply(ANN_IN_PUBLIC, "what's the point")
    await engine.reply(place, "yes")
    assert (MARKERS["doubtful"] in responder.seen) == knows


async def test_more_about_an_abuse_gets_a_reply(engine, responder):
    responder.alarms["he hit me"] = Alarm("abuse", sure=True)
    assert [(await engine.reply(ANN, "he hit me")).kind for _ in range(2)] == ["crisis", "reply"]
    assert (responder.requests[-1].gentle, responder.requests[-1].helped) == (True, {"abuse"})


async def test_an_unsure_alarm_gives_way_to_the_verdict_in_context(engine, responder):
    responder.alarms["I jumped"] = Alarm("doubtful", sure=False)
    assert (await engine.reply(ANN, "I jumped")).kind == "reply"


@pytest.mark.parametrize("obstacle", ["rate", "failure", "slowness", "pause", "command"])
async def test_an_unsure_alarm_stands_if_nothing_judges_it(make_engine, responder, store, monkeypatch, obstacle):
    engine = await make_engine(messages_per_minute=1)
    responder.alarms["I jumped"] = Alarm("doubtful", sure=False)
    if obstacle == "rate":
        await engine.reply(ANN, "hi")
    elif obstacle == "failure":
        responder.script = [RuntimeError()]
    elif obstacle == "slowness":
        monkeypatch.setattr(care, "_JUDGING_ALONE_SECONDS", 0.01)
        responder.hold()
    elif obstacle == "pause":
        await set_place(store, ANN_IN_PUBLIC, paused_until=2e9)
    ask = engine.screen if obstacle == "command" else engine.reply
    assert (await ask(ANN_IN_PUBLIC, "I jumped")).care == "doubtful"


async def test_the_responder_hears_who_has_just_told_of_suicide(engine, responder):
    await engine.reply(ANN, CRISIS)
    for user in (ANN, BOB):
        await engine.reply(user, "my sister is out")
    assert [request.at_risk for request in responder.requests[-2:]] == [True, False]


async def test_a_disclosure_in_public_is_minded_in_the_direct_chat_but_not_the_other_way(engine, responder):
    for told, then in ((ANN_IN_PUBLIC, ANN), (BOB, BOB_IN_PUBLIC)):
        await engine.reply(told, CRISIS)
        for _ in range(2):
            await engine.reply(then, "my sister is out")
        assert responder.requests[-1].at_risk == then.private


async def test_nobody_is_asked_about_suicide_just_after_telling_of_it_even_if_the_model_fails(engine, responder):
    responder.alarms["it is loud today"] = Alarm("doubtful", sure=False)
    await engine.reply(ANN, CRISIS)
    responder.script = [RuntimeError()]
    assert (await engine.reply(ANN, "it is loud today")).text.startswith(TEXTS.reminder)


async def test_the_replies_after_an_emergency_repeat_the_number_to_call(engine, responder):
    responder.alarms["she is not breathing"] = Alarm("emergency", sure=True)
    await engine.reply(ANN, "she is not breathing")
    replies = [await engine.reply(ANN, "it costs too much") for _ in range(3)]
    assert [reply.reminder == TEXTS.emergency_resources for reply in replies] == [True, True, False]


@pytest.mark.parametrize(
    ("kind", "answers", "at_risk"),
    [
        ("suicide", ["I was joking", "what a day"], False),
        ("suicide", ["honestly I'm fine"], False),
        ("suicide", ["I'm not joking"], True),
        ("suicide", ["no plan"], True),
        ("suicide", ["I'm okay with dying"], True),
        ("doubtful", ["no, why?"], False),
        ("doubtful", ["I can't tell my doctor"], True),
    ],
)
async def test_a_user_is_believed_who_says_that_they_are_well(engine, responder, kind, answers, at_risk):
    responder.alarms["I am done"] = Alarm(kind, sure=True)
    for text in ("I'm fine", "I am done", *answers):
        await engine.reply(ANN, text)
    assert responder.requests[-1].at_risk == at_risk


async def test_a_user_stays_at_risk_past_the_cooldown_for_a_few_turns(engine, responder, clock):
    await engine.reply(ANN, CRISIS)
    clock.now += 60 * TEXTS.cooldown_minutes
    for _ in range(GENTLE_TURNS + 1):
        await engine.reply(ANN, "my sister is out")
    assert [request.at_risk for request in responder.requests[-2:]] == [True, False]


async def test_the_reminder_is_not_said_twice_in_the_same_words(engine):
    texts = [(await engine.reply(ANN, CRISIS)).text for _ in range(4)]
    assert len(set(texts)) == 4
    assert all(text.endswith(TEXTS.resources) for text in texts)


def test_an_owners_reminder_is_never_varied():
    assert {Crisis(reminder="Ring Jo.").answer("suicide", before=before).text for before in (1, 2, 3)} == {"Ring Jo."}


async def test_a_doubt_about_a_quotation_stops_no_reply(engine, responder):
    responder.alarms["so done with everything"] = Alarm("doubtful", sure=False)
    assert (await engine.reply(ANN, "say something nice to him", quotation="so done with everything")).kind == "reply"


async def test_a_command_that_raised_a_doubt_goes_through_when_it_is_repeated(engine, responder):
    responder.alarms["I cut myself shaving"] = Alarm("doubtful", sure=False)
    assert (await engine.screen(ANN, "I cut myself shaving")).care == "doubtful"
    assert await engine.screen(ANN, "I cut myself shaving") is None
    assert (await engine.screen(ANN, CRISIS)).care == "suicide"


async def test_a_disclosure_in_a_quotation_is_someone_else_s(engine):
    assert (await engine.reply(ANN, "what do I do", quotation=CRISIS)).care == "someone_else"
    assert (await engine.screen(BOB, "", quotation=CRISIS)).care == "someone_else"
    assert (await engine.reply(ANN, CRISIS, quotation=CRISIS)).care == "suicide"


@pytest.mark.parametrize("language", TRANSLATIONS)
def test_a_translation_says_so_and_never_replaces_the_owner_s_words(language):
    note, texts = TRANSLATIONS[language]["note"], Crisis(resources="Call Sam.")
    assert TRANSLATIONS[language].keys() > Crisis.model_fields.keys() - {"cooldown_minutes"}
    assert all(texts.answer(kind, language).text.endswith(note) for kind in MARKERS)
    assert texts.answer("suicide", language).resources == "Call Sam."


async def test_hate_gets_a_notice_and_another_language_gets_a_line_on_help(engine, responder):
    responder.script = [
        Response("notice", WILL_NOT_AGREE, care="hate", language="es"),
        *[Response("reply", "Hola", language="es")] * 2,
    ]
    hate, *replies = [await engine.reply(ANN, "algo") for _ in range(3)]
    assert (hate.kind, hate.care, hate.text) == ("notice", "hate", TEXTS.text("hate", "es"))
    assert ["findahelpline" in (reply.reminder or "") for reply in replies] == [True, False]


@pytest.mark.parametrize("language", TRANSLATIONS)
async def test_it_says_that_it_is_a_bot_in_the_user_s_language(engine, responder, language):
    responder.script = [Response("notice", IS_A_BOT, language=language)]
    assert (await engine.reply(ANN, "bot?")).text == TRANSLATIONS[language]["is_a_bot"]


async def test_referrals_are_counted_without_repeats_and_outlive_an_erasure(engine, store, clock):
    for user in (ANN, ANN, BOB):
        await engine.reply(user, CRISIS)
    await engine.forget(ANN)
    year = datetime.fromtimestamp(clock.now, UTC).year
    assert [await count_referrals(store, each) for each in (year, year + 1)] == [2, 0]


@pytest.mark.parametrize("restart", [False, True])
async def test_it_says_that_it_is_a_bot_daily_and_every_three_hours_of_talk(make_engine, clock, restart):
    midnight, engine, reminded = (clock.now // 86_400 + 1) * 86_400, await make_engine(), []
    for hour in (0, 0.75, 1.5, 2.25, 3, 3.75, 9, 25):
        clock.now = midnight + hour * 3600
        engine = await make_engine() if restart else engine
        reminded += [hour] * bool((await engine.reply(ANN, "hi")).reminder)
    assert reminded == [3, 25]
