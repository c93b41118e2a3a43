import pytest

from emotone.bot._commands import COMMANDS
from emotone.engine import EMOTIONS
from tests.bot.discord.reading import MENTION, problems, said
from tests.support import discord_payloads as ids
from tests.support.discord_payloads import ADA, ADMIN, BOB, FOREIGN_CHANNEL, GENERAL, MODERATOR
from tests.support.responder import CRISIS
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("bot")


async def test_every_command_is_registered_for_servers_and_users(server):
    commands = {command["name"]: command for command in server.api.commands}
    assert commands.keys() == COMMANDS.keys()
    assert (commands["chat"]["integration_types"], commands["chat"]["contexts"]) == ([0, 1], [0, 1, 2])
    assert all(" " in option["description"] for each in commands.values() for option in each["options"])
    name, intensity = commands["emotion"]["options"]
    assert (name["name"], name["autocomplete"], name["required"]) == ("name", True, False)
    assert (intensity["name"], intensity["min_value"], intensity["max_value"]) == ("intensity", 1, 5)
    assert [choice["value"] for choice in commands["privacy"]["options"][0]["choices"]] == ["on", "off"]


async def test_autocomplete_fits_discord_and_reaches_every_emotion(server):
    assert len(await server.suggestions("emotion", name="")) == 25
    for emotion in EMOTIONS:
        assert emotion in await server.suggestions("emotion", name=emotion[:3])
    assert list(await server.suggestions("chat", emotion="proud+nost")) == ["proud+nostalgic"]


async def test_a_message_right_behind_emotion_is_answered_in_it(server, responder):
    await server.start_command("emotion", name="proud", intensity=5)
    await server.say("hi")
    assert "proud: hi" in [said(await server.next_message()) for _ in range(2)]
    assert responder.requests[0].target.intensity == 5


async def test_only_talk_is_public(server, caplog):
    assert not (await server.command("chat", ADMIN, GENERAL, text="hi"))["ephemeral"]
    answers = {name: await server.command(name, ADMIN, GENERAL) for name in ("mood", "export", "why")}
    answers["remember"] = await server.command("remember", ADMIN, GENERAL, text="tea")
    for name in COMMANDS.keys() - {"chat", "retry", *answers}:
        answers[name] = await server.command(name, ADMIN, GENERAL)
    assert all(answer["ephemeral"] for answer in answers.values())
    assert {each["ephemeral"] for each in server.api.messages.values() if "therapist" in each["content"]} == {True}
    assert answers["mood"]["files"]["emotone-mood.png"].startswith("\x89PNG")
    assert "content: hi" in answers["export"]["files"]["emotone-export.json"]
    assert not problems(caplog)


async def test_a_mistake_in_a_public_command_is_shown_to_its_user_alone(server):
    answer = await server.command("chat", ADA, GENERAL, text="hi", emotion="prowd")
    assert ("proud" in answer["content"], answer["ephemeral"]) == (True, True)
    assert list(server.api.messages.values()) == [answer]


async def test_a_crisis_by_command_gets_its_resources_ephemerally(server):
    public, resources = await server.command("chat", ADA, FOREIGN_CHANNEL, text=CRISIS), await server.next_message()
    assert [(each["ephemeral"], "988" in each["content"]) for each in (public, resources)] == [(0, 0), (1, 1)]


@pytest.mark.parametrize(
    ("channel", "admin", "member"),
    [(GENERAL, ADMIN, MODERATOR), (FOREIGN_CHANNEL, ADMIN, BOB), (ids.GROUP_DM, ADA, BOB)],
)
async def test_settings_are_for_admins_and_live_at_once(server, channel, admin, member):
    refusal = await server.command("settings", member, channel, setting="emotion", value="angry")
    assert "for its admins" in refusal["content"]
    await server.command("settings", admin, channel, setting="emotion", value="caring")
    assert said(await server.command("chat", member, channel, text="hi")) == "caring: hi"


@pytest.mark.parametrize("channel", ids.USER_INSTALL_PLACES)
async def test_a_user_install_works_through_the_interaction_and_never_sees_the_dm(server, responder, channel):
    await server.ask("a secret")
    reply = await server.command("chat", ADA, channel, text="hi", emotion="joyful")
    assert (said(reply), responder.seen) == ("joyful: hi", ["hi"])
    await server.start_command("retry", ADA, channel, emotion="sad")
    await until(lambda: said(reply) == "sad: hi")
    await server.press(reply, "Remove")
    await until(lambda: reply["id"] not in server.api.messages)
    assert not [request for request in server.api.requests if f"/channels/{channel}" in request]


@pytest.mark.parametrize("by_command", [False, True])
async def test_retry_edits_in_place_and_leaves_no_trace(server, bot, by_command):
    if by_command:
        reply = await server.command("chat", ADA, GENERAL, text="hi")
        server.api.refuse(f"PATCH /webhooks/.*/{reply['id']}", 401, 50027)  # Its token has expired.
    else:
        reply = await server.ask(f"{MENTION} hi", ADA, GENERAL)
    retry = await server.start_command("retry", ADA, GENERAL, emotion="sad")
    await until(lambda: "callback" in retry)
    await bot.stop()
    left = [each for each in server.api.messages.values() if "not a therapist" not in said(each)]
    assert [(each["id"], said(each)) for each in left] == [(reply["id"], "sad: hi")]


async def test_retry_sends_anew_when_the_reply_is_gone(server):
    del server.api.messages[(await server.ask("hi"))["id"]]
    assert said(await server.command("retry", emotion="sad")) == "sad: hi"


@pytest.mark.parametrize("remover", [ADA, MODERATOR])
async def test_a_reply_is_removed_by_its_user_or_a_moderator_even_after_a_restart(server, bot, remover):
    reply = await server.ask(f"{MENTION} hi", ADA, GENERAL)
    await bot.start()
    await server.press(reply, "Remove", BOB)
    refusal = await server.next_message()
    assert (refusal["ephemeral"], "Only the person" in refusal["content"]) == (True, True)
    assert said(server.api.messages[reply["id"]]) == "content: hi"
    await server.press(reply, "Remove", remover)
    await until(lambda: reply["id"] not in server.api.messages)


async def test_the_picker_offers_every_emotion_and_outlives_a_restart(server, bot):
    picker = await server.command("emotion")
    *menus, auto = [row["components"][0] for row in picker["components"]]
    assert sorted(option["label"] for menu in menus for option in menu["options"]) == sorted(EMOTIONS)
    assert (menus[2]["placeholder"].startswith("😢 Sad: sad, devastated"), auto["label"]) == (True, "auto")
    await bot.start()
    await server.press(picker, "trusting")
    assert (await server.next_message())["ephemeral"]
    assert said(await server.ask("hi")) == "trusting: hi"


async def test_commands_are_acknowledged_and_answered_while_the_model_is_busy(server, responder):
    responder.hold()
    chat = await server.start_command("chat", text="hi")
    await responder.asked(1)
    await until(lambda: "callback" in chat)
    assert "/emotion" in (await server.command("help"))["content"]
    responder.release()
    assert said(await server.next_message()) == "content: hi"


async def test_a_redelivered_command_runs_once(server, bot):
    interaction = await server.start_command("help")
    await server.next_message()
    await server.gateway.dispatch("INTERACTION_CREATE", interaction)
    assert await bot.has_no_more_to_say()
    assert sum(request.endswith(f"{interaction['token']}/callback") for request in server.api.requests) == 1


async def test_a_crisis_with_an_unknown_emotion_still_gets_its_resources(server):
    await server.command("chat", ADA, GENERAL, text=CRISIS, emotion="hopeless")
    assert "988" in (await server.next_message())["content"]


async def test_allowed_emotions_a_cooldown_and_a_pause_are_live_at_once(server):
    await server.command("settings", ADMIN, GENERAL, setting="emotions", value="caring")
    assert "allow only" in (await server.command("emotion", ADA, GENERAL, name="furious"))["content"]
    await server.command("settings", ADMIN, GENERAL, setting="cooldown", value="1h")
    await server.ask(f"{MENTION} hi", ADA, GENERAL)
    assert "cooldown" in (await server.ask(f"{MENTION} hi", BOB, GENERAL))["content"]
    await server.command("settings", ADMIN, GENERAL, setting="pause", value="1h")
    assert "paused" in (await server.command("chat", ADA, GENERAL, text="hi"))["content"]


async def test_two_options_typed_into_one_field_are_read_as_two(server, responder):
    await server.command("emotion", name="proud 4")
    await server.ask("hi")
    assert (responder.requests[0].target.name, responder.requests[0].target.intensity) == ("proud", 4)


async def test_a_note_is_kept_and_deleted_from_a_menu(server):
    for number in range(2):
        await server.command("remember", text=f"note {number}")
    await server.press(await server.command("memory"), "Delete 1")
    assert "deleted this note: note 0" in said(await server.next_message())
