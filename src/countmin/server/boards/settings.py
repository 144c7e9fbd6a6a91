"""What a board is made with, and which later options fit that."""

import secrets
from collections.abc import Sequence
from datetime import tzinfo
from typing import Annotated, Literal, NamedTuple

import msgspec

from countmin._kernel.window.ring import filter_bytes
from countmin.history.manifest import LEAST_MEMORY
from countmin.history.settings import GROUPS_SHARE, keep_seconds
from countmin.keys.normalize import VERSION
from countmin.rules import Rules
from countmin.server.boards.errors import ConflictError, InvalidError
from countmin.server.boards.hidden import Term
from countmin.server.boards.limits import LARGEST_BUCKET, LONGEST_PUBLIC_LIST, MOST_WINDOWS
from countmin.sketches.checks import MAX_TOTAL
from countmin.text.messages import Message, option
from countmin.text.units import MICROS_PER_SECOND, format_duration, format_size
from countmin.text.zones import machine_zone, name_of_zone, zone_named
from countmin.trending import shape as ring_shape
from countmin.trending.defaults import filled_in

FORMAT = 5  # of the settings, the tables and the journal's rows together
HIDDEN_SHARE = 1 / 3  # of a window's memory: the most that its hidden keys take on top of it
_FLAGS = {"windows": "--window", "once_per": "--once-per"}


class PublicList(msgspec.Struct, frozen=True):
    """What anyone may see: up to `top` keys, each of which has surely counted `min_count` different users.

    Without `require_user`, the board also takes events that name none, and each is taken for another user's.
    """

    top: int
    min_count: int
    require_user: bool


class PublicListAsked(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The public list that a request asks for.

    If `require_user` is left out, a list that is open keeps its own, and a new one requires a user.
    """

    top: Annotated[int, msgspec.Meta(ge=1, le=LONGEST_PUBLIC_LIST)] = 50
    min_count: Annotated[int, msgspec.Meta(ge=1, le=MAX_TOTAL)] = 5
    require_user: bool | None = None

    def in_place_of(self, earlier: PublicList | None) -> PublicList:
        """Return the list that results where the board has had the `earlier` one, or none."""
        as_it_was = earlier is None or earlier.require_user
        return PublicList(self.top, self.min_count, as_it_was if self.require_user is None else self.require_user)


class SettingsAsked(NamedTuple):
    """What a start or a request asks of a board. What it leaves out stays as it is, or takes its default.

    Lengths of time are in seconds. A `public` of False closes the list.
    """

    windows: Sequence[float] = ()
    bucket: float | None = None  # of the shortest window
    memory: int | None = None  # of each window
    seed: int | None = None
    normalize: bool | None = None
    once_per: float | None = None
    keep: float | None = None
    timezone: str | None = None
    public: PublicListAsked | Literal[False] | None = None


class WindowSettings(msgspec.Struct, frozen=True):
    """What one of a board's windows was made with."""

    shape: dict[str, int]  # kept, not worked out anew: another release may divide the memory differently
    added: float | None = None  # when it was added to a board that had other windows

    @property
    def span(self) -> int:
        """Its length in microseconds, which tells it from the board's other windows."""
        return self.shape["length"] * self.shape["buckets"]


class Settings(msgspec.Struct, frozen=True):
    """What a board was made with, and has gained since, as its settings.json holds it."""

    format: int
    memory: int  # bytes for each window
    windows: list[WindowSettings]  # shortest first
    normalize: bool | None = None  # None in a folder from before it existed, until a start gives it
    once_per: float | None = None  # seconds; without it, each window leaves out repeats by its own length
    hidden: list[str | Term] = []
    spelling: int = 1  # the version of `normalize`, which stays the one that its keys were counted with
    keep: int | None = None  # seconds; without it, there is no history
    timezone: str | None = None  # the history's
    public: PublicList | None = None

    @classmethod
    def from_options(cls, options: SettingsAsked) -> "Settings":
        """Return the settings of a new board. Raises InvalidError if the options make none."""
        shortest, _, memory = filled_in(min(options.windows, default=None), None, options.memory)
        seed = secrets.randbits(64) if options.seed is None else options.seed
        options = options._replace(windows=options.windows or [shortest])
        windows = _new_windows(options, kept=[], memory=memory, seed=seed, added=None)
        settings = cls(FORMAT, memory, windows, bool(options.normalize), _once_per(options), spelling=VERSION)
        return settings._with_history_and_public_list(options)

    def _with_history_and_public_list(self, options: SettingsAsked) -> "Settings":
        if options.timezone and not (options.keep or self.keep):
            raise InvalidError(Message(f"{option('timezone')} is that of a history; ask for one with {option('keep')}"))
        try:
            keep = self.keep if options.keep is None else keep_seconds(options.keep)
            timezone = (self.timezone or _zone(options) or machine_zone()) if keep else None
        except ValueError as error:
            raise InvalidError(*error.args) from None
        public = self.public
        if options.public is not None:
            public = options.public.in_place_of(public) if options.public else None
        return msgspec.structs.replace(self, keep=keep, timezone=timezone, public=public)

    @property
    def seed(self) -> int:
        return self.windows[0].shape["seed"]

    @property
    def requires_user(self) -> bool:
        return self.public is not None and self.public.require_user

    @property
    def zone(self) -> tzinfo | None:
        """The zone of the times in answers, and of those in questions that name none. None is the machine's."""
        return zone_named(self.timezone) if self.timezone else None

    @property
    def history_memory(self) -> int:
        return max(self.memory, LEAST_MEMORY) if self.keep else 0

    @property
    def nbytes(self) -> int:
        """The most memory that the board takes: for the windows with their users and hidden keys, and the history."""
        windows = self.memory * len(self.windows) * (1 + HIDDEN_SHARE if self.hidden else 1)
        filters = sum(filter_bytes(window.span, self.memory) for window in self.windows)
        return int(windows + filters + self.history_memory * (1 + 2 * GROUPS_SHARE))

    @property
    def rules(self) -> Rules:
        """The rules by which the board shapes its keys. What its senders have done to them is not known."""
        return Rules(key_parts=1, normalize=True, version=self.spelling) if self.normalize else Rules()

    def check(self) -> None:
        """Raise ValueError or TypeError if these could not have been made."""
        if not self.windows:
            raise ValueError("it has no window")
        if not 1 <= self.spelling <= VERSION:
            raise ValueError("its keys are normalized in a way that this release does not know")
        for window in self.windows:
            ring_shape.check(**window.shape)
        if self.keep is not None:
            keep_seconds(self.keep)
            zone_named(self.timezone)

    def changed(self, options: SettingsAsked, now: float, *, at_start: bool = False) -> "Settings":
        """Return these settings with what `options` may change: more windows, a first `once_per`, `keep` and `public`.

        Any other difference raises ConflictError. The options `at_start` are named as flags in its message, and need
        not include the windows that a request has added since.
        """
        if conflicts := self._differences(options, at_start):
            named = (f"{_FLAGS.get(name, f'--{name}') if at_start else name} {how}" for name, how in conflicts)
            raise ConflictError(f"was made with {', and '.join(named)}")
        return msgspec.structs.replace(
            self._with_history_and_public_list(options),
            windows=_new_windows(options, self.windows, self.memory, self.seed, now),
            normalize=options.normalize if self.normalize is None else self.normalize,
            spelling=VERSION if self.normalize is None and options.normalize else self.spelling,
            once_per=self.once_per or _once_per(options),
        )

    def _differences(self, options: SettingsAsked, at_start: bool) -> list[tuple[str, str]]:
        """Return each option that conflicts with these settings, with words for how it does."""
        kept = {window.span: window for window in self.windows}
        asked = _spans(options.windows)
        found = []
        names_only_kept = asked < kept.keys()
        drops_windows = bool(asked and kept.keys() - asked) and not (at_start and names_only_kept)
        if drops_windows:
            found.append(("windows", f"{_durations(*kept)}, not {_durations(*asked)} (to add one, name them all)"))
        shortest = kept.get(min(asked or kept))  # None if it is new, and then free to have any bucket
        length = (shortest or self.windows[0]).shape["length"]
        if (shortest or drops_windows) and options.bucket and _spans([options.bucket]) != {length}:
            found.append(("bucket", f"{_durations(length)}, not {format_duration(options.bucket)}"))
        if options.memory not in (None, self.memory):
            found.append(("memory", f"{self.memory} ({format_size(self.memory)}), not {options.memory}"))
        if options.seed not in (None, self.seed):
            found.append(("seed", "at another value (it is in settings.json)"))
        if None not in (options.normalize, self.normalize) and options.normalize != self.normalize:
            found.append(("normalize", "on" if self.normalize else "off"))
        if (once_per := _once_per(options)) and self.once_per and _spans([once_per]) != _spans([self.once_per]):
            found.append(("once_per", f"{format_duration(self.once_per)}, not {format_duration(once_per)}"))
        if self.timezone and (zone := _zone(options)) not in (None, self.timezone):
            found.append(("timezone", f"{self.timezone}, not {zone}"))
        return found


def _zone(options: SettingsAsked) -> str | None:
    try:
        return None if options.timezone is None else name_of_zone(options.timezone)
    except ValueError as error:
        raise InvalidError(f"timezone: {str(error)[:200]}") from None


def _once_per(options: SettingsAsked) -> float | None:
    try:
        return options.once_per and ring_shape.once_per_microseconds(options.once_per) / MICROS_PER_SECOND
    except ValueError as error:
        raise InvalidError(str(error)) from None


def _spans(durations: Sequence[float]) -> set[int]:
    """Convert seconds to microseconds. A length that is far too long is capped, so that it can be rounded."""
    return {round(min(seconds, 1e12) * MICROS_PER_SECOND) for seconds in durations}


def _durations(*spans: int) -> str:
    return " and ".join(format_duration(span / MICROS_PER_SECOND) for span in sorted(spans))


def _new_windows(
    options: SettingsAsked, kept: list[WindowSettings], memory: int, seed: int, added: float | None
) -> list[WindowSettings]:
    """Return the `kept` windows together with those of `options` that are not among them, shortest first."""
    windows = {window.span: window for window in kept}
    asked = _spans(options.windows)
    if len(asked | windows.keys()) > MOST_WINDOWS:
        raise InvalidError(f"a board has up to {MOST_WINDOWS} windows; `last` can ask for any part of one")
    for span in asked - windows.keys():
        seconds = span / MICROS_PER_SECOND or min(options.windows)  # one that rounds to 0 is refused below
        window, bucket, _ = filled_in(seconds, options.bucket if span == min(asked) else None, memory)
        try:
            shape = ring_shape.for_window(window, bucket, memory, seed)
        except ValueError as error:
            raise InvalidError(str(error)) from None
        if memory // shape["buckets"] > LARGEST_BUCKET:
            raise InvalidError(f"a bucket may take {format_size(LARGEST_BUCKET)}; give less memory, or more buckets")
        windows[span] = WindowSettings(shape, added)
    return [windows[span] for span in sorted(windows)]
