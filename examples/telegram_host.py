import os

from telegram.ext import Application, CommandHandler

from emotone.bot.telegram import register


async def start(update, context):
    await update.effective_message.reply_text("I'm the host. Talk to me, or try /emotone help.")


application = Application.builder().token(os.environ["BOT_TOKEN"]).build()
application.add_handler(CommandHandler("start", start))
register(application)
application.run_polling()
