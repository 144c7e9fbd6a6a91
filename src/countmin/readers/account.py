"""What became of every record of a run."""

from typing import NamedTuple

from countmin.errors import InputError
from countmin.readers.batch import Batch, Span, TopicProgress
from countmin.readers.faults import Fault, NoEffect, Place, Skip
from countmin.text.messages import Message, option
from countmin.text.units import MICROS_PER_SECOND


class Reason(NamedTuple):
    """`count` rows were skipped for one `reason`. The first is at `place`, and `cause` says what is wrong with it."""

    reason: str
    count: int  # type: ignore[assignment]  # hides tuple.count
    place: Place
    cause: str


class Skipped(NamedTuple):
    """The rows that could not be counted. It is false if there were none."""

    count: int  # type: ignore[assignment]
    reasons: tuple[Reason, ...]

    def __bool__(self) -> bool:
        return self.count > 0


class Account:
    """Adds up batches, which must come in the order of the input."""

    def __init__(self, strict: bool = False) -> None:
        self.counted = self.filtered = self.recorded = self.ignored = 0
        self.columns_are_proven = False  # by earlier runs, so that rows without values point to no mistake
        self.spans: dict[bool, Span] = {}  # of the rows whose times have no date (True), and of the others
        self.progress: dict[int, TopicProgress] = {}  # of each topic, by its place among the sources
        self._strict = strict
        self._skips: dict[Fault, Skip] = {}
        self._remarks: dict[str, None] = {}
        self.conclusions: list[str] = []  # remarks on the pass as a whole, which come last
        self._no_effect: list[NoEffect] | None = None

    def add(self, batch: Batch) -> None:
        if self._strict and (bad := [skip for skip in batch.skips if skip.fault is not Fault.BLANK]):
            first = min(bad, key=lambda skip: skip.place)
            raise InputError(f"{first.place}: {first.cause}; without {option('strict', True)} such rows are skipped")
        self.counted += batch.size
        self.filtered += batch.filtered
        self.recorded += batch.recorded
        self.ignored += batch.ignored
        self.remark(*batch.remarks)
        if batch.progress:
            self.progress[batch.origin.source] = batch.progress
        if batch.span:
            ends = batch.span + self.spans.get(batch.dateless, ())
            self.spans[batch.dateless] = min(ends), max(ends)
        for skip in batch.skips:
            known = self._skips.get(skip.fault, skip._replace(count=0))
            first = min(known, skip, key=lambda each: each.place)
            self._skips[skip.fault] = first._replace(count=known.count + skip.count)
        if batch.size or batch.filtered:
            self._no_effect = [each for each in batch.no_effect if self._no_effect is None or each in self._no_effect]

    def remark(self, *remarks: str) -> None:
        self._remarks.update(dict.fromkeys(remarks))

    @property
    def dateless(self) -> bool:
        return True in self.spans

    @property
    def dates(self) -> tuple[tuple[float, float], ...]:
        """The first and the last time of the rows that have dates, in epoch seconds, as `Rules.dates` holds them."""
        span = self.spans.get(False)
        return ((span[0] / MICROS_PER_SECOND, span[1] / MICROS_PER_SECOND),) if span else ()

    def count_of(self, *faults: Fault) -> int:
        return sum(skip.count for fault, skip in self._skips.items() if fault in faults)

    @property
    def skipped(self) -> Skipped:
        skips = sorted((s for s in self._skips.values() if s.fault is not Fault.BLANK), key=lambda skip: skip.place)
        reasons = (Reason(s.fault.name.lower().replace("_", " "), s.count, s.place, Message(s.cause)) for s in skips)
        return Skipped(sum(skip.count for skip in skips), tuple(reasons))

    @property
    def rows(self) -> int:
        return self.counted + self.filtered + self.recorded + self.skipped.count

    @property
    def mostly_bad(self) -> bool:
        """Whether most rows could not be read, or all were skipped. Empty cells alone are normal in real tables."""
        are_all_skipped = 0 < self.skipped.count == self.rows and not self.columns_are_proven
        return 2 * self.count_of(Fault.MALFORMED, Fault.FUTURE) > self.rows or are_all_skipped

    def notes(self) -> list[str]:
        """A sentence for each thing that the user should know, of which a Message can be made."""
        notes = [*self._remarks, *(str(self._skips[fault]) for fault in Fault if fault in self._skips)]
        if self.filtered and not (self.counted or self.recorded):
            notes.append(f"the filters left nothing to count: they left out {self.filtered:,} of {self.rows:,} rows")
        return [*notes, *(no_effect.message for no_effect in self._no_effect or ()), *self.conclusions]

    def check(self) -> None:
        """Refuse a run whose answer would describe the exceptions, or in which an option had nothing to act on."""
        if self.mostly_bad:
            summary = f"most rows are bad ({self.skipped.count:,} of {self.rows:,})"
            notes = (note[0].upper() + note[1:] for note in self.notes())
            raise InputError(". ".join([f"{summary}; check {option('format')} and the chosen columns", *notes]))
        for no_effect in self._no_effect or ():
            if no_effect.fatal and self.counted:
                raise InputError(no_effect.message)
