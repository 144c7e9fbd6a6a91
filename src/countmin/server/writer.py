"""The one thread that writes. It takes the requests that are waiting as a group, and commits them with one sync."""

import hashlib
import logging
import os
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from starlette.exceptions import HTTPException

from countmin.server.batch import Batch, Tally
from countmin.server.bodies import Form, inflate, read_body
from countmin.server.ledger import Ledger
from countmin.server.limits import unavailable
from countmin.server.store import Receipt
from countmin.sketches.checks import MAX_TOTAL

GROUP_BYTES = 1 << 20
GROUP_REQUESTS = 256
PAUSE = 1.0  # the most seconds between two looks at the clock, and the least between two idle checkpoints

log = logging.getLogger("countmin")


class Outcome(NamedTuple):
    tally: Tally
    replayed: bool  # an earlier request with this Idempotency-Key was counted, and this one was not


class _Request(NamedTuple):
    body: bytearray
    form: Form
    key: bytes | None
    reply: Future[Outcome]


@dataclass
class _Group:
    batches: list[Batch] = field(default_factory=list)
    receipts: dict[bytes, Receipt] = field(default_factory=dict)
    replies: list[tuple[Future[Outcome], Outcome]] = field(default_factory=list)
    nbytes: int = 0
    weight: int = 0


class Writer:
    """`trouble` says why the last write failed, until one succeeds. `observe` is told of each counted request."""

    def __init__(self, ledger: Ledger, observe: Callable[[Tally], None]) -> None:
        self.trouble: str | None = None
        self._ledger, self._observe = ledger, observe
        self._waiting: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._stopping, self._next_checkpoint = False, 0.0
        self._keep_time()
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def submit(self, body: bytearray, form: Form, idempotency_key: bytes | None = None) -> Future[Outcome]:
        """Done when the events are on disk and in the window, or with the HTTPException that says why not."""
        reply = Future[Outcome]()
        reply.set_running_or_notify_cancel()  # from here on it cannot be taken back
        self._waiting.put(_Request(body, form, idempotency_key, reply))
        return reply

    def stop(self) -> None:
        """Finish the requests that are waiting."""
        self._waiting.put(None)
        self._thread.join()

    def _run(self) -> None:
        try:
            while not self._stopping:
                self._write_group()
                self._keep_time()
        except BaseException:  # memory and disk may now disagree, and only a restart makes them agree again
            log.exception("the writer failed; what was acknowledged is on disk")
            os._exit(os.EX_SOFTWARE)

    def _next(self, timeout: float) -> _Request | None:
        try:
            request = self._waiting.get(timeout=timeout)
        except queue.Empty:
            return None
        self._stopping = request is None
        return request

    def _write_group(self) -> None:
        request = self._next(min(max(self._ledger.until_next_bucket(), 0), PAUSE))
        if not request:
            return
        group, replies = _Group(), [request.reply]
        try:
            now = self._ledger.catch_up()
            while request:
                self._admit(request, group, now)
                has_room = group.nbytes < GROUP_BYTES and len(replies) < GROUP_REQUESTS
                if request := self._next(0) if has_room else None:
                    replies.append(request.reply)
            if group.batches:
                self._ledger.record(group.batches, group.receipts)
                self._report(None)
        except sqlite3.Error as error:
            self._report(error)
            for reply in replies:
                if not reply.done():
                    reply.set_exception(unavailable(f"{self.trouble}; send this request again later"))
            return
        for batch in group.batches:
            self._observe(batch.tally)
        for reply, outcome in group.replies:
            reply.set_result(outcome)

    def _admit(self, request: _Request, group: _Group, now: float) -> None:
        try:
            group.replies.append((request.reply, self._prepare(request, group, now)))
        except sqlite3.Error:
            raise
        except HTTPException as refusal:  # a copy, since the original's traceback holds on to the body
            request.reply.set_exception(HTTPException(refusal.status_code, refusal.detail))
        except Exception as error:  # nothing was written, so it is this request's failure alone
            request.reply.set_exception(error)

    def _prepare(self, request: _Request, group: _Group, now: float) -> Outcome:
        body = inflate(request.body) if request.form.gzipped else request.body  # gzip differs from retry to retry
        key, digest = (_digest(request.key), _digest(body)) if request.key else (b"", b"")
        if key and (earlier := group.receipts.get(key) or self._ledger.store.receipt(key)):
            if earlier.digest != digest:
                raise HTTPException(409, "this Idempotency-Key came with another body before; give each batch its own")
            return Outcome(earlier.tally, True)

        batch = read_body(body, request.form.is_json, self._ledger.window, now)
        if self._ledger.window.total + group.weight + batch.weight > MAX_TOTAL:
            raise HTTPException(
                409, f"counts of {batch.weight} in all would take the window past 2**62 - 1; count in a larger unit"
            )
        group.batches.append(batch)
        group.weight += batch.weight
        group.nbytes += batch.nbytes
        if key:
            group.receipts[key] = Receipt(digest, batch.tally)
        return Outcome(batch.tally, False)

    def _keep_time(self) -> None:
        try:
            self._ledger.catch_up()
            if (self._ledger.checkpoint_due or self.trouble) and time.monotonic() >= self._next_checkpoint:
                self._next_checkpoint = time.monotonic() + PAUSE
                self._ledger.checkpoint()
                self._report(None)
        except sqlite3.Error as error:
            self._report(error)

    def _report(self, error: sqlite3.Error | None) -> None:
        trouble = f"cannot write to the data folder ({error})" if error else None
        if trouble != self.trouble:
            log.warning(trouble or "the data folder can be written to again")
        self.trouble = trouble


def _digest(data: bytes | bytearray) -> bytes:
    return hashlib.sha256(data).digest()[:16]
