"""Regular expressions over a column, by pyarrow's RE2, which takes linear time whatever the pattern."""

import pyarrow as pa
import pyarrow.compute as pc

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin.messages import option
from countmin.readers.arrow import to_numbers, to_strings, to_texts
from countmin.readers.faults import OptionError, quote


def check(keyword: str, pattern: str, with_group: bool = False) -> None:
    sample = Texts.of([b"a"])
    try:
        found(sample, pattern)
    except (pa.ArrowInvalid, UnicodeEncodeError) as error:
        reason = str(error).removeprefix("Invalid regular expression: ")
        raise OptionError(f"{option(keyword)}: {quote(pattern)} is no regular expression of RE2: {reason}") from None
    try:
        if with_group:
            first_groups(sample, pattern)
    except pa.ArrowInvalid:
        raise OptionError(f"{option(keyword)}: {quote(pattern)} has no group; put the part to keep in ( )") from None


def found(texts: Texts, pattern: str) -> Numbers:
    """1 where the pattern is found in a value, and 0 where not."""
    return to_numbers(pc.match_substring_regex(to_strings(texts), pattern).cast(pa.int64()))


def first_groups(texts: Texts, pattern: str) -> Texts:
    """The first group of the first match in each value, all of which must have one."""
    return to_texts(pc.replace_substring_regex(to_strings(texts), rf"\A\C*?(?:{pattern})\C*\z", r"\1"))
