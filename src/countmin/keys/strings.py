"""A column of the kernel as Python's strings, and back. Stray bytes survive both ways."""

from collections.abc import Callable

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts


def encoded(*texts: str) -> Texts:
    return Texts.of([text.encode(errors="surrogateescape") for text in texts])


def decoded(texts: Texts) -> list[str]:
    return [text.decode(errors="surrogateescape") for text in texts]


def with_odd_rows(results: Texts, texts: Texts, odd: Numbers, definition: Callable[[str], str]) -> Texts:
    """Fill in the results that the kernel left out. The definition is asked once for each distinct text."""
    if not odd:
        return results
    values, codes = texts.take(odd).distinct()
    return results.replace(odd, encoded(*map(definition, decoded(values))).take(codes))
