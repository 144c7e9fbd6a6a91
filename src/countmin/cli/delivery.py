"""What `countmin send` shows and says, from the first request to the remarks."""

import time

import click

from countmin import InputError, Rows, ServiceError
from countmin.cli import INTERRUPTED
from countmin.cli.events_bar import EventsBar
from countmin.cli.output import note
from countmin.cli.progress import Display
from countmin.cli.signals import ONE_SIGNAL, signals_stop
from countmin.cli.so_far import RemarksSoFar
from countmin.client.connection import Address
from countmin.client.sending import Sending


class Delivery:
    """Runs a `Sending` on a terminal: with a progress bar, its remarks, and an orderly stop on Ctrl-C."""

    def __init__(self, rows: Rows, address: Address, retry_for: float | None) -> None:
        self._rows = rows
        self._bar = EventsBar(rows)
        self._sending = Sending(rows, address, retry_for, self._show)
        self._so_far = RemarksSoFar(lambda: [*rows.remarks, *self._sending.left_out()])
        self._stopped_at: float | None = None  # when the stop was first noticed, by `time.monotonic`
        self._has_explained_stop = False

    def run(self) -> None:
        """Send the rows, and report how far they came, also after an error."""
        rows = self._rows
        sending = self._sending
        sending.check_board()
        try:
            with signals_stop(rows), self._bar:
                with Display(rows, "Reading"):
                    events = sending.read_files()
                self._bar.begin(None if rows.live else events)
                sending.send()
        except BaseException as error:
            loss = sending.give_up()
            if loss and not isinstance(error, ServiceError):
                sending.news.append(str(loss))
            self._report([] if isinstance(error, InputError) else rows.remarks)  # its message may hold them
            if loss and isinstance(error, ServiceError):
                raise loss from None  # which counts all the events that were given up
            raise error from None
        self._report(rows.remarks)
        if rows.stopped:
            raise click.exceptions.Exit(INTERRUPTED)
        sending.check_counted()

    def _report(self, remarks_on_input: list[str]) -> None:
        sending = self._sending
        note(*sending.news, *remarks_on_input, *sending.left_out(), sending.summary(), *sending.how_to_resume())

    def _show(self) -> None:
        """Print the remarks that are new, and move the bar."""
        news = self._sending.news
        if self._rows.live:
            news += self._so_far.take()
        if self._rows.stopped and not self._has_explained_stop:
            self._stopped_at = self._stopped_at or time.monotonic()
            if time.monotonic() >= self._stopped_at + ONE_SIGNAL:  # until then, a second signal counts as the first
                self._has_explained_stop = True
                news.append("stopping once what was read has been sent; a second Ctrl-C or SIGTERM gives it up")
        while news:
            self._bar.clear()
            note(news.popleft())
        self._bar.refresh(self._sending.answered)
