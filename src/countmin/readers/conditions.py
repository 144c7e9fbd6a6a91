"""The values of `where` and `extract`, parsed."""

import re
from decimal import Decimal
from typing import NamedTuple

from countmin.errors import OptionError
from countmin.keys.networks import network_named
from countmin.readers.faults import AmbiguousValueError
from countmin.readers.numerals import read_number
from countmin.text.messages import option, quote

# Such a right side was meant as a number, and as text it would give a wrong answer.
LIKE_A_NUMBER = r"[+-]?[$€£¥]?\d[\d,.'_ ]*[A-Za-z%]{0,3}"
WITH_COMMAS = r"[+-]?\d+(, ?\d+)+"


class Condition(NamedTuple):
    column: str
    operator: str
    value: str
    number: Decimal | None
    network: tuple[str, int] | None = None  # its usual spelling, and its bits

    @classmethod
    def parse(cls, text: str, thousands: str | None = None) -> "Condition":
        """
        >>> Condition.parse("status >= 500")[:4], Condition.parse('zip="007"').number
        (('status', '>=', '500', Decimal('500')), None)
        """

        def refused(reason: str) -> OptionError:
            return OptionError(f"{option('where')}: {quote(text)} {reason}")

        if not (found := re.fullmatch(r"(?s)\s*(.*?)\s*(!=|!~|<=|>=|==|=~|=>|=<|<>|[=<>~])(.*)", text)):
            raise refused("has no operator; write it like status>=500, with one of = != < <= > >= ~ !~")
        column, operator, value = found[1], found[2].replace("==", "="), found[3].strip()
        if meant := {"=~": "~", "=>": ">=", "=<": "<=", "<>": "!="}.get(operator):
            raise refused(f"has the operator {operator}; write {meant}, or put a value that starts so in quotes")
        if not column:
            raise refused("names no column; write it like status>=500")
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" and value[0] not in value[1:-1]:
            value, number = value[1:-1], None
        elif re.search(r"(?i)(\s(and|or)\s|&&|\|\|).*\w\s*[!=<>~]", value):
            raise refused(f"joins conditions; repeat {option('where')} for AND, and use ~ with (a|b) for OR")
        elif not value and operator not in ("=", "!="):
            raise refused(f"has no value after {operator}")
        elif operator.endswith("~"):
            number = None
        elif network := network_named(value):
            if operator not in ("=", "!="):
                raise refused("compares with a network, which an address is in or not; use = or !=")
            return cls(column, operator, value, None, network)
        else:
            number = _bound(value, thousands)
            looks_like_one = WITH_COMMAS if operator in ("=", "!=") else LIKE_A_NUMBER
            if number is None and re.fullmatch(looks_like_one, value):
                raise refused(
                    f"compares with {quote(value)}, which is no plain number; write its digits alone, put it in quotes "
                    "to compare it as text, or use ~ with (a|b) for one of several values"
                )
        if operator.endswith("~"):
            from countmin.keys import regex

            regex.check("where", value)
        return cls(column, operator, value, number)


def _bound(value: str, thousands: str | None) -> Decimal | None:
    try:
        return read_number(value, thousands, "value")
    except AmbiguousValueError:
        return None


class Extraction(NamedTuple):
    column: str
    pattern: str

    @classmethod
    def parse(cls, text: str) -> "Extraction":
        from countmin.keys import regex

        column, mark, pattern = text.partition("=")
        if not (column.strip() and mark):
            raise OptionError(f"{option('extract')}: {quote(text)} names no column; write it like path=^/([^/]+)")
        regex.check("extract", pattern, with_group=True)
        return cls(column.strip(), pattern)
