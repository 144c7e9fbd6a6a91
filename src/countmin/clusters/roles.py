"""The roles that a column can play in a job, and the checks of them that are made before the job starts."""

from collections.abc import Collection, Iterable
from typing import Any, Literal

from countmin.sketches.base import Sketch
from countmin.sketches.distinct import TopDistinct
from countmin.sketches.groups import TopGroups
from countmin.trending.trending import Trending

# Roles are named as the adapters' arguments are. "column" has the keys.
Role = Literal["column", "weight", "time", "distinct", "user", "group"]
# What a column's values are. "float" may hold whole numbers; "unknown" is left to the sketch, row by row.
Family = Literal["text", "integer", "float", "time", "unknown", "other"]

_RULES: dict[Role, tuple[tuple[Family, ...], str]] = {
    "column": (("text", "integer", "float"), "keys are text, bytes or integers"),
    "weight": (("integer", "float"), "weights are integers"),
    "time": (("time", "integer", "float"), "times are timestamps, dates or epoch seconds"),
    "distinct": (("text", "integer", "float"), "items are text, bytes or integers"),
    "user": (("text", "integer", "float"), "users are text, bytes or integers"),
    "group": (("text", "integer", "float"), "groups are text, bytes or integers"),
}


def by_role(
    column: Any, weight: Any, time: Any, distinct: Any = None, user: Any = None, group: Any = None
) -> dict[Role, Any]:
    """The keys' column, and those of the others that are given."""
    optional: dict[Role, Any] = {"weight": weight, "time": time, "distinct": distinct, "user": user, "group": group}
    return {"column": column, **{role: name for role, name in optional.items() if name is not None}}


def require_sketch(name: str, value: object) -> None:
    if not isinstance(value, Sketch):
        raise TypeError(f"{name} must be a sketch, such as TopK(), not {value!r}")


def check_roles(like: Sketch, roles: Collection[Role]) -> None:
    """Refuse a column that the sketch has no use for, and the lack of one that it needs."""
    require_sketch("like", like)
    name = type(like).__name__
    if not isinstance(like, TopDistinct):
        if "distinct" in roles:
            raise TypeError(f"a {name} counts rows, not the items of distinct=; leave it out, or use a TopDistinct")
    elif "distinct" not in roles:
        raise TypeError("a TopDistinct counts each key's distinct items: name their column as distinct=")
    elif "weight" in roles:
        raise TypeError("a TopDistinct counts each item once, whatever its weight; leave out weight=")
    if isinstance(like, TopGroups) and "group" not in roles:
        raise TypeError("a TopGroups counts keys within groups: name their column as group=")
    if "group" in roles and not isinstance(like, TopGroups):
        raise TypeError(f"a {name} has no groups; leave out group=, or use a TopGroups")
    if not isinstance(like, Trending):
        if "user" in roles:
            raise TypeError(f"a {name} takes no user=; use a Trending, or a TopDistinct with distinct=")
        if "time" in roles:
            raise TypeError(f"a {name} has no window for time= to move; leave it out, or use a Trending")
    elif like.clock == "event" and "time" not in roles:
        raise ValueError("this window runs on event time, so every row needs its time: name a column as time=")


def check_type(role: Role, name: object, type_name: object, family: Family, key_type: type | None) -> None:
    """Refuse a column that cannot play its role. `key_type` is the kind of key that the sketch holds, if settled."""
    families, rule = _RULES[role]
    if role == "column" and key_type is not None:
        families = ("text",) if key_type is str else ("integer", "float")
        rule = f"this sketch holds {families[0]} keys"
    if family not in (*families, "unknown"):
        raise TypeError(f"the column {name!r} is of type {type_name}, and {rule}; cast it first")


def missing_column(name: object, columns: Iterable[object]) -> ValueError:
    return ValueError(f"there is no column {name!r}; the columns are {', '.join(map(repr, columns))}")
