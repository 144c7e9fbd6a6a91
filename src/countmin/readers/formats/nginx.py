"""What an nginx log_format says about its lines: the text between its variables, and what each variable can hold."""

import re
from typing import NamedTuple

from countmin._kernel.scan.log_format import Shape
from countmin.errors import OptionError
from countmin.text.messages import option, quote

STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
GAP = r"(?:\s|#.*+)*+"  # and comments
DIRECTIVE = re.compile(rf"(?:log_format\s+[\w.-]+\s|[\w.-]+\s(?=\s*(?:'|escape=)))?{GAP}(?:escape=\w+{GAP})?")
VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})", re.ASCII)
ESCAPE = re.compile(r"""\\([\\'"tnr])""")
ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}

LISTS = re.compile(r"upstream_(?!http_|cookie_)\w+|\w*forwarded_for")  # "a, b : c"
# These may hold any character.
PHRASES = re.compile(r"remote_user|uri|request|request_body|http_(?!host)\w+|(sent|upstream)_http_\w+|cookie_\w+")
TIMES = {"time_local": r"[^ ]+ [+-]\d{4}", "time_iso8601": r"[\d-]{10}T[\d:]{8}[+-]\d\d:\d\d", "msec": r"\d+\.\d+"}
# What can be told from a variable that follows at once, as in $host$uri$is_args$args.
SELF_ENDING = {
    **dict.fromkeys(["host", "http_host", "server_name", "server_port"], r'[^/ "]*'),
    **dict.fromkeys(["uri", "document_uri"], r'[^? "]*'),
    "is_args": r"\??",
}


class Variable(NamedTuple):
    name: str
    pattern: str
    shape: Shape | None  # None if the picker has none for it
    stop: str = ""  # the character after it, for a phrase that may hold that character too


class LineLayout(NamedTuple):
    literals: list[str]  # one before each variable, and one after the last
    variables: list[Variable]
    separator: str  # that a variable at the end of the line cannot hold
    is_plain: bool  # whether a line in which no phrase holds its stop has no other reading


def layout_of(pasted: str) -> LineLayout:
    text = ESCAPE.sub(lambda found: ESCAPES.get(found[1], found[1]), _format_in(pasted.strip())).rstrip(" ")
    pieces = VARIABLE.split(text)
    literals = pieces[::3]
    names = [(bare or braced).lower() for bare, braced in zip(pieces[1::3], pieces[2::3], strict=True)]
    if not names:
        raise OptionError(
            f"{option('log_format')} has no variable such as $remote_addr in {quote(pasted)}; paste nginx's format, "
            f"in single quotes so that the shell leaves each $ alone, or describe other logs with {option('pattern')}"
        )
    if "\n" in text or "\r" in text:
        raise OptionError(f"{option('log_format')} writes a line break inside a record; a record is one line")
    for name, literal, following in zip(names, literals[1:], names[1:], strict=False):
        if not literal and name not in SELF_ENDING:
            raise OptionError(
                f"{option('log_format')} has nothing between ${name} and ${following}, so they cannot be told apart; "
                f"write one name for both, such as ${name}_{following}"
            )
    separator = literals[-2][-1] if literals[-2].endswith(("\t", "|")) else " "
    stops = [literal[:1] for literal in literals[1:-1]] + [literals[-1][:1] or separator]
    variables = list(map(_variable, names, stops))
    # A phrase ends for sure at a quote or a bracket, or if no later variable can take its stop and the text after it.
    is_plain = all(
        later.shape is Shape.STATUS or later_stop in (phrase.stop, '"', "]")
        for i, phrase in enumerate(variables)
        if phrase.stop and not set(literals[i + 1]) & set('"[]')
        for later, later_stop in zip(variables[i + 1 :], stops[i + 1 :], strict=True)
    )
    return LineLayout(literals, variables, separator, is_plain)


def _format_in(pasted: str) -> str:
    """The format itself, without the directive and the quotes of a configuration file.

    >>> _format_in("log_format main escape=json '$status '  # first\\n  '[$time_local]';")
    '$status [$time_local]'
    """
    start = DIRECTIVE.match(pasted)
    assert start is not None
    text = pasted[start.end() :]
    # Without a sign of the configuration file, `"$request" "$status"` is a format that writes those quotes.
    in_strings = start.end() or text.startswith("'") or text.endswith(";") or re.fullmatch(STRING, text)
    if not (in_strings and text.startswith(("'", '"'))):
        return re.sub(r"\s*\n\s*", " ", text.removesuffix(";") if start.end() else pasted)
    if not re.fullmatch(rf"(?:(?:{STRING}){GAP})++;?{GAP}", text):
        raise OptionError(f"{option('log_format')} has a quote that is not closed, or text outside its quotes")
    return "".join(found[1:-1] for found in re.findall(rf"({STRING})|#.*", text))


def _variable(name: str, stop: str) -> Variable:
    """`stop` is the character that follows it, if one does."""
    if not stop:
        return Variable(name, SELF_ENDING[name], None)
    if name == "status":
        return Variable(name, r"\d{3}", Shape.STATUS)
    if stop == '"':
        return Variable(name, r'(?:[^"\\]|\\.)*', Shape.QUOTED)
    if stop == " " and name == "time_local":
        return Variable(name, "[^ ]* [^ ]*", Shape.TWO_WORDS)
    if stop == " " and name == "request":
        return Variable(name, "[A-Z_-]+ .*? HTTP/[^ ]*|[^ ]*", None)
    if stop == " " and LISTS.fullmatch(name):
        return Variable(name, "(?:[^ ]*(?:, | : ))*[^ ]*", Shape.LIST)
    if stop in ":.-/+" and name in TIMES:
        return Variable(name, TIMES[name], None)
    if stop == ":" and name.endswith("_addr"):  # which may be IPv6
        return Variable(name, "[^ ]*", None)
    return Variable(name, f"[^{literal_pattern(stop)}]*", Shape.TEXT, stop if PHRASES.fullmatch(name) else "")


def literal_pattern(text: str) -> str:
    """As RE2 spells it."""
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)
