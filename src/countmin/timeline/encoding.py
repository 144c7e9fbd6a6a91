"""Writes results as JSON, and reads them back. The service, the client and the command all use this one form.

A result is a list of rows with some attributes, so its JSON is an object with those attributes and one array. A field's
name says how its value is written, whichever result it is in.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from countmin.sketches.tabular import Dated
from countmin.text.report import iso_time

Json = dict[str, Any]

TIMES = frozenset(["start", "end", "since", "counts_from"])
AMOUNTS = frozenset(["count", "lower", "upper", "total", "before", "after", "change", "before_total", "after_total"])
CAVEATS: Json = {  # each is left out while it has this value
    "complete": True,
    "counts_from": None,
    "once_per": None,
    "note": None,
    "rounded": None,
    "remarks": (),
}


class Notation:
    """How times, keys and counts are written. The command has one of its own, for compound keys and for decimals."""

    def __init__(self, zone: tzinfo | None = None) -> None:
        self.zone = zone

    def time(self, seconds: float) -> str:
        return iso_time(seconds, self.zone)

    def json_key(self, key: str | int) -> object:
        return key

    def json_amount(self, units: float) -> float:
        return units

    def fields(self, values: Iterable[tuple[str, Any]]) -> Json:
        """Return these named values as JSON has them."""
        return {name: self._written(name, value) for name, value in values}

    def _written(self, name: str, value: Any) -> Any:
        if name in AMOUNTS and isinstance(value, int):  # a share is a float, and has no unit
            return self.json_amount(value)
        if name in TIMES and value is not None:
            return self.time(value)
        if name == "key" and value is not None:
            return self.json_key(value)
        return value


class JsonForm(NamedTuple):
    """The JSON of one type of `result`: its `attributes`, any caveats, and its rows in the field `rows_name`.

    `rows` has the types that a row may have, with the longest first. If the rows are results, it is their JsonForm.
    """

    name: str
    result: type[Dated[Any]]
    attributes: tuple[str, ...]
    rows_name: str
    rows: "tuple[type[Any], ...] | JsonForm"

    def to_json(self, result: Dated[Any], notation: Notation) -> Json:
        """Return the result as JSON. An attribute that is None is left out."""
        attributes = [(name, value) for name in self.attributes if (value := getattr(result, name)) is not None]
        caveats = [(name, value) for name, usual in CAVEATS.items() if (value := getattr(result, name, usual)) != usual]
        if isinstance(self.rows, JsonForm):
            rows = [self.rows.to_json(row, notation) for row in result]
        else:
            rows = [notation.fields(zip(row._fields, row, strict=True)) for row in result]
        return notation.fields(attributes + caveats) | {self.rows_name: rows}

    def from_json(self, document: Mapping[str, Any]) -> Any:
        """Return the result that `to_json` wrote in the plain Notation."""
        if isinstance(self.rows, JsonForm):
            result = self.result(map(self.rows.from_json, document[self.rows_name]))
        else:
            result = self.result(row_from_json(self.rows, row) for row in document[self.rows_name])
        for name in document.keys() & {*self.attributes, *CAVEATS}:
            setattr(result, name, _read(name, document[name]))
        return result


def row_from_json(types: Sequence[type[Any]], row: Mapping[str, Any]) -> Any:
    """Return the row as the first of these named tuples for which it has all the fields, or else raise KeyError."""
    fitting = next((each for each in types if row.keys() >= set(each._fields)), types[-1])
    return fitting(*(_read(name, row[name]) for name in fitting._fields))


def _read(name: str, value: Any) -> Any:
    if name in TIMES and value is not None:
        return datetime.fromisoformat(value).timestamp()
    return tuple(value) if isinstance(value, list) else value
