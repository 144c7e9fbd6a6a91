"""Errors and remarks that name options: as keywords for a program, and as flags for the command."""

import re
import shlex
from typing import Self

# Unicode keeps these three for a program's own use, so no text that is meant for people holds them.
_MARKED = re.compile("\ufdd0(\\w+)(?:\ufdd1(.*?))?\ufdd2", re.DOTALL)


def option(keyword: str, value: object = None) -> str:
    """Stands for an option in the text that a Message is made of."""
    return f"\ufdd0{keyword}\ufdd2" if value is None else f"\ufdd0{keyword}\ufdd1{value}\ufdd2"


class Message(str):
    """A sentence that names options as keywords. `with_flags` is the same sentence in the command's terms.

    >>> advice = Message(f"give {option('time_format', '%d %H')} or {option('header', False)}")
    >>> advice, advice.with_flags
    ("give time_format='%d %H' or header=False", "give --time-format '%d %H' or --no-header")
    """

    with_flags: str

    def __new__(cls, marked: str) -> Self:
        message = super().__new__(cls, _MARKED.sub(_as_keyword, marked))
        message.with_flags = marked.with_flags if isinstance(marked, Message) else _MARKED.sub(_as_flag, marked)
        return message


def _as_keyword(found: re.Match[str]) -> str:
    keyword, value = found.groups()
    if value is None:
        return f"{keyword}="
    return f"{keyword}={value}" if value in ("True", "False") or value.isdigit() else f"{keyword}={value!r}"


def _as_flag(found: re.Match[str]) -> str:
    name, value = found[1].replace("_", "-"), found[2]
    if value == "False":
        return f"--no-{name}"
    return f"--{name}" if value in (None, "True") else f"--{name} {shlex.quote(value)}"


def number_of(count: int, noun: str) -> str:
    """
    >>> number_of(1, "row"), number_of(1200, "late event")
    ('1 row', '1,200 late events')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def quote(value: bytes | bytearray | str, limit: int = 60) -> str:
    """A value of the input for a message: quoted, and cut short."""
    text = value if isinstance(value, str) else value.decode(errors="surrogateescape")
    return f'"{text[:limit]}{"..." if len(text) > limit else ""}"'
