"""Paths such as `tags.*`, which make a row of each item of a list."""

import re
from collections.abc import Iterable, Iterator, Sequence

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin.errors import OptionError
from countmin.readers.batch import Batch
from countmin.readers.blocks import Block
from countmin.readers.formats.picking import Grammar, Parsed
from countmin.text.messages import quote

EACH_ITEM = re.compile(r"\.\*(?![^.])")
HOLDS_JSON = " (text)"  # after the name of a field whose string holds JSON


class ItemGrammar(Grammar):
    """Its picker must leave every line to the library."""

    def read(self, block: Block, hint: str = "", remarks: tuple[str, ...] = ()) -> Batch:
        from countmin.readers.formats.json_values import rows_of

        paths = tuple(map(str, self.names))
        lists = lists_in(paths)
        found: list[list[list[bytes | None]]] = []

        def library(lines: Texts) -> Parsed:
            found.extend(rows_of(paths, lists, line) for line in lines)
            return Parsed([], Numbers.of([0 if rows else None for rows in found]))

        batch = Grammar([], self.picker, library, self.complaint).read(block, hint, remarks)
        batch = batch.take(Numbers.of([line for line, rows in enumerate(filter(None, found)) for _ in rows]))
        for i, path in enumerate(paths):
            values: dict[bytes | None, int] = {}  # so that what a line's items share is stored once
            codes = [values.setdefault(row[i], len(values)) for rows in found for row in rows]
            batch = batch.with_column(path, Texts.of(values).take(Numbers.of(codes)))
        return batch


def lists_in(paths: Iterable[str]) -> list[str]:
    """The paths of the lists whose items these take, the outermost first.

    >>> lists_in(["orders.*.items.*.sku", "orders.*.day"])
    ['orders', 'orders.*.items']
    """
    lists = dict.fromkeys(path[: found.start()] for path in paths for found in EACH_ITEM.finditer(path))
    return sorted(lists, key=len)


def check_nested(lists: Sequence[str]) -> None:
    innermost = lists[-1]
    for other in lists:
        if other not in lists_in([f"{innermost}.*"]):
            raise OptionError(f"{quote(other)} and {quote(innermost)} are two lists; take the items of only one")


def advice(paths: Sequence[str], fields: Sequence[str]) -> Iterator[str]:
    """On the paths that meet a list, or text that holds JSON, among these fields."""
    for path in (path for path in paths if path not in fields):
        for name in lists_in(fields):
            if path == name:
                yield f"{quote(name)} is a list, which is taken whole; for each of its items, write {name}.*"
            elif re.match(rf"{re.escape(name)}\.(?!\*|\d)", path):
                yield f"{quote(name)} is a list; for each of its items, write {name}.*{path.removeprefix(name)}"
        for name in (field.removesuffix(HOLDS_JSON) for field in fields if field.endswith(HOLDS_JSON)):
            if path.startswith(f"{name}."):
                unpack = f"jq -c '.{name.replace('.*', '[]')} |= fromjson'"
                yield f"{quote(name)} is text that holds JSON, and a path does not lead into text; pipe in `{unpack}`"
