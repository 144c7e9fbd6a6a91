"""Describes the JSON of the library's results as types, from which the OpenAPI document is made."""

import functools
import inspect
import typing
from collections.abc import Hashable
from typing import Annotated, Any, cast

import msgspec
from msgspec import UNSET, Meta, UnsetType

from countmin.server.boards.answers import MEANINGS, Time, Whole
from countmin.timeline.encoding import CAVEATS, TIMES, JsonForm

_TYPES: dict[str, Any] = {
    **dict.fromkeys(TIMES, Time),
    **dict.fromkeys(["note", "rounded", "key"], str),  # a board's keys are text
    **dict.fromkeys(["total", "before_total", "after_total"], Whole),
    "complete": bool,
    "once_per": float,
    "remarks": list[str],
}


@functools.cache
def struct_of(form: JsonForm) -> Any:
    """Return a msgspec Struct with the fields that `form.to_json` writes."""
    hints = typing.get_type_hints(form.result)
    row = struct_of(form.rows) if isinstance(form.rows, JsonForm) else _row_struct(cast(Hashable, form.rows))
    may_lack_steps = form.rows_name in ("series", "lists")  # then it covers no time
    fields = [_field(form.name, name, hints, may_lack_steps and name in TIMES) for name in form.attributes]
    fields += [_field(form.name, name, hints, True) for name in CAVEATS if name in hints]
    return _struct(form.name, form.result, [*fields, (form.rows_name, list[row])])  # type: ignore[valid-type]


@functools.cache
def _row_struct(types: Any) -> Any:
    """Return a Struct for a row of any of these named tuples. The first has all fields, and the last the fewest."""
    longest, shortest = types[0], types[-1]
    hints = typing.get_type_hints(longest)
    fields = [_field(shortest.__name__, name, hints, name not in shortest._fields) for name in longest._fields]
    return _struct(shortest.__name__, None, fields)


def _field(owner: str, name: str, hints: dict[str, Any], is_optional: bool) -> tuple[Any, ...]:
    kind = _TYPES.get(name) or hints[name]
    if meaning := MEANINGS.get(f"{owner}.{name}") or MEANINGS.get(name):
        kind = Annotated[kind, Meta(description=meaning)]
    return (name, kind | UnsetType, UNSET) if is_optional else (name, kind)


def _struct(name: str, described: type | None, fields: list[Any]) -> Any:
    summary = (inspect.getdoc(described) or "").partition("\n\n")[0] if described else None
    return msgspec.defstruct(name, fields, kw_only=True, namespace={"__doc__": summary})
