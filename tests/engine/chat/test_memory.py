"""Recall and kept notes. tests/cluster runs these on PostgreSQL too."""

import json
from dataclasses import replace
from datetime import UTC

import pytest

from emotone.engine._chat import notices
from emotone.engine._chat.markers import MARKERS
from emotone.engine._errors import NoteError
from emotone.engine._memory import recall
from emotone.engine._memory.search import Meaning
from emotone.engine._protocol import Response
from emotone.engine._store import history
from tests.engine.people import ANN, ANN_IN_PUBLIC, BOB, BOB_IN_PUBLIC
from tests.support.database import on_disk, query

DAY = 86_400
SISTER, WHERE = "my sister Ana is moving to Porto", "where is my sister moving?"
NUTS, ALLERGY = "I'm allergic to nuts", "what is my allergy?"
KEPT = f"They asked you to remember: {NUTS}"


@pytest.fixture
def notes_for(engine, responder):
    async def ask(conversation, text, engine=engine):
        assert (await engine.reply(conversation, text)).kind == "reply"
        return responder.requests[-1].notes

    return ask


async def test_it_recalls_beyond_the_context_also_after_a_restart(
    engine, make_engine, notes_for, responder, clock, monkeypatch
):
    monkeypatch.setattr(history, "HISTORY_STEP", 2)
    monkeypatch.setattr(recall, "_PAGE", 3)
    for text in ("hello", "nice weather", "I made soup", SISTER, "so tired", "time for bed", "good night", "zzz"):
        await engine.reply(ANN, text)
    clock.now += 3 * DAY
    for asked in (engine, await make_engine()):
        assert await notes_for(ANN, WHERE, asked) == (f"On Friday they said: {SISTER}",)
        assert SISTER not in responder.seen
        assert await notes_for(ANN, "do penguins have knees?", asked) == ()


async def test_recent_turns_are_searched_too_and_the_newer_fact_comes_last(engine, notes_for, responder, clock):
    await engine.reply(ANN, "I work at a bakery")
    clock.now += 8 * DAY
    await engine.reply(ANN, "I work at the post office now")
    clock.now += DAY
    notes = await notes_for(ANN, "where do I work?")
    assert notes == ("Last week they said: I work at a bakery", "Yesterday they said: I work at the post office now")
    assert responder.requests[-1].quoted_turns == ((notes[0], 0), (notes[1], 2))


async def test_it_finds_like_words_short_answers_and_the_part_of_a_long_message(engine, notes_for, responder):
    responder.script = ["Lovely. What is your rabbit called?"]
    for text in ("our puppy chewed the sofa", "Clover", f"{'The rain kept on. ' * 22}{SISTER}."):
        await engine.reply(ANN, text)
    assert "Earlier they said: our puppy chewed the sofa" in await notes_for(ANN, "what did my dog do?")
    clover = "Earlier they said: Clover (you had asked: What is your rabbit called?)"
    assert clover in await notes_for(ANN, "what's my rabbit's name?")
    [note] = await notes_for(ANN, WHERE)
    assert (SISTER in note, len(note) < 220) == (True, True)


OBLIQUE = {
    "Thirty years of fitting boilers and my knees know it": "what do I do for a living?",
    "Gerald the tortoise has escaped again": "remind me of my pet's name",
    "bread and pasta make me ill, it's coeliac": "which foods must I avoid",
}


async def test_it_recalls_what_is_asked_in_other_words(engine, make_engine, notes_for):
    for text in (*OBLIQUE, "I made soup", "good night"):
        await engine.reply(ANN, text)
    for asked in (engine, await make_engine()):
        for said, question in OBLIQUE.items():
            assert f"Earlier they said: {said}" in await notes_for(ANN, question, asked)


async def test_each_of_two_questions_gets_its_answer(engine, notes_for):
    await engine.reply(ANN, SISTER)
    await engine.remember(ANN, NUTS)
    assert set(await notes_for(ANN, f"{WHERE} {ALLERGY}")) == {KEPT, f"Earlier they said: {SISTER}"}


async def test_vectors_are_stored_encrypted_and_not_exported(engine, make_engine, notes_for, home, monkeypatch):
    said, question = next(iter(OBLIQUE.items()))
    await engine.reply(ANN, said)
    [vector] = (await engine.last_message(ANN)).words.vectors
    assert (vector in on_disk(home), "vectors" in json.dumps(await engine.export(ANN))) == (False, False)
    monkeypatch.setattr(recall.Recall, "_with_vectors", lambda _, entries: entries)
    assert await notes_for(ANN, question, await make_engine()) == (f"Earlier they said: {said}",)


async def test_what_was_stored_without_a_finder_is_found_by_words_and_later_by_meaning(make_engine, notes_for):
    without = await make_engine(meaning=None)
    said, question = next(iter(OBLIQUE.items()))
    for text in (said, SISTER):
        await without.reply(ANN, text)
    assert await notes_for(ANN, WHERE, without) == (f"Earlier they said: {SISTER}",)
    assert await notes_for(ANN, question, without) == ()
    assert await notes_for(ANN, question) == (f"Earlier they said: {said}",)


async def test_a_damaged_finder_is_reported_once_and_costs_only_the_meaning(make_engine, notes_for, tmp_path, caplog):
    (meaning := Meaning()).prepare(lambda: tmp_path).join()
    engine = await make_engine(meaning=meaning)
    await engine.reply(ANN, SISTER)
    assert await notes_for(ANN, WHERE, engine) == (f"Earlier they said: {SISTER}",)
    assert caplog.text.count("Delete that folder") == 1


async def test_a_short_answer_comes_with_its_question_from_beyond_the_context(
    engine, make_engine, notes_for, responder, monkeypatch
):
    monkeypatch.setattr(history, "HISTORY_STEP", 2)
    responder.script = ["Hello. Do you have a valid passport?"]
    for text in ("hello", "no", "I made soup", "so tired", "time for bed", "good night", "zzz"):
        await engine.reply(ANN, text)
    for asked in (engine, await make_engine()):
        notes = await notes_for(ANN, "did I get a passport?", asked)
        assert notes == ("Earlier they said: no (you had asked: Do you have a valid passport?)",)


async def test_a_short_answer_never_brings_a_care_question(engine, notes_for, responder):
    responder.script = [Response("crisis", "", care="doubtful")]
    await engine.reply(ANN, "the very words")
    await engine.reply(ANN, "just my chemistry exams")
    assert "Earlier they said: just my chemistry exams" in await notes_for(ANN, "what are my exams?")


async def test_the_day_is_that_of_the_users_time_zone(engine, notes_for, clock):
    await engine.reply(ANN, SISTER)
    await engine.set_time_zone(ANN, "Pacific/Honolulu")
    clock.now += 3 * DAY
    assert await notes_for(ANN, WHERE) == (f"On Thursday they said: {SISTER}",)


async def test_a_retried_message_does_not_recall_itself(engine, responder):
    await engine.reply(ANN, SISTER)
    await engine.reply(ANN, f"{WHERE} {'And so on. ' * 20} My sister loves Lisbon.")
    await engine.retry(ANN)
    assert responder.requests[-1].notes == responder.requests[-2].notes == (f"Earlier they said: {SISTER}",)


async def test_nothing_of_a_care_exchange_is_recalled(engine, make_engine, notes_for, responder):
    for kind in MARKERS:
        responder.script = [Response("crisis", "", care=kind)]
        await engine.reply(ANN, "the very words")
        await engine.reply(ANN, "not really")
    questions = ("did I mention suicide?", "what did I say about abuse?", "what was my medical emergency?")
    for asked in (engine, await make_engine()):
        for question in (*questions, "did I say that I may end my life?"):
            notes = " ".join(await notes_for(ANN, question, asked))
            assert not any(text in notes for text in (*MARKERS.values(), "not really", "very words"))


async def test_nothing_crosses_between_users_or_out_of_a_direct_chat(engine, notes_for, home):
    await engine.reply(ANN, SISTER)
    await engine.remember(ANN, NUTS)
    await engine.remember(ANN_IN_PUBLIC, "my locker is number 12")
    for stranger in (BOB, BOB_IN_PUBLIC, ANN_IN_PUBLIC, replace(ANN, platform="other")):
        assert await notes_for(stranger, WHERE) == await notes_for(stranger, ALLERGY) == ()
    places = (ANN, ANN_IN_PUBLIC, replace(ANN_IN_PUBLIC, channel="11"), BOB_IN_PUBLIC)
    assert [len(await notes_for(place, "which is my locker?")) for place in places] == [1, 1, 0, 0]
    await engine.delete_note(BOB, (await engine.kept_notes(ANN))[0])
    assert await notes_for(ANN, ALLERGY) == (KEPT,)
    assert b"allergic" not in on_disk(home)


async def test_reset_ends_recall_and_spares_the_notes(engine, notes_for):
    await engine.reply(ANN, SISTER)
    await engine.remember(ANN, NUTS)
    assert await notes_for(ANN, WHERE)
    await engine.reset(ANN)
    assert not engine._dialogue.recall._indexes
    assert await notes_for(ANN, WHERE) == ()
    assert await notes_for(ANN, "what did I ask you to remember?") == (KEPT,)
    assert [note["text"] for note in json.loads(json.dumps(await engine.export(ANN)))["notes"]] == [NUTS]


async def test_an_erasure_that_this_process_never_heard_of_still_ends_recall(engine, store, notes_for):
    await engine.reply(ANN, SISTER)
    assert await notes_for(ANN, WHERE)
    await store.history.reset(ANN)
    await engine.reply(ANN, NUTS)
    assert await notes_for(ANN, WHERE) == ()
    assert await notes_for(ANN, ALLERGY) == (f"Earlier they said: {NUTS}",)


@pytest.mark.parametrize("way", ["reset", "forget", "privacy off", "expiry"])
async def test_each_erasure_takes_what_the_privacy_page_says(engine, notes_for, responder, clock, home, way):
    await engine.set_persona(ANN, "You are Mabel, a nurse.")
    await engine.set_time_zone(ANN, "Asia/Tokyo")
    await engine.remember(ANN, NUTS)
    await engine.reply(ANN, SISTER, quotation="my cat died")
    assert await notes_for(ANN, WHERE)
    await engine.reply(ANN, "and this?", quotation="my dog died")
    responder.script = [Response("crisis", "", care="abuse")]
    await engine.reply(ANN, "the very words")
    columns = {
        "words": "SELECT words FROM exchanges",
        "notes": "SELECT text FROM kept_notes",
        "persona": "SELECT choice FROM conversations",
        "time zone": "SELECT value FROM notes WHERE name LIKE 'time zone%'",
        "crisis": "SELECT concern FROM conversations",
    }
    sealed = {name: [value for (value,) in query(home, statement)] for name, statement in columns.items()}
    if way == "expiry":
        clock.now += 31 * DAY
        await engine._erasure.expire()
    else:
        await (engine.keep_history(ANN, False) if way == "privacy off" else getattr(engine, way)(ANN))

    stays, disk = way == "reset", on_disk(home)
    left = {name for name, values in sealed.items() if any(value in disk for value in values)}
    assert left == (columns.keys() - {"words"} if stays else set())
    assert not (engine._dialogue.recall._indexes or engine._dialogue._last_quotes)
    assert await engine.retry(ANN) == notices.NOTHING_TO_RETRY
    assert (await notes_for(ANN, WHERE), responder.seen) == ((), [WHERE])
    assert await notes_for(ANN, ALLERGY) == (KEPT,) * stays
    request = responder.requests[-1]
    assert (request.gentle, bool(request.persona), bool(await engine.time_zone(ANN))) == (stays,) * 3


async def test_a_deleted_note_leaves_the_disk_and_the_cache(engine, notes_for, responder, home):
    await engine.remember(ANN_IN_PUBLIC, NUTS)
    assert await notes_for(ANN, ALLERGY) == (KEPT,)
    [(sealed,)] = query(home, "SELECT text FROM kept_notes")
    await engine.delete_note(ANN_IN_PUBLIC, *await engine.kept_notes(ANN_IN_PUBLIC))
    assert sealed not in on_disk(home)
    assert responder.requests[-1].cache_key in responder.forgotten
    assert await notes_for(ANN, ALLERGY) == ()


async def test_a_note_past_a_limit_is_refused(engine, monkeypatch):
    monkeypatch.setattr(history, "MOST_NOTES", 2)
    for text in ("one", "two", " two\n"):
        await engine.remember(ANN, text)
    await engine.keep_history(BOB, False)
    for user, text, why in (
        (ANN, "three", "at most 2"),
        (ANN, "x" * 201, "200"),
        (ANN, " ", "words"),
        (BOB, "a", "off"),
    ):
        with pytest.raises(NoteError, match=why):
            await engine.remember(user, text)
    assert [note.text for note in await engine.kept_notes(ANN)] == ["one", "two"]


async def test_notes_follow_a_group_to_its_new_id(engine):
    moved = replace(ANN_IN_PUBLIC, server="2")
    await engine.remember(ANN_IN_PUBLIC, "before")
    await engine.remember(moved, "after")
    await engine.reply(moved, SISTER)
    await engine.move_server("test", "1", "2")
    assert not engine._dialogue.recall._indexes, "no /forget would know the id that the merger ended"
    assert [note.text for note in await engine.kept_notes(moved)] == ["before", "after"]


@pytest.mark.parametrize(
    ("days", "wording"), [(0.4, "Earlier"), (15, "Two weeks ago"), (35, "Last month"), (90, "In October")]
)
def test_how_long_ago_is_worded(clock, days, wording):
    assert recall._when(clock.now - days * DAY, clock.now, UTC) == wording
