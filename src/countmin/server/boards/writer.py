"""The one thread that writes to a board.

It takes the waiting posts as a group, admits each, commits them all with one sync, and then replies. Between two groups
it does the tasks of other threads, moves the windows on, makes checkpoints and judges buckets for spikes.
"""

import contextlib
import logging
import os
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from countmin.server.boards.activity import Activity
from countmin.server.boards.admission import Admitted, admit, admit_sketch
from countmin.server.boards.advances import TopicAdvance
from countmin.server.boards.errors import ConflictError, KeyReusedError, RefusalError, UnavailableError
from countmin.server.boards.events import Post, PostCounts, digest_of
from countmin.server.boards.ledger import Ledger
from countmin.server.boards.sketches import SketchPost
from countmin.server.boards.store import Receipt
from countmin.storage.offsets import Offsets

Result = TypeVar("Result")

BY_BODY = b"\0body"  # as an idempotency key, it stands for the digest of the body; no header has a NUL
GROUP_BYTES = 1 << 20  # a group takes no further post once it has this many bytes of bodies,
GROUP_POSTS = 256  # or this many posts
PAUSE = 1.0  # seconds from one round of the work between groups to the next, unless something is urgent
JUDGING_SHARE = 0.25  # the most of its time that the thread gives to judging buckets for spikes

log = logging.getLogger("countmin")


class Outcome(NamedTuple):
    """What the sender of a post is told."""

    tally: PostCounts
    replayed: bool  # an earlier post with this idempotency key or batch number was counted, and this one was not


class NumberedPost(NamedTuple):
    """Identifies a post in place of an idempotency key. Its sender makes one at a time, each with a higher number."""

    sender: bytes
    number: int


PostKey = bytes | NumberedPost | None


class _Request(NamedTuple):
    """A post that waits for its turn. `open` decodes it, on the writer's thread."""

    open: Callable[[], Post | SketchPost]
    key: PostKey
    reply: Future[Outcome]


@dataclass
class _Group:
    """The posts that go into one commit."""

    replies: list[Future[Outcome]] = field(default_factory=list)  # of every post, refused or not
    outcomes: list[tuple[Future[Outcome], Outcome]] = field(default_factory=list)  # to be told after the commit
    admitted: list[Admitted] = field(default_factory=list)
    receipts: dict[bytes, Receipt] = field(default_factory=dict)
    offsets: dict[str, Offsets] = field(default_factory=dict)  # by source
    unless_recorded: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)  # forgets the posts' users
    nbytes: int = 0  # of the bodies
    weight: int = 0  # the most that it adds to any total

    @property
    def is_full(self) -> bool:
        return self.nbytes >= GROUP_BYTES or len(self.replies) >= GROUP_POSTS

    def add(self, admitted: Admitted, nbytes: int) -> None:
        self.admitted.append(admitted)
        self.unless_recorded.enter_context(admitted.undo)
        self.nbytes += nbytes
        self.weight += admitted.weight + (admitted.tally.repeats or 0)  # one window's repeat may count in another


class Writer:
    """A board's writing thread, and the queues by which other threads give it posts and tasks."""

    def __init__(self, name: str, ledger: Ledger, activity: Activity) -> None:
        self.trouble: str | None = None  # why the last write failed, until one succeeds
        self._name = name
        self._ledger = ledger
        self._activity = activity
        self._waiting: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()  # None only wakes the thread
        self._tasks: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._stopping = False
        self._next_checkpoint = 0.0  # by `time.monotonic`, as is the next
        self._next_judging = 0.0
        self._keep_time()
        self._judge_if_due()
        self._thread = threading.Thread(target=self._run, name=f"writer of {name}", daemon=True)
        self._thread.start()

    def submit(self, open: Callable[[], Post | SketchPost], idempotency_key: PostKey) -> Future[Outcome]:
        """Queue a post. The future is done when the post is on disk and in every later answer, or has been refused."""
        reply = Future[Outcome]()
        reply.set_running_or_notify_cancel()  # from here on it cannot be taken back
        self._waiting.put(_Request(open, idempotency_key, reply))
        return reply

    def between_posts(self, task: Callable[[], Result]) -> Result:
        """Have the thread do this task between two groups of posts, and wait for its result."""
        done = Future[Result]()
        self._tasks.put((task, done))
        self._waiting.put(None)
        return done.result()

    def stop(self) -> None:
        """Finish the posts that are waiting, and end the thread. No more may be submitted."""
        self._stopping = True
        self._waiting.put(None)
        self._thread.join()

    def _run(self) -> None:
        try:
            while not (self._stopping and self._waiting.empty()):
                self._write_next_group()
                self._do_tasks()
                self._keep_time()
                self._judge_if_due()
            with contextlib.suppress(sqlite3.Error):  # the journal has it all, but other programs read only the history
                self._ledger.checkpoint(clear=True)
        except BaseException:  # memory and disk may now disagree, and only a restart makes them agree again
            log.exception("the writer of board %s failed; what was acknowledged is on disk", self._name)
            os._exit(os.EX_SOFTWARE)

    def _next_request(self, timeout: float) -> _Request | None:
        try:
            return self._waiting.get(timeout=max(timeout, 0))
        except queue.Empty:
            return None

    def _write_next_group(self) -> None:
        """Wait for a post until other work is due. Commit it with those that wait behind it, and reply to them all."""
        until_next_bucket = PAUSE if self.trouble else self._ledger.until_next_bucket()  # a full disk may hold it back
        request = self._next_request(min(until_next_bucket, self._next_judging - time.monotonic(), PAUSE))
        if not request:
            return
        group = _Group(replies=[request.reply])
        try:
            now = self._ledger.catch_up()
            if self._ledger.is_journal_full:
                self._ledger.checkpoint()
            with group.unless_recorded:
                self._admit_or_refuse(request, group, now)
                while not group.is_full and (request := self._next_request(0)):
                    group.replies.append(request.reply)
                    self._admit_or_refuse(request, group, now)
                del request  # which holds a body
                self._commit(group)
                group.unless_recorded.pop_all()
        except sqlite3.Error as error:
            self._report(error)
            for reply in group.replies:
                if not reply.done():
                    reply.set_exception(UnavailableError(f"{self.trouble}; send this request again later"))

    def _commit(self, group: _Group) -> None:
        if not group.admitted:
            self._reply_to(group)
            return

        def acknowledge() -> None:
            self._report(None)
            self._reply_to(group)

        rows = [row for each in group.admitted for row in each.parts]
        self._ledger.record(rows, group.receipts, group.offsets.values(), acknowledge)
        self._report(None)  # the history may have failed since

    def _reply_to(self, group: _Group) -> None:
        for each in group.admitted:
            self._activity.observe(each.tally, each.weight)
        for reply, outcome in group.outcomes:
            self._activity.replays += outcome.replayed
            reply.set_result(outcome)

    def _admit_or_refuse(self, request: _Request, group: _Group, now: float) -> None:
        """Add a post to the group, or tell its sender at once why not. Only an error of SQLite fails the group."""
        try:
            group.outcomes.append((request.reply, self._admit(request, group, now)))
        except sqlite3.Error:
            raise
        except RefusalError as refusal:  # a copy, since the original's traceback holds on to the body
            request.reply.set_exception(type(refusal)(*refusal.args))
        except Exception as error:  # nothing was written, so it is this post's failure alone
            request.reply.set_exception(error)

    def _admit(self, request: _Request, group: _Group, now: float) -> Outcome:
        """Add a post to the group, unless it was counted before. Return what its sender is told after the commit."""
        post = request.open()
        key, number = _key_and_number(request.key, post.digest)
        if key and (earlier := self._receipt_for(key, number, group)):
            if earlier.digest != post.digest:
                raise KeyReusedError("this Idempotency-Key came with another body before; give each batch its own")
            return Outcome(earlier.tally, replayed=True)

        new_offsets = None
        if advance := post.advance:
            stored = group.offsets.get(advance.source) or self._ledger.store.offsets(advance.source)
            new_offsets = advance.applied_to(stored)
            if new_offsets is None:
                return Outcome(PostCounts(0, 0, 0), replayed=True)

        room = self._ledger.room - group.weight
        if isinstance(post, SketchPost):
            admitted = admit_sketch(post, now, self._ledger, room)
        else:
            admitted = admit(post.read(now), now, self._ledger, room)
        group.add(admitted, post.size)

        if isinstance(advance, TopicAdvance):
            self._activity.note_lag(advance)
            if advance.if_counted and not (admitted.tally.accepted or admitted.tally.repeats):
                new_offsets = None
        if new_offsets:
            group.offsets[new_offsets.source] = new_offsets
        if key:
            group.receipts[key] = Receipt(post.digest, admitted.tally, number)
        return Outcome(admitted.tally, replayed=False)

    def _receipt_for(self, key: bytes, number: int | None, group: _Group) -> Receipt | None:
        """Return the receipt of this same post, if it has been counted."""
        if number is None:
            return group.receipts.get(key) or self._ledger.store.receipt(key)
        latest = group.receipts.get(key) or self._ledger.store.latest_receipt_of(key)
        if latest is None or latest.number is None or latest.number < number:
            return None
        if latest.number > number:  # such as a first try that was held up on the way
            raise ConflictError(f"post {number} comes after its sender's post {latest.number}; make one post at a time")
        return latest

    def _do_tasks(self) -> None:
        while not self._tasks.empty():
            task, done = self._tasks.get()
            try:
                done.set_result(task())
            except (sqlite3.Error, OSError, MemoryError, ValueError) as error:
                done.set_exception(error)

    def _keep_time(self) -> None:
        """Move the windows to the present, and make a checkpoint if one is due or the last write failed."""
        try:
            self._ledger.catch_up()
            if (self._ledger.checkpoint_due or self.trouble) and time.monotonic() >= self._next_checkpoint:
                self._next_checkpoint = time.monotonic() + PAUSE
                self._ledger.checkpoint()
                self._report(None)
        except sqlite3.Error as error:
            self._report(error)

    def _judge_if_due(self) -> None:
        """Judge changed buckets for one spell. The next comes sooner if some are left and no post is waiting."""
        began = time.monotonic()
        if began < self._next_judging:
            return
        all_judged = all(window.judge_some() for window in self._ledger.windows)
        spent = time.monotonic() - began
        pause = 0 if not all_judged and self._waiting.empty() else PAUSE
        self._next_judging = began + max(spent / JUDGING_SHARE, pause)

    def _report(self, error: sqlite3.Error | None) -> None:
        """Set `trouble` after a write that failed with this error or succeeded, and log any change."""
        cause = error or self._ledger.failure
        trouble = f"cannot write to the data folder ({cause})" if cause else None
        if trouble != self.trouble:
            log.warning("board %s: %s", self._name, trouble or "the data folder can be written to again")
        self.trouble = trouble


def _key_and_number(given: PostKey, digest: bytes) -> tuple[bytes | None, int | None]:
    """Return what a post's receipt is filed under, and the post's number if it has one."""
    if isinstance(given, NumberedPost):
        return b"\0" + digest_of(given.sender), given.number  # a byte longer than any other key
    if given == BY_BODY:
        return digest, None
    return (digest_of(given) if given else None), None
