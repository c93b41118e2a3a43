"""Reads a command's options, from a platform's form or from a typed line."""

import re
from collections.abc import Mapping

from emotone.bot._commands.declaration import Command, CommandError, Form, Option

_COMMAND = re.compile(r"\s*/([A-Za-z_]+)[.!?]*(?:\s+(.*))?", re.DOTALL)
_QUOTED = re.compile(r'["\u201c](.*)["\u201d]\s+(\S+)', re.DOTALL)


def split_command(line: str) -> tuple[str, str] | None:
    """The name and the rest of a typed command. None for other lines, such as `/r/aww is lovely`."""
    found = _COMMAND.fullmatch(line)
    return (found[1], found[2] or "") if found else None


def parse_arguments(command: Command, arguments: str | Mapping[str, object]) -> dict[str, str | int]:
    given = arguments
    if isinstance(given, str):  # A command copied from Discord names its options.
        given = {name: text.removeprefix(f"{name}:") for name, text in _read_line(command, given).items()}
    else:
        given = _spill_over(command, given)
    parsed = {}
    for option in command.options:
        value = given.get(option.name)
        if value is not None and (text := str(value).strip()):
            parsed[option.name] = _check(option, text)
        elif option.required:
            raise CommandError(f"That needs {option.name.upper()}. Use it like this: {command.usage}")
    return parsed


def _spill_over(command: Command, form: Mapping[str, object]) -> Mapping[str, object]:
    """People type `proud 4` or `on here` into one field of a form, as they would in a line."""
    if len(command.options) < 2:
        return form
    *_, free, last = command.options
    if form.get(last.name) is not None or not form.get(free.name) or not (last.choices or last.numbers):
        return form
    head, tail = _take_last(last, str(form[free.name]))
    return {**form, free.name: head, last.name: tail}


def _read_line(command: Command, line: str) -> dict[str, str]:
    """One option takes free text. Those before it take a word each, and one after it the last word, if that fits."""
    given, rest = {}, line.strip()
    options = list(command.options)
    while options and options[0].choices:
        word, rest = [*rest.split(maxsplit=1), "", ""][:2]
        given[options.pop(0).name] = word
    if not options:
        if rest and not command.ignores_words:
            raise CommandError(f"That's more than I expected. Use it like this: {command.usage}")
        return given
    if len(options) > 1:
        rest, given[options[1].name] = _take_last(options[1], rest)
    return {**given, options[0].name: rest}


def _take_last(option: Option, text: str) -> tuple[str, str]:
    head, last = ["", "", *text.rsplit(maxsplit=1)][-2:]
    if last.lower().startswith(f"{option.name}:"):
        return head, last.partition(":")[2]
    if last.lower() in option.choices or (option.numbers and re.fullmatch(r"[-+]?[\d.,]+", last)):
        return head, last
    # The last word of "I feel so sad" is part of the message, unless quotes show where the message ends.
    quoted = _QUOTED.fullmatch(text)
    if quoted and option.suggest and option.suggest(quoted[2], Form()):
        return quoted[1], quoted[2]
    return text, ""


def _check(option: Option, text: str) -> str | int:
    if numbers := option.numbers:
        if text not in map(str, numbers):
            raise CommandError(f"The {option.name} is a whole number from {numbers[0]} to {numbers[-1]}.")
        return int(text)
    if option.choices and text.lower() not in option.choices:
        raise CommandError(f"The {option.name} is one of: {', '.join(option.choices)}.")
    return text.lower() if option.choices else text
