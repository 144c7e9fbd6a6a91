"""The parameters of URLs and their percent escapes, for a column. Both are as `urllib.parse` reads a form."""

import codecs

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan import urls
from countmin.keys.strings import with_odd_rows


def escape_encoding(encoding: str | None) -> str | None:
    """Return the encoding of the escapes in text of this encoding. It is None for UTF-8, which UTF-16 text uses too.

    >>> escape_encoding("GBK"), escape_encoding("utf-16"), escape_encoding("utf8")
    ('gbk', None, None)
    """
    if encoding is None or "%".encode(encoding) != b"%":
        return None
    name = codecs.lookup(encoding).name
    return None if name == "utf-8" else name


def url_decoded(texts: Texts, encoding: str | None) -> Texts:
    """Return the texts with a space for each plus, and with the characters that their escapes stand for."""
    plain, escaped = urls.unquoted(texts)
    if encoding is None:
        return plain
    from urllib.parse import unquote_plus

    return with_odd_rows(plain, texts, escaped, lambda text: unquote_plus(text, encoding, "surrogateescape"))


def parameter_of(texts: Texts, name: str, encoding: str | None) -> Texts:
    """Return the first value of a parameter in each URL, decoded. It is missing where there is none, or is empty."""
    if encoding is None or name.isascii():
        return url_decoded(urls.parameters(texts, name.encode(errors="surrogateescape")), encoding)
    from urllib.parse import parse_qsl

    def value_in(url: str) -> str:
        pairs = parse_qsl(url.partition("#")[0].partition("?")[2], encoding=encoding, errors="surrogateescape")
        return next((value for its_name, value in pairs if its_name == name), "")

    return with_odd_rows(texts, texts, Numbers.range(0, len(texts)), value_in)
