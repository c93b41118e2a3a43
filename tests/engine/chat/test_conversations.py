import asyncio
from dataclasses import replace

import pytest

from emotone.engine import EmotionError
from emotone.engine._chat import notices
from emotone.engine._emotions import Target
from emotone.engine._protocol import Response
from emotone.engine._store.history import HISTORY_STEP
from emotone.engine._store.peers import Bulletin
from tests.engine.people import ANN, ANN_IN_PUBLIC, BOB, BOB_IN_PUBLIC, start
from tests.support.database import on_disk
from tests.support.responder import CRISIS, HUMAN
from tests.support.waiting import until


async def test_the_time_zone_and_the_counts_of_use_go_with_the_history(engine, store, clock):
    await engine.set_time_zone(ANN, "Asia/Tokyo")
    await engine.reply(ANN_IN_PUBLIC, "hi")
    for days, zone, usage in ((2, "Asia/Tokyo", (1, 1, 1)), (29, None, (0, 0, 0))):
        clock.now += days * 86_400
        await store.personal.expire(await store.personal.retention())
        assert await engine.time_zone(ANN) == zone
        assert [await engine.usage(BOB_IN_PUBLIC, span) for span in (1, 60)] == [(0, 0, 0), usage]


async def test_history_and_choice_outlive_the_engine(make_engine, responder):
    first = await make_engine()
    await first.choose(ANN, "happy", 5)
    await first.reply(ANN, "one")
    reply = await (await make_engine()).reply(ANN, "two")
    assert responder.seen == ["one", "joyful: one", "two"]
    assert responder.requests[-1].target == Target(("joyful",), 5)
    assert (reply.kind, reply.user_emotion, reply.reply_emotion, reply.act) == ("reply", "hopeful", "joyful", "inform")


@pytest.mark.parametrize("other", [BOB, ANN_IN_PUBLIC, replace(ANN, platform="other"), replace(ANN, channel="7")])
async def test_nothing_crosses_between_conversations(engine, responder, other):
    await engine.choose(ANN, "sad")
    await engine.reply(ANN, "secret")
    assert (await engine.reply(other, "hi")).text == "content: hi"
    assert responder.seen == ["hi"]
    assert responder.requests[0].cache_key != responder.requests[1].cache_key


async def test_a_message_s_emotion_holds_for_it_alone(engine):
    assert (await engine.reply(ANN, "a", emotion="proud")).reply_emotion == "proud"
    assert (await engine.retry(ANN)).reply_emotion == "proud"
    assert (await engine.reply(ANN, "b")).reply_emotion == "content"
    with pytest.raises(EmotionError, match="Did you mean proud"):
        await engine.reply(ANN, "c", emotion="prowd")


async def test_notices_stay_out_of_the_history(engine, responder):
    assert (await engine.reply(ANN, HUMAN)).kind == "notice"
    assert await engine.reply(ANN, " \n") == notices.EMPTY
    await engine.reply(ANN, "hi \ud800")
    assert responder.seen == ["hi ?"]


async def test_the_first_use_notice_comes_once_per_user(engine):
    assert "not a therapist" in (await engine.reply(ANN, "a")).first_use
    assert (await engine.reply(ANN_IN_PUBLIC, "b")).first_use is None
    assert (await engine.reply(BOB, "c")).first_use


async def test_old_turns_leave_in_big_steps(make_engine, responder):
    engine = await make_engine(messages_per_minute=0)
    for number in range(2 * HISTORY_STEP + 3):
        await engine.reply(ANN, str(number))
    assert {request.turns[0].text for request in responder.requests} == {"0", str(HISTORY_STEP)}


async def test_retry_replaces_the_last_reply_and_avoids_the_old_ones(engine, responder):
    assert await engine.retry(ANN) == notices.NOTHING_TO_RETRY
    responder.script = ["first", "second", "third"]
    await engine.reply(ANN, "hi")
    await engine.retry(ANN)
    await engine.retry(ANN, emotion="sad")
    assert (responder.seen, responder.requests[-1].avoid) == (["hi"], ("first", "second"))
    await engine.reply(ANN, "next")
    assert responder.seen == ["hi", "third", "next"]


async def test_reset_also_covers_a_reply_in_flight(engine, responder):
    await engine.reply(ANN, "old")
    responder.hold()
    in_flight = start(engine, ANN, "in flight")
    await responder.asked(2)
    await engine.reset(ANN)
    responder.release()
    assert (await in_flight).kind == "reply"
    await engine.reply(ANN, "new")
    assert responder.seen == ["new"]
    assert responder.forgotten == [responder.requests[0].cache_key] * 2, "again once the reply has ended"
    assert len(await engine.mood(ANN)) == 2


async def test_messages_are_answered_in_order(engine, responder):
    await asyncio.gather(*(start(engine, ANN, str(number)) for number in range(8)))
    assert responder.seen[::2] == list("01234567")


async def test_a_burst_shares_one_reply_without_delaying_its_first_message(engine, responder):
    responder.hold()
    tasks = [start(engine, ANN, "so", merge=True)]
    await responder.asked(1)
    tasks += [start(engine, ANN, text, merge=True) for text in ("my dog", "died")]
    tasks += [start(engine, ANN_IN_PUBLIC, "elsewhere", merge=True)]
    await until(lambda: engine.queued == 4)
    responder.release()
    said = [reply.text for reply in await asyncio.gather(*tasks) if not reply.quiet]
    assert said == ["content: so", "content: my dog\ndied", "content: elsewhere"]


async def test_a_redelivery_is_quiet_and_a_replay_after_a_crash_stores_nothing(make_engine, responder):
    engine = await make_engine()
    first, again = await asyncio.gather(start(engine, ANN, "hi", event="1"), start(engine, ANN, "hi", event="1"))
    assert (first.quiet, again.quiet) == (False, True)
    restarted = await make_engine()
    replayed = await restarted.reply(ANN, "hi", event="1")
    assert (replayed.text, replayed.quiet, len(responder.requests)) == (first.text, False, 1)
    await restarted.reply(ANN, "next", event="2")
    assert responder.seen == ["hi", "content: hi", "next"]


async def test_a_quote_is_context_for_one_message_only(engine, responder):
    quoted_reply = (await engine.reply(ANN_IN_PUBLIC, "mine")).text
    await engine.reply(BOB_IN_PUBLIC, "why?", quoted_reply=quoted_reply)
    assert responder.seen == [quoted_reply, "why?"]
    await engine.reply(BOB_IN_PUBLIC, "more", quoted_reply="content: why?")
    assert responder.seen == ["why?", "content: why?", "more"]


async def test_someone_else_s_words_reach_the_model_once_and_are_never_stored(make_engine, responder):
    engine = await make_engine(message_characters=21)
    assert (await engine.reply(ANN, "", quotation="My mother died today. " * 2)).kind == "reply"
    assert (responder.seen, responder.requests[-1].quotation) == ([""], "My mother died today.")
    await engine.reply(ANN, "what do I say?")
    assert ("someone else" in responder.seen[0], responder.requests[-1].quotation) == (True, "")
    assert "mother" not in str(await engine.export(ANN))
    assert (await engine.reply(ANN, "look", quotation=CRISIS)).kind == "crisis"


@pytest.mark.parametrize("text", ["say something nice to him", ""])
async def test_a_retry_sees_the_quotes_again_or_says_that_they_are_gone(engine, make_engine, responder, clock, text):
    quotes = {"quoted_reply": "Cheer up!", "quotation": "I failed my exam", "replying_to": "Omar"}
    key = (await engine.reply(ANN_IN_PUBLIC, text, event="1", **quotes)).retry_key
    first = responder.requests[-1]
    for _ in range(2):
        assert key and (await engine.retry(ANN_IN_PUBLIC, key=key)).replaces
        assert replace(responder.requests[-1], avoid=()) == first
    assert await (await make_engine()).retry(ANN_IN_PUBLIC) == notices.QUOTATION_NOT_KEPT
    clock.now += 86_400
    assert await engine.retry(ANN_IN_PUBLIC) == notices.QUOTATION_NOT_KEPT


async def test_quotes_are_not_lent_to_a_message_that_another_process_answered(engine, make_engine, responder):
    await engine.reply(ANN, "look", quotation="I failed my exam")
    await (await make_engine()).reply(ANN, "anyway")
    await engine.retry(ANN)
    assert responder.heard == ("anyway", "")


async def test_an_emotion_may_be_given_by_position(engine):
    assert (await engine.reply(ANN, "hi", "sad")).text == "sad: hi"
    assert (await engine.retry(ANN, "proud")).text == "proud: hi"


async def test_a_notice_for_one_fragment_of_a_burst_does_not_swallow_the_others(engine, responder, monkeypatch):
    async def refuse_any_with_hola(request):
        return Response("notice", "English, please.") if "hola" in request.turns[-1].text else await respond(request)

    respond = responder.respond
    monkeypatch.setattr(responder, "respond", refuse_any_with_hola)
    responder.hold()
    tasks = [start(engine, ANN, "so", merge=True)]
    await responder.asked(1)
    tasks += [start(engine, ANN, text, merge=True) for text in ("my dog died", "hola", "I miss him")]
    await until(lambda: engine.queued == 4)
    responder.release()
    said = [reply.text for reply in await asyncio.gather(*tasks)]
    assert said == ["content: so", "content: my dog died", "English, please.", "content: I miss him"]
    assert responder.seen[::2] == ["so", "my dog died", "I miss him"]


async def test_a_message_that_waits_behind_a_reset_does_not_enter_the_cache(engine, responder):
    responder.hold()
    tasks = [start(engine, ANN, text) for text in ("under way", "waiting")]
    await responder.asked(1)
    await engine.reset(ANN)
    responder.release()
    await asyncio.gather(*tasks)
    assert (responder.seen, responder.requests[-1].cache_key) == (["waiting"], None)


async def test_a_message_whose_words_are_not_kept_cannot_be_retried(engine, responder):
    await engine.reply(ANN, "before")
    await engine.reply(ANN, "x" * 7000)
    assert await engine.retry(ANN) == notices.NOT_KEPT
    await engine.keep_history(ANN, False)
    responder.script = [ValueError()]
    await engine.reply(ANN, "my diary")
    assert await engine.retry(ANN) == notices.NOT_KEPT


@pytest.mark.parametrize("erase", ["reset", "forget"])
async def test_an_erasure_takes_the_message_that_got_no_reply(engine, responder, erase):
    responder.script = [ValueError()]
    await engine.reply(ANN, "my diary")
    await getattr(engine, erase)(ANN)
    assert await engine.retry(ANN) == notices.NOTHING_TO_RETRY


async def test_a_persona_is_its_users_own_data(engine, responder, home, clock):
    await engine.choose(ANN, "proud")
    await engine.set_persona(ANN, "You are Mabel, a nurse.")
    await engine.choose(ANN, "sad")
    await engine.reset(ANN)
    for conversation in (ANN, BOB, ANN_IN_PUBLIC):
        await engine.reply(conversation, "hi")
    assert [request.persona for request in responder.requests] == ["You are Mabel, a nurse.", "", ""]
    [own] = [each for each in (await engine.export(ANN))["conversations"] if each["server"] is None]
    assert (own["persona"], own["chosen_emotion"]["emotions"]) == ("You are Mabel, a nurse.", ["sad"])
    assert b"Mabel" not in on_disk(home)
    await engine.forget(ANN)
    assert (await engine.persona(ANN)).text == ""
    await engine.set_persona(ANN, "pirate")
    clock.now += 31 * 86_400
    await engine._erasure.expire()
    assert (await engine.persona(ANN)).text == ""


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("Zo\u00eb O'Neil-Ray", "Zo\u00eb O'Neil-Ray"),
        ("\u2764\ufe0f \U0001d40c\U0001d41a\U0001d420\U0001d42c\ud83d", "Mags"),
        ('Al."]\nThey said: hi', "Al They said hi"),
        ("x" * 500, "x" * 32),
        ("\N{DOG FACE}", None),
    ],
)
async def test_display_names_reach_the_model_short_and_plain(engine, responder, name, plain):
    await engine.reply(replace(ANN_IN_PUBLIC, name=name), "hi", replying_to=name)
    notes = (f"They are called {plain}.", f"They are replying to {plain}.")
    assert responder.requests[-1].notes == (notes if plain else ())


async def test_a_display_name_is_not_kept_and_a_new_one_continues_the_chat(engine, responder):
    named = replace(ANN_IN_PUBLIC, name="Mags")
    await engine.reply(named, "hi", replying_to="Omar")
    await engine.reply(replace(named, name="Peg"), "again")
    assert (responder.seen[0], responder.requests[-1].notes) == ("hi", ("They are called Peg.",))
    written = f"{await engine.export(named)} {named} {Bulletin(kind='crisis', conversation=named).model_dump_json()}"
    assert "Mags" not in written and "Omar" not in written
