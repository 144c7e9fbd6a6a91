"""A sketch's rules among the parameters of its file."""

import dataclasses
import json
import math
from contextlib import suppress
from typing import Any

from countmin.errors import FormatError
from countmin.keys.normalize import VERSION
from countmin.rules import Rules

_IN_METADATA = (
    "columns",
    "key_parts",
    "ignore_case",
    "normalize",
    "ngram",
    "subnet",
    "extract",
    "decimals",
    "dateless",
)
# So that a release which lacks these reads every file that does not need them.
_SAVED_IF_SET = ("lines", "once_per_row", "param", "url_decode", "url_encoding", "subnet_part")


def dump_rules(rules: Rules) -> dict[str, Any]:
    return {name: value for name, value in dataclasses.asdict(rules).items() if value or name not in _SAVED_IF_SET}


def read_rules(saved: dict[str, Any]) -> Rules:
    """Raises TypeError or ValueError if no sketch has such rules."""
    if saved["version"] > VERSION:
        raise FormatError("its keys were shaped by a later release; upgrade countmin")
    rules = Rules(**{name: _with_tuples(value) for name, value in saved.items()})
    check_rules(rules)
    return rules


def rules_from_metadata(metadata: dict[str, str]) -> Rules:
    """Format 1 has the rules in the metadata, each as JSON. They are taken out, unless a program used their names."""
    if "key_parts" in metadata:
        with suppress(TypeError, ValueError, RecursionError):
            saved = {name: json.loads(metadata[name]) for name in _IN_METADATA if name in metadata}
            rules = read_rules(saved | {"version": 1})
            for name in saved:
                del metadata[name]
            return rules
    return Rules()


def check_rules(rules: Rules) -> None:
    def is_whole(number: object, least: int, most: int) -> bool:
        return type(number) is int and least <= number <= most

    parts, ngram, subnet, param = rules.key_parts, rules.ngram, rules.subnet, rules.param
    possible = {
        "key_parts": parts is None or is_whole(parts, 1, 1000),
        "ngram": ngram is None or is_whole(ngram, 0, 16),
        "subnet": subnet is None or (len(subnet) == 2 and is_whole(subnet[0], 0, 32) and is_whole(subnet[1], 0, 128)),
        "extract": all(is_whole(part, 1, parts or 1) and type(pattern) is str for part, pattern in rules.extract),
        "param": param is None or (len(param) == 2 and is_whole(param[0], 1, parts or 1) and type(param[1]) is str),
        "url_encoding": rules.url_encoding is None or _is_encoding(rules.url_encoding),
        "subnet_part": rules.subnet_part is None or is_whole(rules.subnet_part, 1, parts or 1),
        "decimals": is_whole(rules.decimals, 0, 18),
        "columns": type(rules.columns) is tuple and all(type(name) is str for name in rules.columns),
        "dates": all(-math.inf < first <= last < math.inf for first, last in rules.dates),
        "version": is_whole(rules.version, 1, VERSION),
        **{
            name: type(getattr(rules, name)) is bool
            for name in ("ignore_case", "normalize", "dateless", "lines", "once_per_row", "url_decode")
        },
    }
    for name, is_possible in possible.items():
        if not is_possible:
            raise ValueError(f"no rules have {name}={getattr(rules, name)!r}")


def _is_encoding(name: str) -> bool:
    try:
        return "%".encode(name) == b"%"
    except LookupError:
        return False


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
