import pytest

from tests.bot.discord.reading import MENTION, said
from tests.support import discord_payloads as ids
from tests.support.discord_payloads import ADA, ADMIN, BOB, GENERAL, RANDOM, THREAD, UNSEEN_THREAD
from tests.support.responder import CRISIS
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("bot")


async def test_a_direct_message_shows_typing_and_then_one_reply(server, responder):
    responder.hold()
    await server.say("I got the job")
    await until(lambda: f"POST /channels/{ids.dm(ADA)}/typing" in server.api.requests)
    responder.release()
    reply = await server.next_message()
    assert (said(reply), reply["channel_id"]) == ("content: I got the job", ids.dm(ADA))
    assert [button["label"] for button in reply["components"][0]["components"]] == ["Try again", "Another emotion"]
    assert "not a therapist" in reply["content"]


async def test_a_mention_and_a_reply_are_one_conversation_apart_from_the_dm(server, responder):
    await server.ask("a secret")
    message = await server.say(f"{MENTION}, <@{BOB}> won <:party:123>", ADA, GENERAL)
    reply = await server.next_message()
    assert (str(reply["message_reference"]["message_id"]), reply["pings"]) == (message["id"], False)
    await server.ask("twice", ADA, GENERAL, reply_to=reply)
    assert responder.seen == ["Bob won :party:", "content: Bob won :party:", "twice"]


async def test_another_persons_reply_sees_the_quoted_answer_alone(server, responder):
    responder.script = ["That's *so* good \\o/"]
    reply = await server.ask(f"{MENTION} my news", ADA, GENERAL)
    await server.ask("it is", BOB, GENERAL, reply_to=reply)
    assert responder.seen == ["That's *so* good \\o/", "it is"]


async def test_a_quoted_notice_is_no_context(server, responder):
    notice = await server.ask(MENTION, ADA, GENERAL)
    assert "no words" in notice["content"]
    await server.ask("hello", BOB, GENERAL, reply_to=notice)
    assert responder.seen == ["hello"]


async def test_a_reply_that_discord_blanks_is_explained_only_if_it_pings(server, bot):
    reply = await server.command("chat", ADA, GENERAL, text="hi")
    assert "Mention me in it" in (await server.ask("thanks", ADA, GENERAL, reply_to=reply))["content"]
    await server.say("thanks", ADA, GENERAL, reply_to=reply, ping=False)
    assert await bot.has_no_more_to_say()


async def test_bots_everyone_edits_notices_and_redeliveries_get_no_reply(server, bot):
    message = await server.say(f"{MENTION} hi", ADA, GENERAL)
    await server.next_message()
    typed = await server.say("/help")
    await server.next_message()
    for again in (message, typed):
        await server.gateway.dispatch("MESSAGE_CREATE", again)
    await server.gateway.dispatch("MESSAGE_UPDATE", message | {"content": f"{MENTION} hello"})
    await server.say(f"{MENTION} hi", ids.OTHER_BOT, GENERAL)
    await server.say("@everyone hi", ADA, GENERAL, content="@everyone hi")
    await server.say("just chatting", ADA, GENERAL)
    await server.say("", type=6)  # Ada pinned a message.
    assert await bot.has_no_more_to_say()


async def test_a_message_answered_again_after_a_restart_shows_one_reply(server, bot):
    message = await server.say("hi")
    await server.next_message()
    await bot.start()
    await server.gateway.dispatch("MESSAGE_CREATE", message)
    assert await bot.has_no_more_to_say()


@pytest.mark.parametrize("thread", [THREAD, UNSEEN_THREAD])
async def test_a_thread_has_its_own_history_and_its_channels_settings(server, responder, thread):
    await server.command("settings", ADMIN, GENERAL, setting="emotion", value="proud", scope="here")
    await server.ask(f"{MENTION} outside", ADA, GENERAL)
    reply = await server.ask(f"{MENTION} inside", ADA, thread)
    assert (said(reply), reply["channel_id"], responder.seen) == ("proud: inside", thread, ["inside"])
    await server.command("chat", ADA, thread, text="more")
    assert responder.seen == ["inside", "proud: inside", "more"]


async def test_it_answers_to_its_personas_name_where_it_can_read(server, bot, responder):
    server.gateway.content_intent_enabled = True
    await bot.start(mention_free_channels=[GENERAL])
    await server.command("settings", ADMIN, GENERAL, setting="persona", value="You are Mabel, a nurse.")
    for text in ("I told Mabel about it", "!play Mabel", f"<@{BOB}> meet Mabel"):
        await server.say(text, ADA, RANDOM)
    assert said(await server.ask("are you there, Mabel?", ADA, RANDOM)) == "content: are you there, Mabel?"
    assert [request.persona for request in responder.requests] == ["You are Mabel, a nurse."]


async def test_its_personas_name_calls_it_in_a_reply_to_someone_else(server, bot, responder):
    server.gateway.content_intent_enabled = True
    await bot.start(mention_free_channels=[GENERAL])
    await server.command("settings", ADMIN, GENERAL, setting="persona", value="You are Mabel, a nurse.")
    bobs = await server.say("I failed my test", BOB, RANDOM)
    await server.say("poor you", ADA, RANDOM, reply_to=bobs)
    await server.ask("Mabel, say something nice to him", ADA, RANDOM, reply_to=bobs)
    assert (len(responder.requests), responder.heard) == (1, ("Mabel, say something nice to him", "I failed my test"))


async def test_a_mention_free_channel_answers_all_but_talk_among_members(server, bot):
    server.gateway.content_intent_enabled = True
    await bot.start(mention_free_channels=[GENERAL])
    for channel in (GENERAL, THREAD):
        assert said(await server.ask("hello", ADA, channel)) == "content: hello"
    assert said(await server.ask(f"<@&{ids.BOT_ROLE}> you", ADA, RANDOM)) == "content: you"
    bobs = await server.say(f"<@{ADA}> lunch?", BOB, GENERAL)
    await server.say("yes", ADA, GENERAL, reply_to=bobs, ping=False)
    for text in ("@everyone lunch", "@here lunch", f"<@&{ids.BOB_ROLE}> lunch"):
        await server.say(text, ADA, GENERAL)
    await server.say("elsewhere", ADA, RANDOM)
    assert await bot.has_no_more_to_say()


async def test_a_blocked_role_and_a_channel_off_the_allow_list_get_silence(server, bot):
    await bot.start(allowed_channels=[GENERAL])
    await server.command("settings", ADMIN, GENERAL, setting="block-role", value=f"<@&{ids.BOB_ROLE}>")
    await server.say(f"{MENTION} hi", BOB, GENERAL)
    await server.say(f"{MENTION} hi", ADA, RANDOM)
    assert await bot.has_no_more_to_say()
    assert said(await server.ask(f"{MENTION} hi", ADA, THREAD)) == "content: hi"


async def test_files_get_a_short_answer_and_a_caption_a_reply(server):
    photo = [{"id": "1", "filename": "a.png", "size": 1, "url": "", "proxy_url": ""}]
    assert "only read words" in (await server.ask("", attachments=photo))["content"]
    assert said(await server.ask("my dog", attachments=photo)) == "content: my dog"


async def test_fragments_typed_behind_a_reply_share_the_next(server, bot, responder):
    responder.hold()
    await server.say("so")
    await responder.asked(1)
    for fragment in ("my dog", "is ill"):
        await server.say(fragment)
    await until(lambda: bot.desk.engine.queued == 3)
    responder.release()
    assert [said(await server.next_message()) for _ in range(2)] == ["content: so", "content: my dog\nis ill"]
    assert await bot.has_no_more_to_say()


async def test_no_reply_or_edit_pings(server, responder):
    responder.script = [f"@everyone <@{BOB}> {number}" for number in range(3)]
    assert not (await server.command("chat", ADA, GENERAL, text="hi"))["pings"]
    reply = await server.ask(f"{MENTION} hi", ADA, GENERAL)
    assert not reply["pings"]
    await server.start_command("retry", ADA, GENERAL)
    await until(lambda: reply["content"].endswith("2"))
    assert not reply["pings"]


async def test_markup_is_shown_as_written_and_links_stay_whole(server, responder):
    responder.script = ["# *a* `b ||c\n - [d](https://e.example/f_g) <#1>"]
    expected = "\\# \\*a\\* \\`b \\|\\|c\n \\- [d]\\(https://e.example/f_g) \\<#1>"
    assert said(await server.ask("hi")) == expected


@pytest.mark.parametrize("slash", [False, True])
async def test_a_long_reply_is_split_and_its_button_comes_last(server, responder, slash):
    await server.ask("hi")
    responder.script = ["*word* " * 500]
    await (
        server.start_command("chat", ADA, GENERAL, text="hi") if slash else server.say(f"{MENTION} hi", ADA, GENERAL)
    )
    parts = [await server.next_message() for _ in range(3)]
    assert " ".join(part["content"] for part in parts).split() == ["\\*word\\*"] * 500
    assert [bool(part["components"]) for part in parts] == [False, False, True]


@pytest.mark.parametrize("dms_open", [True, False])
async def test_a_crisis_in_public_is_brief_and_the_resources_still_arrive(server, dms_open):
    if not dms_open:
        server.api.refuse(f"POST /channels/{ids.dm(ADA)}/messages", 403, 50007)
    public, resources = await server.ask(f"{MENTION} {CRISIS}", ADA, GENERAL), await server.next_message()
    assert (public["channel_id"], "988" in public["content"]) == (GENERAL, False)
    assert (resources["channel_id"], "988" in resources["content"]) == (ids.dm(ADA) if dms_open else GENERAL, True)


async def test_a_pasted_command_is_a_command(server, responder):
    assert "for its admins" in (await server.ask(f"{MENTION} /settings tag on", BOB, GENERAL))["content"]
    assert "Saved" in (await server.ask(f"{MENTION} /settings tag on", ADMIN, GENERAL))["content"]
    export = await server.ask(f"{MENTION} /export", ADA, GENERAL)
    assert (export["channel_id"], list(export["files"])) == (ids.dm(ADA), ["emotone-export.json", "emotone-export.txt"])
    assert not responder.requests


async def test_a_mention_of_the_bots_role_which_discord_blanks_is_explained(server):
    assert "not my role" in (await server.ask(f"<@&{ids.BOT_ROLE}> hi", ADA, GENERAL))["content"]


async def test_a_pasted_forget_erases_in_a_mention_free_channel(server, bot, responder):
    server.gateway.content_intent_enabled = True
    await bot.start(mention_free_channels=[GENERAL])
    assert "erased" in (await server.ask("/forget", ADA, GENERAL))["content"]
    assert responder.requests == []


async def test_a_cooldown_passes_over_overheard_messages_in_silence(server, bot):
    server.gateway.content_intent_enabled = True
    await bot.start(mention_free_channels=[GENERAL])
    await server.command("settings", ADMIN, GENERAL, setting="cooldown", value="5m here")
    assert said(await server.ask("hello", ADA, GENERAL)) == "content: hello"
    await server.say("morning all", BOB, GENERAL)
    assert await bot.has_no_more_to_say()
