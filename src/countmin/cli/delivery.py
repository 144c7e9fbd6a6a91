"""What `countmin send` shows and says, from the first request to the remarks."""

import math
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
    def __init__(self, rows: Rows, address: Address, retry_for: float | None) -> None:
        self._rows, self._bar = rows, EventsBar(rows)
        self._sending = Sending(rows, address, retry_for, self._show)
        self._so_far = RemarksSoFar(lambda: [*rows.remarks, *self._sending.left_out()])
        self._hint_due: float | None = None

    def run(self) -> None:
        rows, sending = self._rows, self._sending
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
            raise loss if loss and isinstance(error, ServiceError) else error from None
        self._report(rows.remarks)
        if rows.stopped:
            raise click.exceptions.Exit(INTERRUPTED)
        sending.check_counted()

    def _report(self, on_input: list[str]) -> None:
        sending = self._sending
        note(*sending.news, *on_input, *sending.left_out(), sending.summary(), *sending.how_to_resume())

    def _show(self) -> None:
        news, now = self._sending.news, time.monotonic()
        if self._rows.live:
            news += self._so_far.take()
        if self._rows.stopped:
            self._hint_due = self._hint_due or now + ONE_SIGNAL
            if now >= self._hint_due:
                self._hint_due = math.inf
                news.append("stopping once what was read has been sent; a second Ctrl-C or SIGTERM gives it up")
        while news:
            self._bar.clear()
            note(news.popleft())
        self._bar.refresh(self._sending.answered)
