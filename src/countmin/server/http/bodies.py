"""From the body of a post to its events, or to the reason why not."""

import codecs
import gzip
import io
import math
import zlib
from collections.abc import Callable, Iterator
from datetime import tzinfo
from email.message import Message
from functools import lru_cache, partial
from reprlib import repr as brief
from typing import NamedTuple

import msgspec
from starlette.exceptions import HTTPException

from countmin import CountMinSketch
from countmin._kernel.columns.lines import Lines
from countmin.server.boards.advances import TopicAdvance
from countmin.server.boards.errors import InvalidError, TooLargeError
from countmin.server.boards.events import Events, Post, digest_of
from countmin.server.boards.limits import LONGEST_KEY, key_too_long
from countmin.server.http.json_events import read_json
from countmin.text.units import format_size

TEXT = "text/plain"
JSON_TYPES = ("application/json", "application/x-ndjson", "application/ndjson", "application/jsonl")
LARGEST_BODY = 8 << 20  # bytes, before and after gzip
PART = 128 << 10  # bytes of keys in one row of the journal; SQLite copies a row twice, so rows are kept small
NEEDS_TIMES = "dedupe=body needs JSON with a time on every event, or two batches of the same keys would count as one"


class Form(NamedTuple):
    """How a body is written."""

    is_json: bool = False
    is_gzipped: bool = False
    is_dated: bool = False  # whether every event must have a time
    has_offsets: bool = False  # whether its first line has a topic's offsets


@lru_cache(maxsize=16)
def form_of(content_type: str, content_encoding: str) -> Form:
    """Return the form that these headers announce, or refuse one that the service cannot read."""
    header = Message()
    header["Content-Type"] = content_type
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type != TEXT and media_type not in JSON_TYPES:
        raise HTTPException(
            415,
            f"cannot read the Content-Type {media_type[:80]!r}; send {TEXT} with one key a line, or {JSON_TYPES[0]}, "
            f"as in curl -H 'Content-Type: {TEXT}' --data-binary @FILE",
        )
    if (charset := header.get_content_charset("utf-8")) not in ("utf-8", "utf8", "us-ascii"):
        raise HTTPException(415, f"cannot read the charset {brief(charset)}; send UTF-8")
    if (encoding := content_encoding.lower()) not in ("", "identity", "gzip", "x-gzip"):
        raise HTTPException(415, f"cannot read the Content-Encoding {brief(encoding)}; send gzip, or none")
    return Form(media_type != TEXT, encoding.endswith("gzip"))


def body_too_large() -> TooLargeError:
    return TooLargeError(f"the body is over {format_size(LARGEST_BODY)}; send it as several requests")


def opener_of(body: bytearray, form: Form, zone: tzinfo | None = None) -> Callable[[], Post]:
    """Return the function by which the board's writer gets the post of a body.

    A plain body is opened now, which spares the writer the work of its digest. A gzipped one is opened in its turn,
    since many inflated bodies would take too much memory while they wait.
    """
    if form.is_gzipped:
        return partial(open_body, body, form, zone)
    post = open_body(body, form, zone)
    return lambda: post


def open_body(body: bytearray, form: Form, zone: tzinfo | None = None) -> Post:
    """Return a body as a post, whose events are decoded when they are read.

    A time without a zone is in `zone`, which is the board's, or if that is None in the machine's.
    """
    if form.is_gzipped:  # before the digest, since a retry may be compressed to other bytes
        body = _inflate(body)
    start = len(codecs.BOM_UTF8) if body.startswith(codecs.BOM_UTF8) else 0
    advance = None
    if form.has_offsets:
        advance, start = _read_offsets(body, start)
    if form.is_json:
        read = partial(_read_dated if form.is_dated else read_json, body, start, zone=zone)
    else:
        read = partial(_read_lines, body, start)
    return Post(len(body), digest_of(body), read, advance)


def _read_offsets(body: bytearray, start: int) -> tuple[TopicAdvance, int]:
    """Return the offsets on the first line of a topic's post, and where the next line starts."""
    end = body.find(b"\n", start) + 1 or len(body)
    try:
        return msgspec.json.decode(body[start:end], type=TopicAdvance), end
    except (ValueError, msgspec.DecodeError) as error:
        raise InvalidError(f"line 1 must have the offsets before and after the events: {str(error)[:200]}") from None


def _read_dated(body: bytearray, start: int, now: float, zone: tzinfo | None) -> Iterator[Events]:
    """Yield JSON events that must each have a time. Without times, two batches of the same keys would be one body."""
    no_time = -math.inf  # given in place of `now`, so that it marks the events without one
    for events in read_json(body, start, no_time, zone):
        if not events.times or no_time in events.times:
            raise InvalidError(NEEDS_TIMES)
        yield events


def _inflate(packed: bytearray) -> bytearray:
    body = bytearray()
    try:
        with gzip.open(io.BytesIO(packed)) as file:
            while block := file.read(PART):
                body += block
                if len(body) > LARGEST_BODY:
                    raise body_too_large()
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidError(f"the body is not whole gzip ({error}); or leave out Content-Encoding") from None
    return body


def _read_lines(body: bytearray, start: int, now: float) -> Iterator[Events]:
    """Yield the keys of a text, one a line, in parts. They have no times, so `now` is not needed."""
    view = memoryview(body)
    counter = CountMinSketch(width=1, depth=1)  # its total is the number of keys, by the scanner that will count them
    while start < len(body):
        end = start
        while end < min(start + PART, len(body)):
            end = _past_short_lines(body, end)
        lines = bytes(view[start:end])
        keys_before = counter.total
        counter.update(Lines(lines))
        yield Events(counter.total - keys_before, lines)
        start = end


def _past_short_lines(body: bytearray, start: int) -> int:
    """Return the start of a later line, or the end of the body, having checked that no key before it is too long."""
    if (newline := body.rfind(b"\n", start, start + LONGEST_KEY + 1)) >= 0:
        return newline + 1
    if bytes(body[start + LONGEST_KEY : start + LONGEST_KEY + 2]) in (b"", b"\r", b"\r\n"):
        return min(start + LONGEST_KEY + 2, len(body))
    line = body.count(b"\n", 0, start) + 1
    raise key_too_long(f"line {line}")
