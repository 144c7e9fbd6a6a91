"""How many boards there may be, and how much of everything each takes."""

import re
from reprlib import repr as brief

from countmin.server.boards.errors import InvalidError, TooLargeError
from countmin.text.units import format_size

MOST_BOARDS = 200  # each keeps three or four files open, and a process may have as few as 1,024
MOST_WINDOWS = 8
LARGEST_BUCKET = 512 << 20  # bytes; a bucket is one value in SQLite, which takes up to a gigabyte
LARGEST_SKETCH = 512 << 20  # bytes; a posted sketch is one value too
LONGEST_KEY = 8 << 10  # bytes
LONGEST_GROUP = 1 << 10  # bytes, as in any history
LARGEST_COUNT = 10**16  # above every whole number that a double holds exactly, and a 461st of what a board can hold
LONGEST_LIST = 10_000  # keys
LONGEST_PUBLIC_LIST = 1000  # keys
MOST_KEYS_ASKED = 10_000  # in one request for counts
MOST_LISTED = 100_000  # keys in all the lists of one answer
END_OF_SECONDS = 10**11  # the year 5138; a later time is in milliseconds, or worse
MOST_TERMS = 10_000  # hidden terms of one board
TERMS_BYTES = 1 << 20  # of all those terms together
SETTINGS = "settings.json"  # the file of a board's settings, which is the last one of a whole backup
BACKUP_FAILED = "FAILED"  # the last file of a backup that has failed, which says why
NAME = "[a-z0-9][a-z0-9_-]{0,63}"  # of a board; it also names a folder, on disks that may ignore case


def check_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise InvalidError(
            f"{brief(name)} cannot name a board; use up to 64 of a-z, 0-9, - and _, beginning with a letter or digit"
        )


def count_too_large(count: int | float) -> str:
    return f"the count {brief(count)} is over a board's limit of 10**16; count in a larger unit"


def key_too_long(place: str, field: str = "key") -> TooLargeError:
    return TooLargeError(f"{place}: the {field} is over {format_size(LONGEST_KEY)}; shorten it, or leave it out")
