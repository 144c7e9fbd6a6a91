"""One named hot list."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from countmin.server.boards.activity import Activity
from countmin.server.boards.errors import ConflictError, UnavailableError, UnknownBoardError
from countmin.server.boards.events import Post
from countmin.server.boards.folder import Folder
from countmin.server.boards.hidden import Hidden, Term
from countmin.server.boards.ledger import Ledger
from countmin.server.boards.past import FAILURES, BoardHistory
from countmin.server.boards.settings import Settings
from countmin.server.boards.sketches import SketchPost
from countmin.server.boards.window import BoardWindow
from countmin.server.boards.writer import Outcome, PostKey, Writer
from countmin.storage.offsets import Offsets

Answer = TypeVar("Answer")


class Board:
    """A hot list with its windows and its history, and two threads of its own, so that a busy board holds up no other.

    One thread writes. The other answers questions one at a time, which bounds the memory that they take.
    """

    def __init__(self, name: str, folder: Folder, settings: Settings, clock: Callable[[], float]) -> None:
        self.name = name
        self.folder = folder
        self.clock = clock
        self._ledger = Ledger(folder, settings, clock)
        self.activity = Activity(self._ledger.offsets_at_start)
        self._writer = Writer(name, self._ledger, self.activity)
        self._questions = ThreadPoolExecutor(1, f"questions of {name}")
        self._closed = False
        self._closing = threading.Lock()  # keeps work from being handed to a thread that has stopped
        self._changing = threading.RLock()  # lets one change of the settings or the terms happen at a time

    def close(self) -> None:
        """Finish what was asked, and refuse what comes later."""
        with self._changing, self._closing:
            self._closed = True
        self._questions.shutdown()
        self._writer.stop()
        self._ledger.close()

    @property
    def windows(self) -> list[BoardWindow]:
        """Its windows, shortest first."""
        return self._ledger.windows

    @property
    def settings(self) -> Settings:
        return self._ledger.settings

    @property
    def hidden(self) -> Hidden:
        return self._ledger.hidden

    @property
    def history(self) -> BoardHistory | None:
        return self._ledger.history

    @property
    def trouble(self) -> str | None:
        """Why the last write to disk failed, until one succeeds."""
        return self._writer.trouble

    def post(self, open: Callable[[], Post | SketchPost], idempotency_key: PostKey = None) -> Future[Outcome]:
        """Queue a post. It is done when its events are on disk and in every answer, or has a RefusalError.

        `open` decodes it, and is called on the board's thread, when the post's turn comes.
        """
        with self._closing:
            self._check_open()
            return self._writer.submit(open, idempotency_key)

    def ask(self, question: Callable[[], Answer]) -> Future[Answer]:
        """Have the board's thread work out an answer, so that the caller does not wait for a window's lock."""
        with self._closing:
            self._check_open()
            return self._questions.submit(question)

    def hide(self, terms: Callable[[Hidden], Iterable[str | Term]]) -> Hidden:
        """Replace the hidden terms with what `terms` makes of them. It is on disk, and in effect, on return."""
        with self._changing:
            hidden = Hidden(terms(self.hidden))
            self.between_posts(lambda ledger: ledger.hide(hidden))
            return hidden

    def change(self, changed: Callable[[Settings], Settings]) -> None:
        """Take the settings that `changed` makes of the present ones. Windows that they add start empty."""
        with self._changing:
            self._check_open()
            if (settings := changed(self.settings)) != self.settings:
                self.between_posts(lambda ledger: ledger.adopt(settings))

    def offsets(self, source: str) -> Offsets | None:
        return self.between_posts(lambda ledger: ledger.store.offsets(source))

    def between_posts(self, task: Callable[[Ledger], Answer]) -> Answer:
        """Have the writer do this while no post is under way, and wait for it."""
        with self._changing:
            self._check_open()
            try:
                return self._writer.between_posts(lambda: task(self._ledger))
            except FAILURES as error:
                raise UnavailableError(f"cannot use the board's files ({error!r}); ask again later") from None
            except ValueError as error:  # a folder that it would need holds something else
                raise ConflictError(str(error)) from None

    def _check_open(self) -> None:
        if self._closed:
            raise UnknownBoardError(f"the board {self.name!r} has been removed")
