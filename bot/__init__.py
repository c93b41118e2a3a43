"""What people touch: the commands, Discord, Telegram, the terminal and the command line."""
