"""A Bot API on loopback that enforces Telegram's limits, and the people who write to the bot through it."""

import asyncio
import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import aiohttp
from aiohttp import web
from telegram.constants import ReactionEmoji

from tests.support.waiting import until

TOKEN = "4242:loopback-token"
BOT = {"id": 4242, "is_bot": True, "first_name": "Emotone", "username": "EmotoneBot"}
ANN, BOB, OWNER = 11, 12, 13
GROUP, FORUM, SMALL_GROUP = -1001000000001, -1001000000002, -303

_JSON_FIELDS = {"chat_id", "message_id", "message_thread_id", "offset", "timeout", "allowed_updates", "commands"}
_JSON_FIELDS |= {"reaction", "reply_markup", "reply_parameters", "link_preview_options"}
_ADMIN_RIGHTS = ["be_edited", "manage_chat", "manage_video_chats", "restrict_members", "promote_members", "change_info"]
_ADMIN_RIGHTS += ["invite_users", "post_stories", "edit_stories", "delete_stories"]
_ENTITIES = {"bot_command": r"(?<![\w/])/\w{1,64}(?:@\w+)?(?![\w/])", "mention": r"(?<!\w)@[A-Za-z0-9_]{4,32}"}


class Refusal(Exception):  # noqa: N818
    def __init__(self, status, description, **parameters):
        self.body = {"ok": False, "error_code": status, "description": description, "parameters": parameters}


@dataclass
class Post:
    """A message of the bot's, as it stands now."""

    id: int
    chat: int
    text: str
    topic: int | None = None
    replies_to: int | None = None
    markup: dict | None = None
    file: tuple[str, bytes] | None = None
    deleted: bool = False

    @property
    def body(self):
        """The text without its footnote."""
        return self.text.partition("\n\n")[0]

    @property
    def buttons(self):
        return {
            key["text"]: key["callback_data"] for row in (self.markup or {}).get("inline_keyboard", ()) for key in row
        }

    @property
    def pings(self):
        return re.findall(_ENTITIES["mention"], self.text)

    def as_message(self):
        return _message(self.id, BOT, self.chat, self.topic, self.text) | _given(reply_markup=self.markup)


class TelegramServer:
    """`async with TelegramServer() as telegram`, give the bot its `config` or `environment`, then `ask` it."""

    def __init__(self):
        self.posts = []
        self.calls = []
        """The method, as the bot spelt it, and the fields of every request."""
        self.unconfirmed = []
        self.admins = {OWNER: "creator"}
        """In every group. `administrator` may not delete messages, and `moderator` is one who may."""
        self.strangers = set()
        """The users who are in no group."""
        self.reactions = {}
        """The bot's emoji, by message id."""
        self.upgraded = {}
        self._uploads = []
        self.webhook = None
        self.privacy_mode = False
        """Only what getMe reports: every message is delivered all the same."""
        self.update_ids = count(1000)
        self._message_ids = count(1)
        self._faults = defaultdict(list)
        self._opened_dms = set()
        self._query_answers = {}
        self._seen_posts = 0
        self._poll = None
        self.polling = 0
        """How many long polls are open."""

    async def __aenter__(self):
        application = web.Application(client_max_size=50 * 2**20)
        application.router.add_post("/bot{token}/{method}", self._handle)
        application.router.add_get("/bot{token}/{method}", self._handle)
        application.router.add_get("/file/bot{token}/{number}", self._download)
        self._runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.config = {"token": TOKEN, "api_url": self.url}
        self.environment = {"EMOTONE_TELEGRAM_TOKEN": TOKEN, "EMOTONE_TELEGRAM__API_URL": self.url}
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    # What people do

    def message(self, text=None, user=ANN, chat=None, topic=None, reply_to=None, **fields):
        """Without a `chat` it is a DM. A negative `user` writes as that group or channel."""
        sender = _user(user)
        if user < 0:
            sender = _user(1087968824 if user == chat else 136817688) | {"is_bot": True}
            fields["sender_chat"] = _chat(user)
        if chat is None:
            self._opened_dms.add(user)
        if reply_to:
            replied = reply_to.as_message() if isinstance(reply_to, Post) else reply_to["message"]
            fields |= {"reply_to_message": replied} | _given(
                message_thread_id=chat and (topic or replied["message_id"])
            )
        elif topic:
            created = {"forum_topic_created": {"name": "Topic", "icon_color": 0}}
            fields["reply_to_message"] = _message(topic, _user(BOB), chat or user, topic, None) | created
        if "caption" in fields:
            fields.setdefault("caption_entities", _entities(fields["caption"]))
        return _message(next(self._message_ids), sender, chat or user, topic, text) | fields

    def upload(self, content, name="message.txt"):
        """A file for a message's `document`."""
        self._uploads.append(content)
        return self._api_getfile(str(len(self._uploads) - 1)) | {"file_name": name}

    def push(self, **update):
        """Queue an update. Pass an earlier one's fields to deliver it again."""
        self.unconfirmed.append({"update_id": next(self.update_ids), **update})
        self._wake_poll()
        return self.unconfirmed[-1]

    def say(self, text=None, **how):
        return self.push(message=self.message(text, **how))

    async def ask(self, text=None, **how):
        """Say something, and return the bot's next post."""
        self._seen_posts = len(self.posts)
        self.say(text, **how)
        return await self.next_post()

    async def next_post(self):
        await until(lambda: len(self.posts) > self._seen_posts)
        self._seen_posts += 1
        return self.posts[self._seen_posts - 1]

    async def press(self, post, label, user=ANN, data=None):
        """Return the alert that the presser is shown, if any."""
        query = {"id": str(next(self._message_ids)), "from": _user(user), "chat_instance": "1"}
        self.push(callback_query=query | {"message": post.as_message(), "data": data or post.buttons[label]})
        await until(lambda: query["id"] in self._query_answers)
        return self._query_answers[query["id"]]

    def upgrade(self, old, new):
        self.upgraded[old] = new
        self.say(user=OWNER, chat=old, migrate_to_chat_id=new)
        self.say(user=new, chat=new, migrate_from_chat_id=old)

    # What Telegram does

    def fail(self, method, *faults):
        """Meet the next calls with these: a Refusal, "drop" for a cut connection, or "hang" for no answer."""
        self._faults[method.lower()] += faults
        self._wake_poll()

    def called(self, method):
        return [fields for name, fields in self.calls if name == method]

    async def confirmed(self):
        await until(lambda: not self.unconfirmed)

    async def post_to_webhook(self, port, update, secret=None):
        """Stands in for the owner's HTTPS proxy too. Returns the status."""
        headers = {"X-Telegram-Bot-Api-Secret-Token": self.webhook["secret_token"] if secret is None else secret}
        async with (
            aiohttp.ClientSession(headers=headers) as session,
            session.post(f"http://127.0.0.1:{port}/telegram", json=update) as response,
        ):
            return response.status

    def _wake_poll(self):
        if self._poll:
            self._poll.set()

    async def _handle(self, request):
        method, fields = request.match_info["method"].lower(), {}
        for name, value in (await request.post()).items():
            if isinstance(value, web.FileField):
                with value.file:
                    fields[name] = (value.filename, value.file.read())
            else:
                fields[name] = json.loads(value) if name in _JSON_FIELDS else value
        self.calls.append((request.match_info["method"], fields))
        try:
            _require(request.match_info["token"] == TOKEN, "Unauthorized", 401)
            _require(hasattr(self, f"_api_{method}"), "Not Found", 404)
            match self._faults[method].pop(0) if self._faults[method] else None:
                case Refusal() as refusal:
                    raise refusal
                case "drop":
                    request.transport.abort()
                    return web.Response()
                case "hang":
                    await asyncio.Event().wait()
            result = getattr(self, f"_api_{method}")(**fields)
            return web.json_response({"ok": True, "result": await result if asyncio.iscoroutine(result) else result})
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.body["error_code"])

    async def _api_getupdates(self, offset=0, allowed_updates=None, **fields):
        """It ignores `allowed_updates`, as Telegram does for the updates that were waiting before."""
        _require(not self.webhook, "Conflict: can't use getUpdates method while webhook is active", 409)
        self._wake_poll()
        self._poll = poll = asyncio.Event()
        self.unconfirmed = [update for update in self.unconfirmed if update["update_id"] >= offset]
        if not self.unconfirmed:
            self.polling += 1
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(poll.wait(), fields.get("timeout", 0))
            finally:
                self.polling -= 1
        _require(self._poll is poll, "Conflict: terminated by other getUpdates request", 409)
        return self.unconfirmed[:100]

    def _api_getme(self):
        return BOT | {"can_read_all_group_messages": not self.privacy_mode}

    def _api_getfile(self, file_id):
        size = len(self._uploads[int(file_id)])
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": size, "file_path": file_id}

    async def _download(self, request):
        return web.Response(body=self._uploads[int(request.match_info["number"])])

    def _api_deletewebhook(self, **_):
        self.webhook = None
        return True

    def _api_getwebhookinfo(self, **_):
        """A test gives the webhook its `last_error_message` and `last_error_date`."""
        webhook = self.webhook or {"url": ""}
        state = {key: value for key, value in webhook.items() if key == "url" or key.startswith("last_error")}
        return state | {"has_custom_certificate": False, "pending_update_count": 1}

    def _api_setwebhook(self, **webhook):
        _require(webhook["url"].startswith("https://"), "Bad Request: bad webhook: An HTTPS URL must be provided")
        self.webhook = webhook
        return True

    def _api_setmycommands(self, commands):
        for command in commands:
            _require(re.fullmatch("[a-z0-9_]{1,32}", command["command"]), "Bad Request: BOT_COMMAND_INVALID")
            _require(0 < len(command["description"]) <= 256, "Bad Request: BOT_COMMAND_DESCRIPTION_INVALID")
        return True

    def _api_sendchataction(self, **_):
        return True

    def _api_sendmessage(self, text, **fields):
        return self._post(text, 4096, **fields)

    def _api_sendphoto(self, photo, caption, **fields):
        _require(photo[1].startswith(b"\x89PNG"), "Bad Request: IMAGE_PROCESS_FAILED")
        return self._post(caption, 1024, file=photo, **fields)

    def _api_senddocument(self, document, caption, **fields):
        return self._post(caption, 1024, file=document, **fields)

    def _api_editmessagetext(self, chat_id, message_id, text, reply_markup=None, parse_mode=None, **_):
        post = self._find(chat_id, message_id, "edit")
        _check_content(text, 4096, parse_mode, reply_markup)
        _require((text, reply_markup) != (post.text, post.markup), "Bad Request: message is not modified")
        post.text, post.markup = text, reply_markup
        above = post.replies_to and _message(post.replies_to, _user(ANN), chat_id, post.topic, None)
        return post.as_message() | _given(reply_to_message=above)

    def _api_setmessagereaction(self, chat_id, message_id, reaction=()):
        self.reactions[message_id] = [each["emoji"] for each in reaction]
        _require(set(self.reactions[message_id]) <= set(ReactionEmoji), "Bad Request: REACTION_INVALID")
        return True

    def _api_deletemessage(self, chat_id, message_id):
        self._find(chat_id, message_id, "delete").deleted = True
        return True

    def _api_answercallbackquery(self, callback_query_id, text=None, **_):
        _require(len(text or "") <= 200, "Bad Request: MESSAGE_TOO_LONG")
        self._query_answers[callback_query_id] = text
        return True

    def _api_getchatmember(self, chat_id, user_id):
        return {"user": _user(int(user_id)), "status": "left" if int(user_id) in self.strangers else "member"}

    def _api_getchatadministrators(self, chat_id):
        _require(chat_id < 0, "Bad Request: there are no administrators in the private chat")
        return [_admin(user, rank) for user, rank in self.admins.items()]

    def _post(self, text, limit, chat_id, message_thread_id=None, reply_markup=None, file=None, **fields):
        if chat_id in self.upgraded:
            raise Refusal(400, "Bad Request: group chat was upgraded", migrate_to_chat_id=self.upgraded[chat_id])
        _require(chat_id < 0 or chat_id in self._opened_dms, "Forbidden: bot can't initiate conversation", 403)
        in_topics = chat_id == FORUM or chat_id > 0
        _require(not message_thread_id or (in_topics and message_thread_id != 1), "Bad Request: thread not found")
        _check_content(text, limit, fields.get("parse_mode"), reply_markup)
        replies_to = fields.get("reply_parameters", {}).get("message_id")
        self.posts.append(
            Post(next(self._message_ids), chat_id, text, message_thread_id, replies_to, reply_markup, file)
        )
        return self.posts[-1].as_message()

    def _find(self, chat, message_id, verb):
        found = [post for post in self.posts if (post.chat, post.id, post.deleted) == (chat, message_id, False)]
        _require(found, f"Bad Request: message to {verb} not found")
        return found[0]


def _require(condition, description, status=400):
    if not condition:
        raise Refusal(status, description)


def _check_content(text, limit, parse_mode, markup):
    _require(text.strip(), "Bad Request: message text is empty")
    _require(len(text) <= limit, "Bad Request: message is too long")
    unbalanced = text.count("<") != text.count(">") or any(text.count(mark) % 2 for mark in "*_`")
    _require(not (parse_mode and unbalanced), "Bad Request: can't parse entities")
    rows = markup["inline_keyboard"] if markup else []
    _require(all(len(row) <= 8 for row in rows) and sum(map(len, rows)) <= 100, "Bad Request: REPLY_MARKUP_TOO_LONG")
    sizes = [len(key["callback_data"].encode()) for row in rows for key in row]
    _require(all(1 <= size <= 64 for size in sizes), "Bad Request: BUTTON_DATA_INVALID")


def _given(**fields):
    return {name: value for name, value in fields.items() if value}


def _user(number):
    return {"id": number, "is_bot": False, "first_name": f"User {number}"}


def _chat(number):
    kind = "private" if number > 0 else "supergroup" if number < -(10**12) else "group"
    return {"id": number, "type": kind} | _given(is_forum=number == FORUM)


def _admin(user, rank):
    rights = {f"can_{right}": right == "manage_chat" for right in _ADMIN_RIGHTS}
    rights["can_delete_messages"] = rank == "moderator"
    member = {"user": _user(user), "is_anonymous": False}
    return member | ({"status": rank} if rank == "creator" else {"status": "administrator", **rights})


def _message(number, sender, chat, topic, text):
    optional = _given(text=text, entities=_entities(text or ""), message_thread_id=topic, is_topic_message=bool(topic))
    return {"message_id": number, "date": 1_800_000_000, "from": sender, "chat": _chat(chat), **optional}


def _entities(text):
    def units(part):
        return len(part.encode("utf-16-le", "surrogatepass")) // 2

    return [
        {"type": kind, "offset": units(text[: found.start()]), "length": units(found[0])}
        for kind, pattern in _ENTITIES.items()
        for found in re.finditer(pattern, text)
    ]
