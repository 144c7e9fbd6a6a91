"""Keys are other people's text. These keep it from acting on a terminal, a TSV row or a spreadsheet."""

from __future__ import annotations

import re

from countmin.text.report import UNSAFE

NAMED = {"\t": "\\t", "\n": "\\n", "\r": "\\r"}


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:  # the second are bytes that are not UTF-8
        return NAMED.get(found[0], f"\\x{code & 0xFF:02x}")
    return f"\\u{code:04x}"


def for_terminal(text: str) -> str:
    r"""
    >>> print(for_terminal("\x1b[2J\n\udcff"))
    \x1b[2J\n\xff
    """
    return text if text.isprintable() else re.sub(f"[\0-\x1f{UNSAFE}]", _escape, text)


def for_tsv(text: str) -> str:
    """Backslashes are doubled too, so that different keys never print alike."""
    return for_terminal(text.replace("\\", "\\\\"))


def for_csv(text: str) -> str:
    """Line feeds and tabs stay, since CSV can quote them. What could start a formula gets an apostrophe.

    >>> print(for_csv("=1+1"))
    '=1+1
    """
    text = text if text.isprintable() else re.sub(f"[\0-\x08\x0b-\x1f{UNSAFE}]", _escape, text)
    return "'" + text if text.startswith(("\t", "\n")) or text.lstrip().startswith(("=", "+", "-", "@")) else text


def for_spreadsheet(text: str) -> str:
    """As `for_csv`, and so does what could be read as a number, a date or a time.

    >>> print(*map(for_spreadsheet, ["007", "1e5", "3/4", "2024 olympics"]))
    '007 '1e5 '3/4 2024 olympics
    """
    cell = for_csv(text)
    return "'" + cell if re.fullmatch(r"(?!')\W*\d[\W\deE]*", cell) else cell
