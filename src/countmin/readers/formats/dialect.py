"""How a table's records are written, and one record read by Python's `csv`, which is the judge of what it means."""

import importlib.util
import re
from types import ModuleType
from typing import NamedTuple

from countmin.readers.blocks import MAX_RECORD

RETURN = "\u0100"  # stands in for a CR inside a record, which `csv` would take for its end; no byte decodes to it


def _own_csv() -> ModuleType:
    """An instance of the module behind `csv` that no one else uses, since its limit on a field is global."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(4 * MAX_RECORD)
    return module


_csv = _own_csv()


class Dialect(NamedTuple):
    delimiter: str
    quoted: bool
    spaced: bool = False  # whether spaces before a field are dropped
    escape: str | None = None  # inside quotes, it makes a quote or itself an ordinary character
    longest: int = MAX_RECORD  # how far past its record's start a quote may close

    def cells(self, record: bytes | bytearray) -> list[bytes] | None:
        r"""The fields of one record, or None if its quotes are wrong.

        >>> Dialect(",", quoted=True, escape="\\").cells(rb'1,"TV 55\" black",C:\tv')
        [b'1', b'TV 55" black', b'C:\\tv']
        """
        record = bytes(record).removesuffix(b"\n").rstrip(b"\r")
        if not self.quoted or b'"' not in record:
            cells = record.split(self.delimiter.encode())
            return [cell.lstrip(b" ") for cell in cells] if self.spaced else cells
        text = self._with_doubled_quotes(record.decode("latin-1").replace("\r", RETURN))
        try:
            fields = next(_csv.reader([text], delimiter=self.delimiter, skipinitialspace=self.spaced, strict=True))
        except _csv.Error:
            return None
        return [field.replace(RETURN, "\r").encode("latin-1") for field in fields]

    def _with_doubled_quotes(self, text: str) -> str:
        """`csv` has an escape too, but drops it wherever it stands. Spark's means nothing before other characters."""
        if not self.escape or self.escape not in text:
            return text
        escape, delimiter = re.escape(self.escape), re.escape(self.delimiter)
        spaces = " *" if self.spaced else ""
        field = rf'(?s)(?<![^{delimiter}]){spaces}"(?:[^"{escape}]|{escape}.|"")*+"'

        def plain(pair: re.Match[str]) -> str:
            return '""' if pair[1] == '"' else pair[1]

        return re.sub(field, lambda found: re.sub(f'{escape}(["{escape}])', plain, found[0]), text)


def is_blank(cell: bytes) -> bool:
    return not cell.strip(b" \t\r")
