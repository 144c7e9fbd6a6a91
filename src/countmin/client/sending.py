"""The work of `countmin send`: it posts rows to a board through any outage, and tells how far they came."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import NamedTuple

from countmin.client.connection import Address, Connections, ServiceError, TemporaryError, keep_trying
from countmin.client.outbox import Outbox
from countmin.client.row_encoder import Piece, RowEncoder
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


class _PieceStart(NamedTuple):
    """Where a piece of the files begins."""

    events_before: int
    micros: int  # the time of its first event


class Sending:
    """One run of `countmin send`. Call `check_board`, `read_files` and `send`, and after an error `give_up`.

    `meanwhile` is called often while the rows are sent, and may take the remarks that collect in `news`.
    """

    def __init__(self, rows: Rows, address: Address, retry_for: float | None, meanwhile: Callable[[], None]) -> None:
        self.news: deque[str] = deque()
        self._rows = rows
        self._address = address
        self._retry_for = retry_for
        self._meanwhile = meanwhile
        self._encoder = RowEncoder(rows)  # this checks the options before any request; `check_board` adds the zone
        self._outbox = Outbox(
            Connections(address, min(retry_for or SILENCE, SILENCE)),
            room=ROOM,
            delay=DELAY,
            patience=retry_for or math.inf,
            say=self.news.append,
            meanwhile=self._keep_track,
        )
        self._file_pieces: Iterable[Piece] = ()
        self._unanswered: deque[_PieceStart] = deque()  # from the first piece of the files that may lack an answer

    @property
    def answered(self) -> int:
        """How many events the service has answered for."""
        return sum(self._outbox.tally)

    def check_board(self) -> None:
        """Find a wrong address, board or token before a pipe has been read, by posting an empty list of events.

        Also learn the board's zone, if it has one. Times without a zone are then read in that.
        """
        patience = self._retry_for or FIRST_ANSWER
        with closing(Connections(self._address, min(patience, SILENCE))) as connections:
            try:
                answer = keep_trying(lambda: connections.ask("POST", "/events", b"[]"), patience)
                if not (isinstance(answer, dict) and "accepted" in answer):
                    raise connections.not_a_service(answer)
                self._encoder = RowEncoder.for_board(self._rows, lambda: connections.zone(patience))
            except TemporaryError as error:
                raise ServiceError(f"{error}; check the URL, or wait longer with --retry-for") from None

    def read_files(self) -> int:
        """Read and sort the files, and return how many events they hold."""
        self._file_pieces = self._encoder.of_files()
        return self._encoder.reader.account.counted

    def send(self) -> None:
        """Post the topic, or the files and then the pipes, and wait for the last answer."""
        if self._encoder.is_topic:
            patience = self._retry_for or math.inf
            TopicSender(self._rows, self._encoder, self._outbox, patience, self.news.append, self._meanwhile).run()
        else:
            self._send_files()
            if self._rows.live and not self._rows.stopped:
                self._outbox.flush()
                self._unanswered.clear()
                self._follow_pipes()
        self._outbox.close()

    def _send_files(self) -> None:
        events_before = 0
        for piece in self._file_pieces:
            self._unanswered.append(_PieceStart(events_before, piece.first_micros))
            self._outbox.put(piece.lines, piece.events)
            events_before += piece.events
            self._keep_track()

    def _follow_pipes(self) -> None:
        outbox = self._outbox
        try:
            with closing(self._encoder.of_pipes(lingers=lambda: outbox.pending > 0)) as pieces:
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
        """Forget the pieces that have been answered, unless events were lost, and call `meanwhile`."""
        unanswered = self._unanswered
        while len(unanswered) > 1 and unanswered[1].events_before <= self.answered and not self._outbox.loss:
            unanswered.popleft()
        self._meanwhile()

    def give_up(self) -> ServiceError | None:
        """Post no more. Return the error for all the events that were lost, if any were."""
        with suppress(ServiceError):
            self._outbox.abandon()
        return self._outbox.loss

    def check_counted(self) -> None:
        """Raise an error if every event was too old for the board."""
        tally = self._outbox.tally
        if tally.late and not tally.accepted + tally.repeats:
            raise InputError(f"nothing was counted: no row is within the board's windows; check {option('time')}")

    def left_out(self) -> list[str]:
        """Return remarks on the events that the service did not count."""
        if not (late := self._outbox.tally.late):
            return []
        return [f"left out {number_of(late, 'late event')}, older than the board's longest window and any history"]

    def summary(self) -> str:
        """Return a sentence on how many events were sent, and what became of them."""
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
        """Return a remark on where files that were not sent to their end can be taken up again, if that is known."""
        if not all(options.time for options in self._encoder.reader.inputs.values()):
            return []
        before_loss = self._outbox.events_before_loss
        if before_loss is None and (stopped_at := self._encoder.stopped_at_micros) is not None:
            return [f"to send the rest of the files, add {option('since', self._iso_time(stopped_at))}"]
        if before_loss and (begun := [each for each in self._unanswered if each.events_before <= before_loss]):
            reached = self._iso_time(begun[-1].micros)
            return [f"the rows before {reached} were sent, and some of the later ones may have been"]
        return []

    def _iso_time(self, micros: int) -> str:
        return iso_time(micros / MICROS_PER_SECOND, self._rows.options.timezone)
