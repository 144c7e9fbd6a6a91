"""Numbers as people write them."""

import re
from decimal import Decimal

from countmin.readers.faults import AmbiguousValueError
from countmin.text.messages import option, quote

PLAIN = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
SEPARATORS = {",": ",", ".": ".", "_": "_", "'": "'’", " ": " \xa0\u2009\u202f"}  # each with its typographic forms
_PLAIN_FORMS = str.maketrans("０１２３４５６７８９，．＋－\N{MINUS SIGN}", "0123456789,.+--")


def read_number(value: str, thousands: str | None, role: str) -> Decimal | None:
    """None if the value is no number. With `thousands`, the decimal mark is a point or a comma, whichever is not that.

    >>> read_number("-1.234,50", ".", "weight"), read_number("n/a", None, "weight")
    (Decimal('-1234.50'), None)
    """
    text = value.strip().translate(_PLAIN_FORMS)
    if thousands:
        mark = f"[{SEPARATORS[thousands]}]"
        # Lakhs are grouped in twos, but the last group has three digits everywhere.
        if re.fullmatch(
            rf"[+-]?([0-9]+|[0-9]{{1,3}}({mark}[0-9]{{2,3}})*{mark}[0-9]{{3}})((?!{mark})[.,][0-9]+)?", text
        ):
            return Decimal(re.sub(mark, "", text).replace(",", "."))
        if re.search(mark, text) and re.fullmatch(r"[+-]?[0-9][0-9.,'’_\s]*", text):
            raise AmbiguousValueError(f"the {role} {quote(text)} does not fit {option('thousands', thousands)}")
    if PLAIN.fullmatch(text):
        return Decimal(text)
    if re.fullmatch(r"[+-]?[0-9]+([,.'’_\s][0-9]+)+", text):
        raise may_be_grouped(text, role)
    if re.search("[0-9]", text) and re.fullmatch(r"[(+-]*[$€£¥]?[0-9\s,.+-]+[$€£¥%)]?", text):
        raise AmbiguousValueError(f"the {role} {quote(text)} is not a plain number; write it as -12 or 12")
    return None


def may_be_grouped(text: str, role: str) -> AmbiguousValueError:
    return AmbiguousValueError(
        f"the {role} {quote(text)} may hold a decimal mark or a thousands separator; name the thousands separator, as "
        f"in {option('thousands', ',')} for 1,234.5 or {option('thousands', '.')} for 1.234,5"
    )
