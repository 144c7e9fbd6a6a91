"""The rows of files, pipes and topics to a board, through any outage, with an account of how far they came."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

from countmin.client.connection import Address, Connections, ServiceError, TemporaryError, keep_trying
from countmin.client.outbox import Outbox
from countmin.client.posts import Posts
from countmin.client.topics import TopicSender
from countmin.errors import InputError
from countmin.pipeline.rows import Rows
from countmin.text.messages import number_of, option
from countmin.text.report import iso_time
from countmin.text.units import MICROS_PER_SECOND

ROOM = 4 << 20  # bytes of events that wait to be posted
DELAY = 0.05  # seconds for which a pipe's rows wait for more
FIRST_ANSWER = 3  # seconds for which a service that has never answered is tried
SILENCE = 30  # seconds after which a request is made again


class Sending:
    """Call `check_board`, `read_files` and `send`, and after an error `give_up`. `news` collects remarks meanwhile."""

    def __init__(self, rows: Rows, address: Address, retry_for: float | None, meanwhile: Callable[[], None]) -> None:
        self.news: deque[str] = deque()
        self._rows, self._address, self._retry_for, self._meanwhile = rows, address, retry_for, meanwhile
        self._posts = Posts(rows)
        self._outbox = Outbox(
            Connections(address, min(retry_for or SILENCE, SILENCE)),
            room=ROOM,
            delay=DELAY,
            patience=retry_for or math.inf,
            say=self.news.append,
            meanwhile=self._keep_track,
        )
        self._unanswered = deque[tuple[int, int]]()  # each piece of the files: the events before it, and its time

    @property
    def answered(self) -> int:
        """For how many events the service has answered."""
        return sum(self._outbox.tally)

    def check_board(self) -> None:
        """Post no events, so that a wrong address, board or token is found before a pipe has been read.

        Times without a zone are then read in that of the board's history, if it has one.
        """
        patience = self._retry_for or FIRST_ANSWER
        with closing(Connections(self._address, min(patience, SILENCE))) as connections:
            try:
                answer = keep_trying(lambda: connections.ask("POST", "/events", b"[]"), patience)
                if not (isinstance(answer, dict) and "accepted" in answer):
                    raise connections.not_a_service(answer)
                self._posts = Posts.for_board(self._rows, lambda: connections.zone(patience))
            except TemporaryError as error:
                raise ServiceError(f"{error}; check the URL, or wait longer with --retry-for") from None

    def read_files(self) -> int:
        """Return how many events they hold."""
        self._pieces = self._posts.of_files()
        return self._posts.reader.account.counted

    def send(self) -> None:
        outbox, given = self._outbox, 0
        if self._posts.is_topic:
            patience = self._retry_for or math.inf
            TopicSender(self._rows, self._posts, outbox, patience, self.news.append, self._meanwhile).run()
            outbox.close()
            return
        for piece in self._pieces:
            self._unanswered.append((given, piece.first))
            outbox.put(piece.lines, piece.events)
            given += piece.events
            self._keep_track()
        if self._rows.live and not self._rows.stopped:
            outbox.flush()
            self._unanswered.clear()
            self._follow_pipes()
        outbox.close()

    def _follow_pipes(self) -> None:
        outbox = self._outbox
        try:
            with closing(self._posts.of_pipes(lingers=lambda: outbox.pending > 0)) as pieces:
                for piece in pieces:
                    if piece:
                        outbox.put(piece.lines, piece.events)
                    outbox.check()
                    self._keep_track()
        except ServiceError:
            raise
        except (InputError, OSError):
            outbox.flush()  # the rows before the fault cannot be read again
            raise

    def _keep_track(self) -> None:
        unanswered = self._unanswered
        while len(unanswered) > 1 and unanswered[1][0] <= self.answered and self._outbox.events_before_loss is None:
            unanswered.popleft()
        self._meanwhile()

    def give_up(self) -> ServiceError | None:
        """Post no more. Return the error for all the events that were lost, if any were."""
        with suppress(ServiceError):
            self._outbox.abandon()
        return self._outbox.loss

    def check_counted(self) -> None:
        tally = self._outbox.tally
        if tally.late and not tally.accepted + tally.repeats:
            raise InputError(f"nothing was counted: no row is within the board's windows; check {option('time')}")

    def left_out(self) -> list[str]:
        """Remarks on the events that the service did not count."""
        if not (late := self._outbox.tally.late):
            return []
        return [f"left out {number_of(late, 'late event')}, older than the board's longest window and any history"]

    def summary(self) -> str:
        tally = self._outbox.tally
        sent = f"sent {number_of(sum(tally), 'event')} to the board {self._address.board or 'default'}"
        if tally.accepted == sum(tally):
            return sent
        others = {
            "late": tally.late,
            "repeat" if tally.repeats == 1 else "repeats": tally.repeats,
        }
        return f"{sent}: {tally.accepted:,} counted" + "".join(f", {n:,} {kind}" for kind, n in others.items() if n)

    def how_to_resume(self) -> list[str]:
        """Where a backfill that ended early can be taken up again."""
        zone, before_loss = self._rows.options.timezone, self._outbox.events_before_loss
        if not all(options.time for options in self._posts.reader.inputs.values()):
            return []
        if before_loss is None and self._posts.left_from is not None:
            since = option("since", iso_time(self._posts.left_from / MICROS_PER_SECOND, zone))
            return [f"to send the rest of the files, add {since}"]
        if before_loss and (starts := [start for before, start in self._unanswered if before <= before_loss]):
            reached = iso_time(starts[-1] / MICROS_PER_SECOND, zone)
            return [f"the rows before {reached} were sent, and some of the later ones may have been"]
        return []
