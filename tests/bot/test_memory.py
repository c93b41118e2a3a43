from tests.bot.outlet import DM, GROUP, NEIGHBOUR, RecordingOutlet, say
from tests.support.responder import CRISIS


async def test_notes_are_listed_privately_and_deleted_by_number_or_button(desk):
    await say(desk, DM, "/remember my secret")
    assert "nuts" not in (await say(desk, GROUP, "/remember I'm allergic to nuts")).text
    outlet = await say(desk, GROUP, "/memory")
    [listing] = outlet.whispered
    assert ("2. I'm allergic to nuts" in listing.text, "secret" in listing.text) == (True, False)
    assert not any("nuts" in answer.text for answer in outlet.sent)
    [delete] = listing.picker
    assert await desk.press(NEIGHBOUR, delete.action, RecordingOutlet())
    await desk.press(DM, delete.action, RecordingOutlet())
    await say(desk, DM, "/remember a later one")
    await desk.press(DM, delete.action, RecordingOutlet())
    assert [(note.number, note.text) for note in await desk.engine.kept_notes(DM)] == [
        (1, "my secret"),
        (2, "a later one"),
    ]
    await say(desk, DM, "/memory delete #1")
    assert [note.number for note in await desk.engine.kept_notes(DM)] == [2]


async def test_what_cannot_be_kept_or_deleted_is_explained(desk):
    for line in ("/remember", f"/remember {'word ' * 50}", "/memory delete", "/memory delete 7", "/memory delete all"):
        [answer] = (await say(desk, DM, line)).sent
        assert answer.kind == "error"
        assert "went wrong" not in answer.text
    for place in (DM, GROUP):
        care = (await say(desk, place, f"/remember {CRISIS}")).sent[0]
        assert (care.kind, "haven't kept that" in care.footnote) == ("crisis", True)
    assert await desk.engine.kept_notes(DM) == ()
