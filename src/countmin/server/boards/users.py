"""The users that one of a board's windows has counted, and their file.

The file is as the filter was when the journal was last cleared. The journal's fingerprints bring it up to date.
"""

from pathlib import Path

from countmin._kernel.window.ring import Ring
from countmin.errors import FormatError
from countmin.server.boards.events import JournalRow
from countmin.storage import SavedFile, atomic_write, pack_numbers
from countmin.storage.envelope import UNCOMPRESSED, Bytes, enveloped

_KIND = 100  # of no sketch


class Users:
    """Only the board's writer calls it. The filter takes no memory until the first user."""

    def __init__(self, ring: Ring) -> None:
        self._ring, self.are_saved = ring, True
        self.have_shifted = False  # with a clock that went back, which the journal does not tell

    def note(self, row: JournalRow) -> bytes:
        """A byte for each of the row's sightings: 1 if it counts, 0 if it is a repeat, or TOO_OLD."""
        self.are_saved = False
        return self._ring.start_filter().admit(*row.sightings, row.arrival)

    def forget(self, row: JournalRow, counted: bytes) -> None:
        """The row was not counted after all: if it comes again, its events are no repeats."""
        self._ring.start_filter().forget(*row.sightings, row.arrival, counted)

    def note_shift(self) -> None:
        """The window has been dated anew, so the filter must be saved before the journal is counted again."""
        self.are_saved, self.have_shifted = False, True

    def move_back(self, now: int, step: int) -> None:
        """Date the users who were seen after `now` earlier by `step`. Both are microseconds."""
        if self._ring.filter:
            self._ring.filter.move_back(now, step)
        self.note_shift()

    @property
    def nbytes(self) -> int:
        return self._ring.filter.nbytes if self._ring.filter else 0

    def save(self, path: Path) -> None:
        if self._ring.filter and not self.are_saved:
            numbers, tables = self._ring.filter.saved()
            payload: list[Bytes] = [pack_numbers(self._ring.filter.once_per, len(numbers), *numbers), *tables]
            with atomic_write(path) as file:
                file.writelines(enveloped(UNCOMPRESSED, _KIND, {}, payload))
        self.are_saved, self.have_shifted = True, False

    def load(self, path: Path) -> None:
        if not path.exists():
            return
        try:
            with path.open("rb") as opened:
                file, repeats = SavedFile(opened), self._ring.start_filter()
                file.require(file.kind == _KIND, "it is of another kind")
                once_per, count = file.numbers(2)
                if once_per == repeats.once_per:  # or the board has been given another since
                    file.require(repeats.restore(file.numbers(count), file.fill), "its tables are impossible")
                    file.finish()
        except FormatError:
            raise ValueError(
                f"{path} is damaged; restore it, or remove it, and each user may count once more"
            ) from None
