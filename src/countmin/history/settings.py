"""What a history is made with, and which later options fit that."""

from datetime import tzinfo
from typing import NamedTuple

from msgspec.structs import replace

from countmin.history.manifest import LEAST_MEMORY, LONGEST_KEEP, Manifest
from countmin.rules import Rules
from countmin.sketches import checks, layout
from countmin.storage import saved_rules
from countmin.text.messages import Message, option
from countmin.text.units import DAY, format_duration, parse_duration
from countmin.text.zones import machine_zone, name_of_zone
from countmin.timeline.query import Duration

DEFAULT_KEEP = 400 * DAY  # seconds
DEFAULT_MEMORY = 32 << 20  # bytes
BUCKET_SHARE = 7 / 32  # of the memory, for the open hour and again for the open day
USERS_SHARE = 5 / 16  # of the memory, for the open day's users
GROUPS_SHARE = 1 / 2  # on top of the memory, for the open hour's groups and again for the open day's


class HistoryOptions(NamedTuple):
    """The options with which a history was opened. One that is None stays as it is stored, or takes its default."""

    timezone: str | None = None
    keep: int | None = None
    memory: int | None = None
    seed: int | None = None
    signed: bool | None = None

    @classmethod
    def checked(
        cls,
        timezone: str | tzinfo | None,
        keep: Duration | None,
        memory: int | str | None,
        seed: int | None,
        signed: bool,
    ) -> "HistoryOptions":
        return cls(
            None if timezone is None else name_of_zone(timezone),
            None if keep is None else keep_seconds(keep),
            None if memory is None else checks.memory(memory, LEAST_MEMORY),
            None if seed is None else checks.seed(seed),
            True if signed else None,
        )

    def new_manifest(self) -> Manifest:
        """Return the manifest of a new history."""
        defaults = Manifest(
            timezone=self.timezone or machine_zone(),
            keep=DEFAULT_KEEP,
            memory=DEFAULT_MEMORY,
            shape={},
            seed=0,
            rules=saved_rules.dump_rules(Rules()),
        )
        return self.applied(defaults, path="")

    def applied(self, manifest: Manifest, path: str) -> Manifest:
        """Return the manifest with these options. `keep` and `signed` may always change, the others until an event."""
        changes = {
            name: value for name, value in self._asdict().items() if value not in (None, getattr(manifest, name))
        }
        if manifest.newest is None:
            bucket_bytes = int((self.memory or manifest.memory) * BUCKET_SHARE)
            # Most keys of an hour are not tracked, and it is the table that bounds those.
            changes["shape"] = layout.divide(bucket_bytes, bytes_a_slot=400, key_share=0.2)
        elif name := min(changes.keys() - {"keep", "signed"}, default=None):
            made, asked = option(name, getattr(manifest, name)), changes[name]
            raise ValueError(
                Message(f"{path} was made with {made}, not {asked}; leave that out, or use another folder")
            )
        return replace(manifest, **changes)


def keep_seconds(keep: Duration) -> int:
    """Check a duration for `keep`, and return it in seconds."""
    if not DAY <= (seconds := parse_duration(keep)) <= LONGEST_KEEP:
        given = format_duration(min(seconds, 1e12))
        raise ValueError(Message(f"{option('keep')} must be from 1d to 100 years, such as 400d, and not {given}"))
    return round(seconds)
