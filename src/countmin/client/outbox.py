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
from countmin.client.events import with_epoch_seconds
from countmin.client.waiting_post import WaitingPost
from countmin.text.messages import number_of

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
    """Return the tally in the answer to a post. It must add up to the post's number of `events`, if that is known."""
    if isinstance(answer, dict):
        tally = Tally._make(answer.get(name, 0) for name in Tally._fields)
        if all(type(number) is int for number in tally) and events in (None, sum(tally)):
            return tally
    raise connections.not_a_service(answer)


def once(content_type: str) -> dict[str, str]:
    """Return the headers of a post that counts once, however often it is made with them."""
    return {"Content-Type": content_type, "Idempotency-Key": str(uuid.uuid4())}


class Outbox:
    """A buffer of up to `room` bytes of events, which are posted `delay` seconds after the first came.

    A post that is full goes at once. A caller waits up to `patience` seconds for a post to succeed, and calls
    `meanwhile` as it does.

    The posting thread reports through three functions. It holds no lock then, so they may log, and the log may `put`.

    - `say` gets a sentence when an outage begins, and when it ends.
    - `on_answer` gets the tally before and after each post.
    - `on_loss` gets each error that gives up events. A later call raises that error too.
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
        self.connections = connections
        self.tally = Tally()
        self.loss: ServiceError | None = None  # the error for all the events that were given up
        self.events_before_loss: int | None = None  # how many came before the first that was given up

        self._room = room
        self._delay = delay
        self._patience = patience
        self._say = say
        self._meanwhile = meanwhile
        self._on_answer = on_answer
        self._on_loss = on_loss
        self._sender_name = uuid.uuid4()
        self._post_numbers = itertools.count(1)

        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._posts: deque[WaitingPost] = deque()  # the first may be under way
        self._held_bytes = 0
        self._taken_events = 0
        self._settled_events = 0  # answered for, or given up
        self._failed_tries = 0
        self._unraised_loss: ServiceError | None = None  # the part of `loss` that no call has raised yet
        self._is_closed = False

        self._poster: threading.Thread | None = None
        self._overdue_at = math.inf  # when the post that is under way has taken `patience`
        self._last_failure: ServiceError | None = None  # why its last try failed
        self._caller_waits = False  # whether a caller has begun to wait for it since that try began

    # What the callers do.

    @property
    def pending(self) -> int:
        """How many events the service has not answered for yet."""
        with self._lock:
            return self._taken_events - self._settled_events

    def put(self, lines: bytes, events: int) -> None:
        """Take some lines of JSON, once there is room. If this raises an error, it has not taken them."""
        size = len(lines)
        must_post = False
        with self._lock:
            while self._held_bytes and self._held_bytes + size > self._room and not self._is_closed:
                self.check()
                self._posts[-1].is_sealed = True
                self._changed.notify_all()
                self._wait()
            if self._is_closed:
                raise ValueError("this client is closed; make a new one")
            if self._unraised_loss:
                self._raise_loss()
            if not self._posts or not self._posts[-1].takes(size):
                must_post = not self._find_poster()  # first, so that Ctrl-C cannot leave a post without a poster
                self._posts.append(WaitingPost(time.monotonic() + self._delay))
                self._changed.notify_all()
            post = self._posts[-1]
            post.body += lines  # no call among these four, so no signal is handled between them
            post.events += events
            self._held_bytes += size
            self._taken_events += events
        if must_post:
            self._post_all(in_background=False)

    def check(self) -> None:
        """Raise the error for events that were given up, or for a post that has taken too long."""
        with self._lock:
            self._raise_loss()
            if time.monotonic() > self._overdue_at:
                raise self._overdue_error()

    def flush(self) -> None:
        """Wait for the answers to all events so far. If they are overdue, they are kept, and posting goes on."""
        with self._lock:
            deadline = time.monotonic() + self._patience
            loss_before = self.loss
            wanted = self._taken_events
            self._hurry()
            while self._settled_events < wanted:
                if time.monotonic() > max(deadline, self._overdue_at):
                    raise self._overdue_error()
                self._wait()
            self._raise_loss()
            if self.loss and self.loss is not loss_before:  # another thread was told first
                raise ServiceError(str(self.loss), self.loss.status)

    def try_once(self) -> None:
        """Wait for the answers to all events so far, or until a try fails."""
        with self._lock:
            if self._last_failure and self._last_failure.status:  # it may answer questions while it takes no events
                return
            failed_before = self._failed_tries
            wanted = self._taken_events
            self._hurry()
            while self._settled_events < wanted:
                if self._failed_tries > failed_before or time.monotonic() > self._overdue_at:
                    return
                self._wait()

    def close(self) -> None:
        """Take no more events, flush, and give up what is overdue."""
        with self._lock:
            self._is_closed = True
        try:
            self.flush()
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Post no more, and raise the error for any events that are lost."""
        with self._lock:
            self._is_closed = True
            self._give_up(len(self._posts), self._why_pending())
            self.connections.close()
            self._raise_loss()

    def add_to_tally(self, tally: Tally) -> None:
        """Add the tally of a post that was made without this outbox."""
        self._on_answer(self.tally, self.tally.plus(tally))
        with self._lock:
            self.tally = self.tally.plus(tally)

    # Their helpers, which are called with the lock held.

    def _find_poster(self) -> bool:
        """Start a thread that posts, unless there is one. Return False if none can run, and the caller must post."""
        caller = threading.current_thread()
        if self._poster and (self._poster.is_alive() or self._poster is caller):
            return True
        is_exit_hook = _is_exiting() and caller is threading.main_thread()  # Python waits for no more threads then
        if not is_exit_hook:
            self._poster = threading.Thread(target=self._post_all, name="countmin outbox", daemon=False)
            with suppress(RuntimeError):  # no thread can be started
                self._poster.start()
                return True
        self._poster = caller
        return False

    def _hurry(self) -> None:
        """Have all events so far posted without their delay, and a failed post tried again now."""
        if self._posts:
            self._posts[-1].is_sealed = True
            self._caller_waits = True
            self._changed.notify_all()

    def _wait(self) -> None:
        self._changed.wait(TICK)
        self._meanwhile()

    def _why_pending(self) -> ServiceError:
        return self._last_failure or ServiceError(f"{self.connections.url} has not answered")

    def _overdue_error(self) -> ServiceError:
        cause = self._why_pending()
        return ServiceError(f"{cause}; {number_of(self.pending, 'event')} still to be sent", cause.status)

    def _raise_loss(self) -> None:
        """Raise the error for the events that were given up since it was last raised, if any were."""
        loss = self._unraised_loss
        self._unraised_loss = None
        if loss:
            raise loss

    def _give_up(self, posts: int, cause: ServiceError) -> None:
        """Drop the first posts. One that was tried and got no answer may have been counted all the same."""
        if lost := self._remove(posts):
            if self.events_before_loss is None:
                self.events_before_loss = self._settled_events - lost
            self.loss = _loss_error(lost, cause, self.loss)
            self._unraised_loss = _loss_error(lost, cause, self._unraised_loss)

    def _remove(self, posts: int) -> int:
        """Remove the first posts, and return how many events they had."""
        removed = [self._posts.popleft() for _ in range(posts)]
        events = sum(post.events for post in removed)
        self._held_bytes -= sum(len(post.body) for post in removed)
        self._settled_events += events
        self._overdue_at = math.inf
        self._last_failure = None
        self._changed.notify_all()
        return events

    # What the poster does. Whenever it does not hold the lock, a caller may abandon all posts.

    def _post_all(self, in_background: bool = True) -> None:
        while post := self._next_post(may_wait=in_background):
            try:
                tally = self._deliver(post, in_background)
            except Exception as error:  # this thread must not end unheard
                self._lose(error if isinstance(error, ServiceError) else ServiceError(repr(error)))
                continue
            self._on_answer(self.tally, self.tally.plus(tally))
            with self._lock:
                if self._posts:
                    self.tally = self.tally.plus(tally)
                    self._remove(1)

    def _next_post(self, may_wait: bool) -> WaitingPost | None:
        """Seal and return the first post, once it is due. Return None when this thread has no more to do."""
        with self._lock:
            if self._poster is not threading.current_thread():  # its start was interrupted, and another took over
                return None
            while may_wait and len(self._posts) == 1 and not self._posts[0].is_sealed and not _is_exiting():
                if (left := self._posts[0].due - time.monotonic()) <= 0:
                    break
                self._changed.wait(min(left, TICK))
            if not self._posts:
                self._poster = None
                return None
            self._posts[0].is_sealed = True
            self._overdue_at = time.monotonic() + self._patience
            return self._posts[0]

    def _deliver(self, post: WaitingPost, in_background: bool) -> Tally:
        """Make a post until it is answered. The tries end only if they hold up a caller or the program's exit."""
        # The body is made by the first try that learns the board's zone. A retry must send the very same bytes.
        body = functools.cache(lambda: with_epoch_seconds(bytes(post.body), self.connections.zone))
        headers = once(JSON_LINES) | {"Countmin-Sequence": f"{self._sender_name} {next(self._post_numbers)}"}

        def try_post() -> object:
            self._caller_waits = False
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
        if self._posts:
            self._say(f"{error}; keeping the events, and trying again")

    def _pause(self, error: TemporaryError, seconds: float) -> None:
        """Wait before the next try, and raise the error if the post is abandoned meanwhile.

        A caller who waits for the post cuts the pause short, but not below what the service has asked for.
        """
        with self._lock:
            self._last_failure = error
            self._failed_tries += 1
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._posts, error.retry_after)
            self._changed.wait_for(lambda: self._caller_waits or not self._posts, seconds - error.retry_after)
            if not self._posts:
                raise error

    def _lose(self, cause: ServiceError) -> None:
        """Give up the events that an error costs, and report them.

        A refusal costs the one post, or if the board requires users, only its events without one. If the service is
        out of reach, all posts are given up, since the others would fare no better.
        """
        with self._lock:
            if cause.status == USER_REQUIRED and self._posts:
                self._posts.extendleft(reversed(self._posts.popleft().split_by_user()))
            lost = list(self._posts) if isinstance(cause, TemporaryError) else list(self._posts)[:1]
            for post in lost:
                post.is_sealed = True
        if lost:
            self._on_loss(_loss_error(sum(post.events for post in lost), cause))
        with self._lock:
            self._give_up(min(len(lost), len(self._posts)), cause)


def _loss_error(events: int, cause: ServiceError, earlier: ServiceError | None = None) -> ServiceError:
    """Return the error for events that were given up, together with those of an `earlier` such error.

    It names the earlier cause, since the later ones follow from that.
    """
    if earlier:
        events += earlier.lost
        cause = cast(ServiceError, earlier.__cause__)
    loss = ServiceError(f"gave up {number_of(events, 'event')}: {cause}", cause.status, events)
    loss.__cause__ = cause
    return loss


def _is_exiting() -> bool:
    return not threading.main_thread().is_alive()
