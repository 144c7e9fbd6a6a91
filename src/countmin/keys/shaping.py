"""A sketch's rules, applied to a column of keys that a program gives it."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.row_keys import first_in_rows, split_lines
from countmin.keys.compound import join_key, split_key
from countmin.keys.networks import networks_of
from countmin.keys.spellings import case_folded, normalized
from countmin.keys.strings import decoded, encoded


class Shaper(NamedTuple):
    """Its fields are those of `Rules` that shape a key. A key that they leave empty becomes missing."""

    key_parts: int | None
    ignore_case: bool
    normalize: bool
    ngram: int | None
    lines: bool
    once_per_row: bool
    subnet: tuple[int, int] | None
    extract: tuple[tuple[int, str], ...]
    version: int
    param: tuple[int, str] | None
    url_decode: bool
    url_encoding: str | None
    subnet_part: int | None

    def counted(self, texts: Texts) -> Texts:
        """Return the keys that these texts count for: one for each, unless they are split into words or lines."""
        if not (self.ngram or self.lines):
            return self._folded(self._by_part(texts, self._shaped_parts))
        pieces, rows = self._split(self._derived(texts, Numbers.repeat(1, len(texts))))
        keys = self.spelled(pieces)
        return keys.take(first_in_rows(keys, rows)) if self.once_per_row else keys

    def spelled(self, texts: Texts) -> Texts:
        """Return the texts as `normalize` and `ignore_case` write them."""
        return self._folded(self._by_part(texts, lambda parts, _: self._normalized(parts)))

    def _by_part(self, texts: Texts, shape: Callable[[Texts, Numbers], Texts]) -> Texts:
        """Give `shape` the parts of all the keys as one column, with the number of each in its key, from 1."""
        if (self.key_parts or 1) == 1:
            return shape(texts, Numbers.repeat(1, len(texts)))
        rows = [split_key(text) for text in decoded(texts)]
        parts = encoded(*(part for row in rows for part in row))
        numbers = Numbers.of(number for row in rows for number in range(1, len(row) + 1))
        shaped = iter(decoded(shape(parts, numbers)))
        return encoded(*(join_key(islice(shaped, len(row))) for row in rows))

    def _shaped_parts(self, parts: Texts, numbers: Numbers) -> Texts:
        return self._normalized(self._derived(parts, numbers))

    def _derived(self, parts: Texts, numbers: Numbers) -> Texts:
        """Apply `extract`, `param`, `url_decode` and `subnet`. A part in which they find nothing stays as it is."""
        for number, pattern in self.extract:
            from countmin.keys.regex import first_groups

            chosen = numbers.between(number, number)
            matched, (groups,) = first_groups(parts.take(chosen), pattern)
            found = matched.other_than(0)
            parts = parts.replace(chosen.take(found), groups.take(found))
        if self.param or self.url_decode:
            parts = self._from_urls(parts, numbers)
        if self.subnet and self.subnet_part:
            chosen = numbers.between(self.subnet_part, self.subnet_part)
            return parts.replace(chosen, networks_of(parts.take(chosen), self.subnet)[0])
        return networks_of(parts, self.subnet)[0] if self.subnet else parts

    def _from_urls(self, parts: Texts, numbers: Numbers) -> Texts:
        from countmin.keys.urls import parameter_of, url_decoded

        plain = url_decoded(parts, self.url_encoding) if self.url_decode else parts
        if not self.param:
            return plain
        number, name = self.param
        chosen = numbers.between(number, number)
        values = parameter_of(parts.take(chosen), name, self.url_encoding)
        return plain.replace(chosen.take(found := values.present()), values.take(found))

    def _split(self, texts: Texts) -> tuple[Texts, Numbers]:
        """Return the texts' n-grams or lines, and the row of each."""
        if not self.ngram:
            return split_lines(texts)[:2]
        from countmin.keys.words import split, splitter

        return split(splitter(self.ngram, self.version), texts, "key, line 1")[:2]

    def _normalized(self, texts: Texts) -> Texts:
        return normalized(texts, self.version) if self.normalize else texts

    def _folded(self, texts: Texts) -> Texts:
        return case_folded(texts) if self.ignore_case else texts
