"""Which columns a history counts, so that no later run mixes in something else."""

from collections.abc import Sequence

import msgspec

from countmin.errors import InputError
from countmin.keys.normalize import loose
from countmin.text.messages import option

UNNAMED = ""  # a column whose name is not known, and which so passes for any


class CountedColumns(msgspec.Struct, frozen=True):
    """The names of the columns in each role. A role without names is not counted, but an empty `key` is the whole line.

    `weight` is None in a history of release 0.3, which did not store it. Its `user` and `by` are then only what its
    counts suggest.
    """

    key: tuple[str, ...] = ()
    user: tuple[str, ...] = ()
    weight: tuple[str, ...] | None = ()
    by: tuple[str, ...] = ()


def checked(
    known: Sequence[CountedColumns], given: CountedColumns, renamed: bool, path: str
) -> tuple[CountedColumns, ...]:
    """Return the sets of names that a history knows once it has taken the `given` ones, or raise InputError.

    Names that differ from all known ones are taken only if they are `renamed`, and fill the same roles.
    """
    if any(not _differences(each, given) for each in known):  # and any names that were not known are now
        return tuple(given if _has_unnamed(each) and not _differences(each, given) else each for each in known)
    if not known:
        return (given,)
    latest = known[-1]
    roles = _differences(latest, given)
    has_same_roles = latest.weight is None or all(_size(latest, role) == _size(given, role) for role in roles)
    if renamed and has_same_roles:
        return (*known, given)
    way_out = ""
    if has_same_roles:
        way_out = f", or if it is the same column under a new name, give {option('renamed', True)}"
    raise InputError(
        f"{path} was recorded {_described(latest, roles)}, and this run is {_described(given, roles)}, so its counts "
        f"would not add up; give the same columns, use another folder{way_out}"
    )


def _has_unnamed(columns: CountedColumns) -> bool:
    return any(names is None or UNNAMED in names for names in msgspec.structs.astuple(columns))


def _size(columns: CountedColumns, role: str) -> int:
    """Return the number of columns in a role. A key that is the whole line counts as one."""
    return len(getattr(columns, role)) or int(role == "key")


def _differences(first: CountedColumns, second: CountedColumns) -> list[str]:
    """Return the roles for which the two name different columns."""

    def agree(one: tuple[str, ...] | None, other: tuple[str, ...]) -> bool:
        if one is None:
            return True
        pairs = zip(one, other, strict=True)
        return len(one) == len(other) and all(UNNAMED in pair or loose(pair[0]) == loose(pair[1]) for pair in pairs)

    return [role for role in first.__struct_fields__ if not agree(getattr(first, role), getattr(second, role))]


def _described(columns: CountedColumns, roles: list[str]) -> str:
    """Spell these roles as options, for a message: "with --user u and without --by"."""

    def of(role: str) -> str:
        names = getattr(columns, role)
        return f"with {' '.join(option(role, name or None) for name in names)}" if names else f"without {option(role)}"

    return " and ".join(map(of, roles))
