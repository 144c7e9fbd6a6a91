"""Time zones, and their names."""

import functools
import re
from datetime import datetime, tzinfo

from countmin.text.messages import Message, option


def zone_named(name: object) -> tzinfo:
    """Return the zone that a name such as Asia/Shanghai, UTC or +08:00 stands for."""
    if isinstance(name, tzinfo):
        return name
    if not isinstance(name, str):
        raise TypeError(f"{name!r} is no time zone; give its name, or a tzinfo")
    return _zone_of_text(name)


@functools.lru_cache(maxsize=64)  # the service asks at every post
def _zone_of_text(name: str) -> tzinfo:
    if re.fullmatch(r"[+-]\d\d:?\d\d|(?i:utc|z)", name):
        zone = datetime.strptime(name if name[0] in "+-" else "Z", "%z").tzinfo
        assert zone is not None
        return zone
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone; give one such as Asia/Shanghai, UTC or +08:00") from None


def name_of_zone(zone: str | tzinfo) -> str:
    """Return the name by which a folder remembers a zone.

    >>> [name_of_zone(zone) for zone in ("Asia/Kolkata", "+0545", "utc")]
    ['Asia/Kolkata', '+05:45', 'UTC']
    """
    found = zone_named(zone)
    if name := getattr(found, "key", None) or getattr(found, "zone", None):  # zoneinfo's, and pytz's
        return str(name)
    if (offset := found.utcoffset(None)) is None:
        raise ValueError(f"a history keeps its zone by name, and {zone!r} has none; give one such as 'Asia/Shanghai'")
    return datetime(2000, 1, 1, tzinfo=found).isoformat()[19:] if offset else "UTC"


def machine_zone() -> str:
    """Return the name of this machine's zone."""
    import tzlocal

    try:
        return name_of_zone(tzlocal.reload_localzone())
    except (KeyError, ValueError):
        raise ValueError(Message(f"this machine's time zone has no name; give {option('timezone')}")) from None
