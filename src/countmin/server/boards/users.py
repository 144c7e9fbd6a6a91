"""The users that one of a board's windows has counted, by which it leaves out their repeats.

They are in the ring's repeat filter, which has a file of its own. The file is as the filter was when the journal was
last cleared, and after a restart the journal's fingerprints bring it up to date.
"""

from pathlib import Path

from countmin._kernel.window.released_sightings import restore_released
from countmin._kernel.window.ring import NEVER, Ring
from countmin.errors import FormatError
from countmin.server.boards.events import JournalRow
from countmin.server.boards.jumps import newest_as_stored
from countmin.storage import SavedFile, atomic_write, pack_numbers
from countmin.storage.envelope import UNCOMPRESSED, Bytes, enveloped

_FILE_KIND = 101  # a number that no kind of sketch has
_RELEASED_FILE_KIND = 100  # up to release 0.3


class Users:
    """A window's repeat filter, which takes no memory until a user comes. Only the board's writer changes it."""

    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self.are_saved = True
        self.have_shifted = False  # whether a jump of the clock has dated them anew since they were saved
        # The stored number of the latest bucket in which one person may have counted any number of times.
        self.last_without_users = -NEVER

    def set_once_per(self, micros: int) -> None:
        """Leave out repeats for this long, or with 0 for the window's length. A change forgets the users so far."""
        ring = self._ring
        if ring.filter and ring.filter.once_per != (micros or ring.size * ring.length):
            ring.filter = None
            self.note_count_without_user()
        ring.once_per = micros

    def note(self, row: JournalRow) -> bytes:
        """Remember the row's users. Return a byte for each sighting: 1 if it counts, 0 for a repeat, or TOO_OLD."""
        self.are_saved = False
        return self._ring.start_filter().admit(*row.sightings, row.arrival)

    def forget(self, row: JournalRow, counted: bytes) -> None:
        """Undo the `note` that returned `counted`, so that the row's events are no repeats if it is sent again."""
        self._ring.start_filter().forget(*row.sightings, row.arrival, counted)

    def note_count_without_user(self) -> None:
        """Note that the buckets so far may hold repeats, so that no public list takes their counts for people."""
        self.last_without_users = newest_as_stored(self._ring)

    def note_shift(self) -> None:
        """Note that the window has been dated anew. The journal does not tell of that, so the filter must be saved."""
        self.are_saved = False
        self.have_shifted = True

    def move_back(self, now_micros: int, step_micros: int) -> None:
        """Date the users who were seen after now earlier by this step, for a clock that was ahead."""
        if self._ring.filter:
            self._ring.filter.move_back(now_micros, step_micros)
        self.note_shift()

    @property
    def nbytes(self) -> int:
        return self._ring.filter.nbytes if self._ring.filter else 0

    def save(self, path: Path) -> None:
        """Write the filter to its file, if it has changed."""
        repeats = self._ring.filter
        if repeats and not self.are_saved:
            numbers, table = repeats.saved()
            payload: list[Bytes] = [pack_numbers(repeats.once_per, len(numbers), *numbers), table]
            with atomic_write(path) as file:
                file.writelines(enveloped(UNCOMPRESSED, _FILE_KIND, {}, payload))
        self.are_saved = True
        self.have_shifted = False

    def load(self, path: Path) -> None:
        """Read the filter from its file, if there is one. Raises ValueError if that is damaged."""
        if not path.exists():
            return
        try:
            with path.open("rb") as opened:
                self._read(SavedFile(opened))
        except FormatError:
            raise ValueError(
                f"{path} is damaged; restore it, or remove it, and each user may count once more"
            ) from None

    def _read(self, file: SavedFile) -> None:
        repeats = self._ring.start_filter()
        file.require(file.kind in (_FILE_KIND, _RELEASED_FILE_KIND), "it is of another kind")
        once_per, count = file.numbers(2)
        if once_per != repeats.once_per:  # the board has been given another since, and starts afresh
            return
        numbers = file.numbers(count)
        if file.kind == _FILE_KIND:
            is_possible = repeats.restore(numbers, file.remaining, file.fill)
        else:
            is_possible = restore_released(repeats, numbers, file.take(file.remaining))
        file.require(is_possible, "its tables are impossible")
        file.finish()
