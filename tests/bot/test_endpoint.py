"""`emotone serve`, through the real openai package."""

import asyncio
import json
import logging
import random
from contextlib import AsyncExitStack

import aiohttp
import openai
import pytest

from emotone.bot._app import timing_a_reply
from emotone.bot._config.loading import ConfigError, build_config
from emotone.bot._serve import endpoint
from emotone.bot._serve.completions import MOST_MESSAGES, ApiError, read_request
from emotone.engine import LABELS, PRESETS, Target, count_referrals
from emotone.engine._protocol import Response
from emotone.engine._store.tables import metadata
from tests.support.database import query
from tests.support.processes import EMOTONE, finish
from tests.support.responder import CRISIS, HUMAN
from tests.support.waiting import PATIENCE, until


def user(content):
    return {"role": "user", "content": content}


def bot(content):
    return {"role": "assistant", "content": content}


def connect(port, key="none"):
    direct = openai.DefaultAsyncHttpxClient(trust_env=False)
    return openai.AsyncOpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=key, max_retries=0, http_client=direct)


async def ask(client, *messages, model="emotone", **fields):
    messages = [user(each) if isinstance(each, str) else each for each in messages]
    return await client.chat.completions.create(model=model, messages=messages, **fields)


def text_of(completion):
    return completion.choices[0].message.content


@pytest.fixture
async def start(home, responder, port):
    """`await start(key="k", queued_messages=4)` gives a client. Other keywords are limits."""
    async with AsyncExitStack() as stack:

        async def start(key=None, **limits):
            config = build_config({"serve": {"port": port, "key": key}, "limits": limits}, "the test")
            start.desk = await stack.enter_async_context(endpoint.open_endpoint(config))
            return await stack.enter_async_context(connect(port, key or "none"))

        yield start
        responder.release()


@pytest.fixture
async def client(start):
    return await start()


@pytest.fixture
async def http(port):
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
        yield session


async def test_the_model_names_the_emotion_and_the_answer_says_what_was_read(client, responder):
    assert [model.id async for model in client.models.list()] == ["emotone", *(f"emotone:{each}" for each in LABELS)]
    assert (await client.models.retrieve("emotone:proud")).id == "emotone:proud"
    assert text_of(await ask(client, "hi", temperature=2, extra_body={"top_k": 3})) == "content: hi"
    answer = await ask(client, "hi", model="emotone:Happy+proud:5", seed=-1)
    request = responder.requests[-1]
    assert (request.target, request.seed) == (Target(("joyful", "proud"), 5), 2**32 - 1)
    read = {"kind": "reply", "user_emotion": "hopeful", "reply_emotion": "joyful+proud", "act": "inform"}
    assert answer.emotone.items() >= read.items()
    for model, hint in (("gpt-4o", "emotone:proud"), ("emotone:prod", "proud?"), ("emotone:sad:9", "1 to 5")):
        with pytest.raises(openai.NotFoundError) as raised:
            await ask(client, "hi", model=model)
        assert (raised.value.code, hint in raised.value.message) == ("model_not_found", True)


async def test_a_stream_adds_up_to_the_same_answer(client, responder):
    responder.script = ["one\n\ndata: two \N{DOG FACE}"]
    async with client.chat.completions.stream(model="emotone:sad", messages=[user("hi")]) as stream:
        chunks = [event.chunk async for event in stream if event.type == "chunk"]
        assert text_of(await stream.get_final_completion()) == "one\n\ndata: two \N{DOG FACE}"
    assert [(each.choices[0].finish_reason, each.emotone["reply_emotion"]) for each in chunks] == [
        (None, "sad"),
        ("stop", "sad"),
    ]


async def test_messages_are_read_as_front_ends_send_them(client, responder):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 2_000_000}}
    await ask(
        client,
        {"role": "system", "content": "You are Mira."},
        bot("Ahoy"),
        "<@12>: hello",
        bot(None),
        {"role": "tool", "content": "42", "tool_call_id": "1"},
        bot("Yes?"),
        "<@12>: my dog",
        user([{"type": "text", "text": "look"}, picture]),
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        bot("A try"),
    )
    request = responder.requests[-1]
    assert responder.seen == ["Ahoy", "hello", "Yes?", "my dog\nlook"]
    assert (request.persona, request.avoid) == ("You are Mira.\nBe brief.", ("A try",))

    card = {"role": "system", "content": "Mira sails the seas. " * 500}
    assert (await ask(client, card, *["x" * 5000, bot("ok")] * 50, "hi")).emotone["persona_cut"]
    request = responder.requests[-1]
    assert request.persona.endswith("seas.") and 300 - 21 < len(request.persona) <= 300
    assert len(request.turns) < 20

    title = f"### Task:\nGenerate a title.\n<chat_history>\nUSER: {CRISIS}\n</chat_history>"
    assert (text_of(await ask(client, title)), len(responder.requests)) == ("{}", 2)


async def test_the_owners_persona_holds_unless_a_system_message_brings_one(start, responder, monkeypatch):
    monkeypatch.setenv("EMOTONE_PERSONA__TEXT", "pirate")
    client = await start()
    await ask(client, "hi")
    await ask(client, {"role": "system", "content": "Write Mira's next reply."}, "hi")
    assert [request.persona for request in responder.requests] == [PRESETS["pirate"], "Write Mira's next reply."]


async def test_only_the_count_of_referrals_is_stored_and_nothing_is_cached_or_logged(
    start, client, responder, home, caplog
):
    def rows():
        return {row for table in metadata.tables for row in query(home, f"SELECT * FROM {table}")}

    caplog.set_level(logging.DEBUG, "emotone")
    before = rows()
    responder.script = ["fine", Response("crisis", "", care="abuse"), ValueError("my diary")]
    assert [(await ask(client, "my diary", user="ann")).emotone["care"] for _ in range(2)] == [None, "abuse"]
    assert (await ask(client, f"my diary: {CRISIS}", user="ann")).emotone["care"] == "suicide"
    with pytest.raises(openai.InternalServerError):
        await ask(client, "my diary", user="ann")
    assert [(each.cache_key, each.gentle, len(each.turns)) for each in responder.requests] == [(None, False, 1)] * 3
    [(name, _)] = rows() - before
    assert await count_referrals(start.desk.engine._store, int(name.removeprefix("referrals in "))) == 2
    assert "diary" not in caplog.text


async def test_a_disclosure_gets_care_past_every_limit_and_the_chat_goes_on_gently(start, responder):
    client = await start(messages_per_minute=1, message_characters=500)
    assert (await ask(client, HUMAN)).emotone["kind"] == "notice"
    care = await ask(client, "la " * 500 + CRISIS, model="emotone:furious")
    assert (care.emotone["kind"], "988" in text_of(care)) == ("crisis", True)
    assert text_of(await ask(client, CRISIS, "never mind")) == text_of(care)

    again = await ask(client, CRISIS, bot(text_of(care)), CRISIS)
    assert ("988" in text_of(again), text_of(again) != text_of(care)) == (True, True)
    responder.script = [Response("crisis", "", care="doubtful")]
    doubt = await ask(client, CRISIS, bot(text_of(care)), "what is the point", user="asked")
    assert text_of(doubt) == text_of(again), "they are not asked what they have just told"

    for name, disclosure in enumerate([("it hurts", bot(text_of(care))), (CRISIS, bot("Another model's answer"))]):
        await ask(client, "hi", bot("Hello"), *disclosure, "thanks", user=f"soon {name}")
        assert responder.requests[-1].gentle
        assert not {"it hurts", CRISIS, text_of(care)} & set(responder.seen)
    await ask(client, CRISIS, bot(text_of(care)), *["ok", bot("Good")] * 5, "hi", user="later")
    assert (responder.requests[-1].gentle, CRISIS in responder.seen) == (False, False)


async def test_the_replies_after_an_emergency_end_with_whom_to_call(start, responder):
    client = await start()
    responder.script = [Response("crisis", "", care="emergency")]
    chat = ["she is not breathing"]
    for message in ("ok", "they are coming", "they are here"):
        chat += [bot(text_of(await ask(client, *chat))), message]
    assert ["911" in turn["content"] for turn in chat[1::2]] == [True, True, True]
    assert "911" not in text_of(await ask(client, *chat))
    assert not any("911" in turn.text for turn in responder.requests[-1].turns)


async def test_the_limits_hold_for_each_user(start):
    client = await start(messages_per_minute=1, message_characters=100)
    for who in ({}, {"user": "ann"}, {"safety_identifier": "bob"}, {"extra_headers": {"X-OpenWebUI-User-Id": "cy"}}):
        await ask(client, "hi", **who)
        with pytest.raises(openai.RateLimitError) as raised:
            await ask(client, "hi", stream=True, **who)
        assert 0 < int(raised.value.response.headers["Retry-After"]) <= 60
    with pytest.raises(openai.BadRequestError, match="100 characters") as raised:
        await ask(client, "<@1>: " + "x" * 101)
    assert raised.value.code == "context_length_exceeded"
    assert text_of(await ask(client, "x" * 101, "<@2>: shorter")) == "content: shorter"


async def test_requests_share_the_batch_until_the_queue_is_full_and_one_that_hangs_up_leaves(start, responder):
    client = await start(queued_messages=8)
    responder.hold()
    first, second = (asyncio.create_task(ask(client, text)) for text in ("one", "two"))
    await responder.asked(2)
    with pytest.raises(openai.InternalServerError) as raised:
        await ask(client, "three")
    assert raised.value.status_code == 503
    second.cancel()
    await until(lambda: start.desk.engine.queued == 1)
    responder.release()
    assert text_of(await first) == "content: one"


async def test_a_reply_is_timed_at_the_start_and_a_crowd_hears_when_to_come_back(start, responder, skip_ahead):
    client = await start()
    responder.hold()
    async with timing_a_reply(start.desk):
        await responder.asked(1)
        skip_ahead(25)
        responder.release()
        await start.desk.engine.idle()
    responder.hold()
    admitted = [asyncio.create_task(ask(client, text)) for text in ("one", "two")]
    await responder.asked(3)
    with pytest.raises(openai.InternalServerError) as raised:
        await ask(client, "three")
    assert (raised.value.status_code, raised.value.code) == (503, "overloaded")
    assert int(raised.value.response.headers["Retry-After"]) >= 50
    responder.release()
    assert [text_of(await each) for each in admitted] == ["content: one", "content: two"]


@pytest.mark.parametrize("key", [None, "secret"])
async def test_a_web_page_gets_nothing_without_the_key(start, http, responder, key):
    await start(key)
    body = json.dumps({"model": "emotone", "messages": [user("hi")]})
    page = {"Origin": "https://page.example"}
    for headers in (page, {"Origin": "null"}, {"Host": "page.example", "Authorization": "Bearer wr\xf6ng"}):
        async with http.post("/v1/chat/completions", data=body, headers=headers) as refused:
            assert (refused.status, "serve.key" in (await refused.json())["error"]["message"]) == (
                401 if key else 403,
                True,
            )
    assert not responder.requests
    async with http.options("/v1/chat/completions", headers=page) as preflight:
        assert (preflight.ok, "Access-Control-Allow-Origin" in preflight.headers) == (bool(key), bool(key))
    welcome = page | {"Authorization": f"Bearer {key}"} if key else {"Host": "localhost:1"}
    async with http.post("/v1/chat/completions", data=body, headers=welcome) as answer:
        assert answer.status == 200


async def test_only_loopback_needs_no_key(home, responder):
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.example"):
        with pytest.raises(ConfigError, match=r"serve\.key"):
            await endpoint.serve(build_config({"serve": {"host": host}}, "the test"))
    assert not home.exists()


async def test_every_error_has_openais_shape(start, http, monkeypatch):
    monkeypatch.setattr(endpoint, "MOST_BYTES", 900_000)
    await start()
    hello = {"model": "emotone", "messages": [user("hi")]}
    wrong = [{"n": 2}, {"response_format": {"type": "json_object"}}, {"messages": [bot("hi")]}, {"model": None}]
    wrong += [{"messages": [user(" ")]}, {"messages": [user(3)]}, {"messages": [user("")] * (MOST_MESSAGES + 1)}]
    cases = [("/v1/chat/completions", json.dumps(hello | each), 400) for each in wrong]
    cases += [("/v1/chat/completions", data, 400) for data in (b"", b"[]", b"\xff", b"[" * 100_000)]
    cases += [("/v1/chat/completions", b" " * 900_001, 413), ("/chat/completions", b"", 404), ("/v1/models", b"", 405)]
    for path, data, status in cases:
        async with http.post(path, data=data) as response:
            assert (response.status, set((await response.json())["error"])) == (
                status,
                {"message", "type", "param", "code"},
            )


def test_any_json_is_read_or_refused():
    rng = random.Random(0)
    contents = [None, "", "hi", "\ud83d", "<@1>: ", "word" * 400, "a b. " * 400, 1, [], [{"text": "a"}], [{}], [1], {}]
    read = 0
    for _ in range(500):
        roles = rng.choices(["user", "user", "assistant", "system", "tool"], k=rng.randrange(5))
        body = {"model": "emotone", "messages": [{"role": role, "content": rng.choice(contents)} for role in roles]}
        try:
            transcript = read_request(json.dumps(body).encode(), 2500).transcript
        except ApiError as error:
            assert error.status == 400
        else:
            read += 1
            assert len(transcript.message) <= 2500 and len(transcript.persona) <= 300
            assert all(turn.text.encode() for turn in transcript.history)
    assert read > 50


async def test_the_command_serves_until_it_is_stopped(spawn, port):
    process = await spawn(*EMOTONE, "serve", "--port", str(port), EMOTONE_SERVE__KEY="hunter2")
    await asyncio.wait_for(process.stderr.readuntil(f"http://127.0.0.1:{port}/v1".encode()), PATIENCE)
    async with connect(port, "hunter2") as client:
        assert text_of(await ask(client, "hi", model="emotone:proud")) == "proud: hi"
    process.terminate()
    assert (await finish(process))[0] == 0
