"""The way back to a Telegram chat."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from telegram import Bot, ChatMember, ChatMemberAdministrator, LinkPreviewOptions, Message, ReplyParameters
from telegram.constants import ChatAction, MessageLimit
from telegram.error import BadRequest, ChatMigrated, Forbidden, TelegramError

from emotone.bot._outlet import Answer, File
from emotone.bot.telegram._markup import defuse_mentions, keyboard
from emotone.bot.telegram._origin import Origin
from emotone.bot.telegram._retrying import persist
from emotone.engine import EmotoneError, log_failure

# Override any parse mode in a host's Defaults. The long timeout avoids retrying a send that got through.
_PLAIN: dict[str, Any] = {"parse_mode": None, "read_timeout": 30}
_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)


class ChatOutlet:
    is_interaction = False

    def __init__(self, bot: Bot, origin: Origin, on_sent: Callable[[Message], None], how_to_reach: str) -> None:
        self.how_to_reach = how_to_reach
        self._bot = bot
        self._origin = origin
        self._on_sent = on_sent

    async def typing(self) -> None:
        await self._bot.send_chat_action(self._origin.chat.id, ChatAction.TYPING, self._origin.topic)

    async def send(self, answer: Answer) -> str | None:
        origin = self._origin
        private = origin.conversation.private
        reply_to = None if private else ReplyParameters(origin.message_id, allow_sending_without_reply=True)
        try:
            sent = await self._post(
                answer, chat_id=origin.chat.id, message_thread_id=origin.topic, reply_parameters=reply_to
            )
        except ChatMigrated as upgrade:
            await self._post(answer, chat_id=upgrade.new_chat_id)
            return None
        except (BadRequest, Forbidden) as error:
            if private:
                raise EmotoneError(f"Telegram refused a direct message ({error.message}).") from None
            raise EmotoneError(
                f"Telegram refused a message to group {origin.chat.id} ({error.message}). "
                "Its admins must let the bot send messages there."
            ) from None
        if answer.reaction:
            await self._react(origin.message_id, answer.reaction)
        return sent

    async def edit(self, message_id: str, answer: Answer) -> bool:
        text, *overflow = answer.parts(MessageLimit.MAX_TEXT_LENGTH, defuse_mentions)
        if overflow:
            return False
        try:
            edited = await self._rewrite(int(message_id), text, reply_markup=keyboard(answer))
        except (BadRequest, ChatMigrated) as error:
            return "not modified" in error.message
        if answer.reply and answer.reply.reacts and isinstance(edited, Message) and edited.reply_to_message:
            await self._react(edited.reply_to_message.id, answer.reaction)
        return True

    async def whisper(self, answer: Answer) -> bool:
        if self._origin.sender < 0:  # Writing to a group or a channel would tell everyone in it.
            return False
        try:
            await self._post(answer, chat_id=self._origin.sender)
        except TelegramError:
            return False
        return True

    async def remove(self) -> None:
        try:
            await persist(partial(self._bot.delete_message, self._origin.chat.id, self._origin.message_id))
        except BadRequest as error:
            if "not found" not in error.message:  # After 48 hours a message can only be edited.
                await self._rewrite(self._origin.message_id, "Removed.")

    async def is_admin(self) -> bool:
        return self._origin.is_anonymous_admin or await self._as_admin() is not None

    async def is_moderator(self) -> bool:
        admin = await self._as_admin()
        return admin.can_delete_messages if isinstance(admin, ChatMemberAdministrator) else admin is not None

    async def is_member(self, servers: frozenset[str]) -> bool:
        for group in servers:
            with suppress(BadRequest, ChatMigrated, Forbidden):
                member = await self._bot.get_chat_member(int(group), self._origin.sender)
                # A restricted user may have left, and only their record says whether they have.
                if getattr(member, "is_member", member.status not in (ChatMember.LEFT, ChatMember.BANNED)):
                    return True
        return False

    async def _as_admin(self) -> ChatMember | None:
        """getChatMember is promised to work only for a bot that is an admin itself."""
        admins = await persist(partial(self._bot.get_chat_administrators, self._origin.chat.id))
        return next((admin for admin in admins if admin.user.id == self._origin.sender), None)

    async def _react(self, message_id: int, emoji: str) -> None:
        """It takes the place of the bot's earlier reaction. A failure costs only the reaction."""
        try:
            await self._bot.set_message_reaction(self._origin.chat.id, message_id, emoji or None)
        except TelegramError as error:
            cause = f"Telegram refused it in group {self._origin.chat.id}, whose admins may allow only some reactions."
            log_failure("react to a message", EmotoneError(cause) if isinstance(error, BadRequest) else error)

    async def _post(self, answer: Answer, **where: Any) -> str | None:
        limit = MessageLimit.CAPTION_LENGTH if answer.file else MessageLimit.MAX_TEXT_LENGTH
        *leading, last = answer.parts(limit, defuse_mentions)
        for text in leading:
            await self._post_part(text, None, **where)
        sent = await self._post_part(last, answer.file, reply_markup=keyboard(answer), **where)
        if readable := answer.readable_file:
            await self._post_part(readable.name, readable, **where)
        return None if leading else str(sent.message_id)

    async def _post_part(self, text: str, file: File | None, **options: Any) -> Message:
        def request() -> Awaitable[Message]:
            if file is None:
                return self._bot.send_message(text=text, link_preview_options=_NO_PREVIEW, **options, **_PLAIN)
            if file.name.endswith(".png"):
                return self._bot.send_photo(photo=file.content, filename=file.name, caption=text, **options, **_PLAIN)
            return self._bot.send_document(document=file.content, filename=file.name, caption=text, **options, **_PLAIN)

        sent = await persist(request)
        self._on_sent(sent)
        return sent

    async def _rewrite(self, message_id: int, text: str, **options: Any) -> Message | bool:
        edit = partial(self._bot.edit_message_text, text, self._origin.chat.id, message_id)
        return await persist(partial(edit, link_preview_options=_NO_PREVIEW, **options, **_PLAIN))
