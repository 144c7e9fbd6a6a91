"""Decides which days and hours a history lets go. These functions only make new manifests, and touch no file.

Days expire back from the newest event. A clock that is ahead dates events ahead, and would so erase everything. So no
day expires by a later time than the *trusted clock*, which follows the machine's clock in steps of up to two days. The
time after a longer step is noted as the *doubted clock*, and is trusted once a write finds that it has lasted for a
day.
"""

from msgspec.structs import replace

from countmin.history.manifest import Manifest, StoredDay
from countmin.text.units import DAY, HOUR
from countmin.timeline.calendar import EARLIEST, Calendar

LONGEST_STEP = 2 * DAY  # seconds by which the trusted clock moves ahead without doubt
PROBATION = DAY  # seconds for which a doubted time must last before it is trusted
IGNORED_STEP_BACK = HOUR  # seconds; so small a step back must not open a day again that has just expired


def with_clock(manifest: Manifest, now: int) -> Manifest:
    """Return the manifest with its trusted and doubted clocks, now that the machine's clock shows this time."""
    trusted, doubted = manifest.trusted_clock, manifest.doubted_clock
    if trusted is None:
        trusted = now if manifest.newest is None else manifest.newest
    if doubted is not None and now >= doubted + PROBATION:
        trusted, doubted = doubted, None
    if trusted - IGNORED_STEP_BACK <= now < trusted:
        now = trusted
    if now <= trusted + LONGEST_STEP:
        return replace(manifest, trusted_clock=now, doubted_clock=None)
    return replace(manifest, trusted_clock=trusted, doubted_clock=now if doubted is None else min(doubted, now))


def without_expired(manifest: Manifest, calendar: Calendar, has_lost_events: bool) -> Manifest:
    """Leave out the days and the hours that are too old. `has_lost_events` says that others came too late."""
    first, first_in_hours = manifest.first_day(calendar), manifest.first_day_in_hours(calendar)
    days = tuple(
        day if day.start >= first_in_hours else _without_hours(day) for day in manifest.days if day.start >= first
    )
    expired_before = manifest.expired_before
    if has_lost_events or len(days) < len(manifest.days):
        expired_before = max(first, expired_before or EARLIEST)
    if expired_before is not None and manifest.trusted_clock is not None:  # a clock that was ahead has been put right
        expired_before = min(expired_before, calendar.day_of(manifest.trusted_clock).end)
    return replace(manifest, days=days, expired_before=expired_before, recorded_from=max(manifest.recorded_from, first))


def _without_hours(day: StoredDay) -> StoredDay:
    """Return the day without its hours, and without the users that are kept as long as those."""
    if day.hours is None:
        return day
    return replace(day, hours=None, users=None, forgot_users=day.forgot_users or day.users is not None)
