"""The operations that bring a board something to count: events, a topic's events with their offsets, and sketches."""

import asyncio
import re
import weakref
from collections.abc import Callable
from functools import partial
from reprlib import repr as brief

import msgspec
from starlette.responses import Response

from countmin.server.boards import answers, sketches
from countmin.server.boards.advances import BatchAdvance
from countmin.server.boards.board import Board
from countmin.server.boards.errors import InvalidError, TooLargeError
from countmin.server.boards.events import Post
from countmin.server.boards.registry import Boards
from countmin.server.boards.writer import BY_BODY, NumberedPost, PostKey
from countmin.server.http.access import Right
from countmin.server.http.bodies import NEEDS_TIMES, Form, form_of, opener_of
from countmin.server.http.handover import Handover
from countmin.server.http.metrics import Metrics
from countmin.server.http.openapi import EVENTS, LONGEST_IDEMPOTENCY_KEY, SEQUENCE, SKETCH, TOPIC_EVENTS
from countmin.server.http.operations import Call, Operation, json_reply
from countmin.server.http.parameters import BATCH, DEDUPE, SOURCE
from countmin.server.http.uploads import Uploads
from countmin.storage.offsets import Offsets
from countmin.text.units import format_size


class StoredOffsets(msgspec.Struct):
    """Null for a source that the board does not know."""

    offsets: Offsets | None


class Posting:
    """The handlers of those operations. Each board has one budget for bodies of events, and one for sketches."""

    def __init__(self, boards: Boards, metrics: Metrics) -> None:
        self._boards = boards
        self._metrics = metrics
        self._handover = Handover()
        self._event_uploads: weakref.WeakKeyDictionary[Board, Uploads] = weakref.WeakKeyDictionary()
        self._sketch_uploads: weakref.WeakKeyDictionary[Board, Uploads] = weakref.WeakKeyDictionary()

    def operations(self) -> list[Operation]:
        get = partial(Operation, "GET", right=Right.WRITE, on_board=True)
        post = partial(Operation, "POST", right=Right.WRITE, on_board=True, answer=answers.Posted)
        # fmt: off
        return [
            post("/events", self.events, body=EVENTS, parameters=[DEDUPE], statuses=[408, 409, 413, 415, 422, 503],
                 summary="Count events, all or none. They are on disk before the reply."),
            get("/offsets", self.offsets, answer=StoredOffsets, parameters=[SOURCE._replace(required=True)],
                summary="How far a source has been counted.", statuses=[503]),
            post("/offsets", self.topic_events, body=TOPIC_EVENTS, statuses=[408, 409, 412, 413, 415, 422, 503],
                 summary="Count a topic's events, and store the offsets after them in the same commit."),
            get("/sketch", self.empty_sketch, answer=SKETCH, statuses=[409],
                summary="An empty saved Trending to count in, of the board's shape and seed."),
            post("/sketch", self.sketch, body=SKETCH, parameters=[SOURCE, BATCH], statuses=[408, 409, 413, 422, 503],
                 summary="Add the counts of a saved Trending. They are on disk before the reply."),
        ]
        # fmt: on

    async def events(self, call: Call) -> Response:
        form = _form(call)
        key = _idempotency_key(call)
        if call.values["dedupe"] != "body":
            return await self._post_events(call, form, key)
        if key:
            raise InvalidError("dedupe=body takes the place of an Idempotency-Key; give one")
        if not form.is_json:
            raise InvalidError(NEEDS_TIMES)
        return await self._post_events(call, form._replace(is_dated=True), BY_BODY)

    async def topic_events(self, call: Call) -> Response:
        form = _form(call)._replace(is_json=True, has_offsets=True)
        return await self._post_events(call, form, _idempotency_key(call))

    async def _post_events(self, call: Call, form: Form, key: PostKey) -> Response:
        board = self._boards[call.board_name]
        uploads = self._event_uploads.get(board) or self._event_uploads.setdefault(board, Uploads())
        with self._metrics.latency.labels(board.name).time():
            async with uploads.body_of(call.request) as body:
                return await self._posted(board, opener_of(body, form, board.settings.zone), key)

    async def offsets(self, call: Call) -> StoredOffsets:
        board = self._boards[call.board_name]
        return StoredOffsets(await asyncio.to_thread(board.offsets, call.values["source"] or ""))

    async def empty_sketch(self, call: Call) -> Response:
        board = self._boards[call.board_name]
        data = await asyncio.wrap_future(board.ask(lambda: sketches.empty_sketch(board.settings)))
        return Response(data, media_type="application/octet-stream")

    async def sketch(self, call: Call) -> Response:
        board = self._boards[call.board_name]
        key = _idempotency_key(call)
        source, batch = call.values["source"], call.values["batch"]
        if (source is None) != (batch is None):
            raise InvalidError("source and batch go together; give both, or neither")
        advance = None if source is None else BatchAdvance(source, batch)
        largest = sketches.largest_sketch(board.settings)
        uploads = self._sketch_uploads.setdefault(board, Uploads(largest, partial(_sketch_too_large, largest)))
        async with uploads.body_of(call.request) as body:
            data = bytes(body)
            body.clear()  # so that only one copy is held
            post = await asyncio.wrap_future(board.ask(lambda: sketches.checked_sketch(data, board.settings, advance)))
            return await self._posted(board, lambda: post, key)

    async def _posted(self, board: Board, open: Callable[[], Post | sketches.SketchPost], key: PostKey) -> Response:
        """Queue a post for the board's writer, and return the reply once the post is on disk."""
        (accepted, late, future, repeats), replayed = await self._handover.result_of(board.post(open, key))
        posted = answers.Posted(accepted, late, future, msgspec.UNSET if repeats is None else repeats)
        return json_reply(posted, headers={"Idempotent-Replayed": "true"} if replayed else None)


def _sketch_too_large(largest: int) -> TooLargeError:
    return TooLargeError(f"the body is over {format_size(largest)}, and so no window of this board")


def _form(call: Call) -> Form:
    return form_of(call.request.headers.get("content-type", ""), call.request.headers.get("content-encoding", ""))


def _idempotency_key(call: Call) -> PostKey:
    """Return what tells a retry of this post: its Countmin-Sequence, or else its Idempotency-Key, or else None."""
    if (sequence := call.request.headers.get("countmin-sequence")) is not None:
        if not re.fullmatch(SEQUENCE, sequence):
            raise InvalidError(
                f"the Countmin-Sequence {brief(sequence)} is malformed; give a UUID, a space and a number"
            )
        sender, number = sequence.split(" ")
        return NumberedPost(sender.encode(), int(number))
    key = call.request.headers.get("idempotency-key")
    if key is not None and not 0 < len(key) <= LONGEST_IDEMPOTENCY_KEY:
        raise InvalidError(
            f"an Idempotency-Key has 1 to {LONGEST_IDEMPOTENCY_KEY} characters, not {len(key)}; use a UUID"
        )
    return key.encode("latin-1") if key else None
