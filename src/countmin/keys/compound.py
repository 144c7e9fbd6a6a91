r"""A key of several columns is one text: its parts between tabs, their own tabs and backslashes as `\t` and `\\`."""

from __future__ import annotations

import re
from collections.abc import Iterable

ESCAPES = (("\\", "\\\\"), ("\t", "\\t"))


def join_key(parts: Iterable[str]) -> str:
    r"""
    >>> split_key(join_key(["a\tb", "c\\t", ""]))
    ['a\tb', 'c\\t', '']
    """
    return "\t".join(part.translate(str.maketrans(dict(ESCAPES))) for part in parts)


def split_key(key: str) -> list[str]:
    return [re.sub(r"\\([\\t])", lambda found: found[1].replace("t", "\t"), part) for part in key.split("\t")]
