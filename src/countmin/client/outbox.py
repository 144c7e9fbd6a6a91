"""Events that wait to be posted, and the thread that posts them.

One post is under way at a time, so the service sees the events in their order, which decides what is a repeat. A post
is made again, with the same body and idempotency key, until the service accepts or refuses it.

The thread lives only while events wait, and is no daemon. So Python waits for it at exit, also in a child of
`multiprocessing`, which runs no `atexit` hook.
"""

import functools
import itertools
import math
import operator
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, cast

from countmin.client.connection import Connections, ServiceError, TemporaryError, keep_trying
from countmin.client.events import names_user, with_epoch_seconds
from countmin.text.messages import number_of

LARGEST_POST = 1_000_000  # bytes; nginx takes up to 1 MiB by default
JSON_LINES = "application/x-ndjson"
USER_REQUIRED = 422  # the status with which a board refuses events without a user
TICK = 0.05  # seconds between two looks of a thread that waits


class Tally(NamedTuple):
    """How many events the service counted, found too old, and took for a user's repeats.

    Only a service of release 0.2 or earlier leaves `future` events out.
    """

    accepted: int = 0
    late: int = 0
    future: int = 0
    repeats: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally._make(map(operator.add, self, other))


def tally_of(answer: object, events: int | None, connections: Connections) -> Tally:
    """What the service answered to a post of so many events."""
    numbers = [answer.get(name, 0) for name in Tally._fields] if isinstance(answer, dict) else [None]
    if not all(type(number) is int for number in numbers) or events not in (None, sum(filter(None, numbers))):
        raise connections.not_a_service(answer)
    return Tally._make(numbers)


def once(content_type: str) -> dict[str, str]:
    """The headers of a post that counts once, however often it is made with them."""
    return {"Content-Type": content_type, "Idempotency-Key": str(uuid.uuid4())}


class Outbox:
    """Holds up to `room` bytes, and posts them `delay` seconds after the first came, or as soon as they fill a post.

    Callers wait up to `patience` seconds for a post to succeed, and call `meanwhile` as they do. The thread that posts
    tells `say` when it stalls and goes on, `on_answer` the tally before and after each post, and `on_loss` each error
    that gives up events, which a later call raises too. It holds no lock then, so they may log, and the log may `put`.
    """

    def __init__(
        self,
        connections: Connections,
        *,
        room: int,
        delay: float,
        patience: float,
        say: Callable[[str], None],
        meanwhile: Callable[[], None] = lambda: None,
        on_answer: Callable[[Tally, Tally], None] = lambda before, after: None,
        on_loss: Callable[[ServiceError], None] = lambda error: None,
    ) -> None:
        self.connections, self.tally = connections, Tally()
        self.loss: ServiceError | None = None  # for all the events that were given up
        self.before_loss: int | None = None  # how many events came before the first that was given up
        self._room, self._delay, self._patience = room, delay, patience
        self._say, self._meanwhile, self._on_answer, self._on_loss = say, meanwhile, on_answer, on_loss
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._waiting: deque[_Post] = deque()  # the first may be under way
        self._held = self._taken = self._done = self._failures = 0  # bytes, events, events, tries
        self._posting_since = math.inf  # of the post that is under way
        self._trouble: ServiceError | None = None  # why its last try failed
        self._unraised: ServiceError | None = None  # for those that no call has told of yet
        self._poster: threading.Thread | None = None
        self._hurry = self._closed = False
        self._name, self._post_numbers = uuid.uuid4(), itertools.count(1)

    @property
    def pending(self) -> int:
        """How many events the service has not answered for yet."""
        with self._lock:
            return self._taken - self._done

    def put(self, lines: bytes, events: int) -> None:
        """Take some lines of JSON, once there is room. If this raises an error, it has not taken them."""
        with self._lock:
            while self._held and self._held + len(lines) > self._room and not self._closed:
                self.check()
                self._waiting[-1].seal()
                self._changed.notify_all()
                self._wait()
            if self._closed:
                raise ValueError("this client is closed; make a new one")
            if self._unraised:
                self._raise_loss()
            size, is_ours = len(lines), False
            if not self._waiting or not self._waiting[-1].takes(size):
                is_ours = self._find_poster()  # first, so that Ctrl-C cannot leave a post without one
                self._waiting.append(_Post(time.monotonic() + self._delay))
                self._changed.notify_all()
            post = self._waiting[-1]
            post.body += lines  # no call among these four, so no signal is handled between them
            post.events += events
            self._held += size
            self._taken += events
        if is_ours:
            self._run(in_background=False)

    def _find_poster(self) -> bool:
        """See that some thread will post, and return whether this one must."""
        if self._poster and (self._poster.is_alive() or self._poster is threading.current_thread()):
            return False
        if not (_is_exiting() and threading.current_thread() is threading.main_thread()):  # as in an `atexit` hook
            self._poster = threading.Thread(target=self._run, name="countmin outbox", daemon=False)
            with suppress(RuntimeError):  # no thread can be started
                self._poster.start()
                return False
        self._poster = threading.current_thread()
        return True

    def check(self) -> None:
        """Raise the error for events that were given up, or for a post that has taken too long."""
        with self._lock:
            self._raise_loss()
            if time.monotonic() > self._posting_since + self._patience:
                raise self._overdue()

    def flush(self) -> None:
        """Wait for the answers to all events so far. If they are overdue, they are kept, and posting goes on."""
        with self._lock:
            start, wanted, loss_before = time.monotonic(), self._post_now(), self.loss
            while self._done < wanted:
                if time.monotonic() > max(start, self._posting_since) + self._patience:
                    raise self._overdue()
                self._wait()
            self._raise_loss()
            if self.loss and self.loss is not loss_before:  # another thread was told first
                raise ServiceError(str(self.loss), self.loss.status)

    def try_once(self) -> None:
        """Wait for the answers to all events so far, or until a try fails."""
        with self._lock:
            if self._trouble and self._trouble.status:  # it may answer questions while it takes no events
                return
            failures, wanted = self._failures, self._post_now()
            while self._done < wanted and self._failures == failures:
                if time.monotonic() > self._posting_since + self._patience:
                    return
                self._wait()

    def close(self) -> None:
        """Flush, and give up what is overdue."""
        with self._lock:
            self._closed = True
        try:
            self.flush()
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Post no more, and raise the error for any events that are lost."""
        with self._lock:
            self._closed = True
            self._give_up(len(self._waiting), self._why_pending())
            self.connections.close()
            self._raise_loss()

    def _post_now(self) -> int:
        if self._waiting:
            self._waiting[-1].seal()
            self._hurry = True
            self._changed.notify_all()
        return self._taken

    def _wait(self) -> None:
        self._changed.wait(TICK)
        self._meanwhile()

    def _why_pending(self) -> ServiceError:
        return self._trouble or ServiceError(f"{self.connections.url} has not answered")

    def _overdue(self) -> ServiceError:
        cause = self._why_pending()
        return ServiceError(f"{cause}; {number_of(self.pending, 'event')} still to be sent", cause.status)

    def _raise_loss(self) -> None:
        loss, self._unraised = self._unraised, None
        if loss:
            raise loss

    def _give_up(self, posts: int, cause: ServiceError) -> None:
        """Drop the first posts. One that was tried and got no answer may have been counted all the same."""
        if lost := self._remove(posts):
            self.before_loss = self._done - lost if self.before_loss is None else self.before_loss
            self.loss, self._unraised = _loss(lost, cause, self.loss), _loss(lost, cause, self._unraised)

    def _remove(self, posts: int) -> int:
        removed = [self._waiting.popleft() for _ in range(posts)]
        events = sum(post.events for post in removed)
        self._held -= sum(len(post.body) for post in removed)
        self._done += events
        self._posting_since, self._trouble = math.inf, None
        self._changed.notify_all()
        return events

    def _run(self, in_background: bool = True) -> None:
        while post := self._next(in_background):
            try:
                tally = self._deliver(post, in_background)
            except Exception as error:  # this thread must not end unheard
                self._lose(error if isinstance(error, ServiceError) else ServiceError(repr(error)))
                continue
            self._on_answer(self.tally, self.tally.plus(tally))
            with self._lock:
                if self._waiting:  # or all was abandoned meanwhile
                    self.tally = self.tally.plus(tally)
                    self._remove(1)

    def add_to_tally(self, tally: Tally) -> None:
        """That of a post which was made without this outbox."""
        self._on_answer(self.tally, self.tally.plus(tally))
        with self._lock:
            self.tally = self.tally.plus(tally)

    def _next(self, may_wait: bool) -> "_Post | None":
        with self._lock:
            if self._poster is not threading.current_thread():  # its start was interrupted, and another took over
                return None
            while may_wait and len(self._waiting) == 1 and not _is_exiting():
                if (left := self._waiting[0].due - time.monotonic()) <= 0:
                    break
                self._changed.wait(min(left, TICK))
            if not self._waiting:
                self._poster = None
                return None
            self._waiting[0].seal()
            self._posting_since = time.monotonic()
            return self._waiting[0]

    def _lose(self, cause: ServiceError) -> None:
        """A refusal costs one post. When the service is out of reach, the others would fare no better."""
        with self._lock:
            if cause.status == USER_REQUIRED and self._waiting:
                self._waiting.extendleft(reversed(self._waiting.popleft().parted_by_user()))
            posts = list(self._waiting)[: None if isinstance(cause, TemporaryError) else 1]
            for post in posts:
                post.seal()
        if posts:
            self._on_loss(_loss(sum(post.events for post in posts), cause, None))
        with self._lock:
            self._give_up(min(len(posts), len(self._waiting)), cause)

    def _deliver(self, post: "_Post", in_background: bool) -> Tally:
        """Make a post until it is answered. The tries end only if they hold up a caller or the program's exit."""
        # The body is made by the first try that learns the board's zone. A retry must send the very same bytes.
        body = functools.cache(lambda: with_epoch_seconds(bytes(post.body), self.connections.zone))
        headers = once(JSON_LINES) | {"Countmin-Sequence": f"{self._name} {next(self._post_numbers)}"}

        def try_post() -> object:
            self._hurry = False
            return self.connections.ask("POST", "/events", body(), headers)

        answer = keep_trying(
            try_post,
            self._patience,
            pause=self._pause,
            on_outage=self._say_outage,
            on_recovery=lambda: self._say(f"{self.connections.url} takes events again"),
            is_urgent=lambda: _is_exiting() or not in_background,
        )
        return tally_of(answer, post.events, self.connections)

    def _say_outage(self, error: TemporaryError) -> None:
        if self._waiting:  # or all was abandoned meanwhile
            self._say(f"{error}; keeping the events, and trying again")

    def _pause(self, error: TemporaryError, seconds: float) -> None:
        """Wait before the next try, and raise the error if the post is abandoned meanwhile.

        A caller who waits for the post cuts the pause short, but not below what the service has asked for.
        """
        with self._lock:
            self._trouble = error
            self._failures += 1
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._waiting, error.retry_after)
            self._changed.wait_for(lambda: self._hurry or not self._waiting, seconds - error.retry_after)
            if not self._waiting:
                raise error


class _Post:
    """It takes more lines until it is full or sealed."""

    def __init__(self, due: float) -> None:
        self.body, self.events, self.due = bytearray(), 0, due

    def takes(self, size: int) -> bool:
        return self.due > -math.inf and len(self.body) + size <= LARGEST_POST

    def seal(self) -> None:
        self.due = -math.inf

    def parted_by_user(self) -> list["_Post"]:
        """Return a sealed post of its events without a user, and then one of the others. Neither is empty."""
        without_user, with_user = _Post(-math.inf), _Post(-math.inf)
        for line in self.body.splitlines(keepends=True):
            part = with_user if names_user(line) else without_user
            part.body += line
            part.events += 1
        return [part for part in (without_user, with_user) if part.events]


def _loss(events: int, cause: ServiceError, earlier: ServiceError | None) -> ServiceError:
    """With the first cause, since the later ones follow from it."""
    if earlier:
        events, cause = events + earlier.lost, cast(ServiceError, earlier.__cause__)
    loss = ServiceError(f"gave up {number_of(events, 'event')}: {cause}", cause.status, events)
    loss.__cause__ = cause
    return loss


def _is_exiting() -> bool:
    return not threading.main_thread().is_alive()
