"""RE2, through pyarrow: it defines the regular expressions, and takes linear time whatever the pattern."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin.errors import OptionError
from countmin.keys.arrow import to_numbers, to_strings, to_texts
from countmin.text.messages import option, quote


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


def check_line_pattern(pattern: str) -> None:
    try:
        pc.extract_regex(pa.array([""]), pattern)
    except (pa.ArrowInvalid, UnicodeError) as error:
        problem = str(error).removeprefix("Invalid regular expression: ")
        syntax = "the syntax is RE2's, which has no lookaround or backreferences"
        raise OptionError(f"{option('pattern')} is not a regular expression: {problem}; {syntax}") from None


def named_groups(lines: Texts, pattern: str, groups: Sequence[str]) -> tuple[Numbers, list[Texts]]:
    """As `found`, and these groups of the first match in each line. Every group that captures has a name."""
    strings = to_strings(lines)
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        # RE2 matches no stray byte, but it takes the surrogate that Python reads one as for a character.
        matched, columns = _extract(to_strings(_recode(lines, "surrogateescape", "surrogatepass")), pattern, groups)
        return matched, [_recode(column, "surrogatepass", "surrogateescape") for column in columns]
    return _extract(strings, pattern, groups)


def _extract(strings: pa.Array, pattern: str, groups: Sequence[str]) -> tuple[Numbers, list[Texts]]:
    matches = pc.extract_regex(strings, pattern)
    return to_numbers(matches.is_valid().cast(pa.int64())), [to_texts(matches.field(group)) for group in groups]


def _recode(texts: Texts, decoding: str, encoding: str) -> Texts:
    joined = b"\n".join(texts).decode(errors=decoding).encode(errors=encoding)
    return Texts.of(joined.split(b"\n"))
