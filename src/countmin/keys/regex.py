"""Regular expressions over a column. The kernel takes the plain ones on plain rows, and a library all the rest."""

import re
from collections.abc import Callable
from functools import partial

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.matcher import Matcher
from countmin.keys.plain_patterns import matcher_for

Matches = tuple[Numbers, list[Texts]]  # 1 where a row has a match and 0 where not, and a column for each wanted group


def check(keyword: str, pattern: str, with_group: bool = False) -> None:
    if matcher_for(pattern, (1,) if with_group else ()) is None:
        from countmin.keys import re2

        re2.check(keyword, pattern, with_group)


def found(texts: Texts, pattern: str) -> Numbers:
    def by_re2(odd: Texts) -> Matches:
        from countmin.keys import re2

        return re2.found(odd, pattern), []

    return _matches(texts, matcher_for(pattern), by_re2)[0]


def first_groups(texts: Texts, pattern: str) -> Matches:
    def by_re2(odd: Texts) -> Matches:
        from countmin.keys import re2

        matched = re2.found(odd, pattern)
        rows = matched.other_than(0)
        return matched, [odd.replace(rows, re2.first_groups(odd.take(rows), pattern))]

    return _matches(texts, matcher_for(pattern, (1,)), by_re2)


def named_groups(lines: Texts, pattern: str, groups: tuple[str, ...]) -> Matches:
    """Every group that captures has a name. A stray byte is a character."""

    def by_re2(odd: Texts) -> Matches:
        from countmin.keys import re2

        return re2.named_groups(odd, pattern, groups)

    return _matches(lines, matcher_for(pattern, groups), by_re2)


def found_by_python(texts: Texts, pattern: re.Pattern[str]) -> Numbers:
    return _matches(texts, matcher_for(pattern.pattern, (), pattern.flags), partial(_by_python, pattern))[0]


def _by_python(pattern: re.Pattern[str], texts: Texts) -> Matches:
    values, codes = texts.distinct()
    return Numbers.of(bool(pattern.search(value.decode(errors="surrogateescape"))) for value in values).take(codes), []


def _matches(texts: Texts, matcher: Matcher | None, library: Callable[[Texts], Matches]) -> Matches:
    if matcher is None:
        return library(texts)
    matched, columns, odd = matcher.match(texts)
    if not odd:
        return matched, columns
    matched_odd, patches = library(texts.take(odd))
    return matched.replace(odd, matched_odd), [
        each.replace(odd, new) for each, new in zip(columns, patches, strict=True)
    ]
