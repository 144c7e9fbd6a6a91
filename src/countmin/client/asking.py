"""Turns a question into requests to a board."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from countmin.client.connection import Connections
from countmin.client.events import spelled
from countmin.server.boards.limits import MOST_KEYS_ASKED
from countmin.timeline.query import Query

_LONGEST_IN_ADDRESS = 6000  # bytes of keys as they are written there; nginx allows 8 KiB
_LARGEST_BODY = 900_000  # bytes of keys; nginx takes up to 1 MiB by default


def answers(connections: Connections, name: str, query: Query, arguments: Mapping[str, Any]) -> Iterator[Any]:
    """Give the JSON of the answer. Many keys take several requests, and each gives the rows of some."""
    parameters: dict[str, Any] = query._asdict() | {"prefix": query.prefix or None} | dict(arguments)
    if "keys" in parameters:
        for keys in _in_batches([spelled(key) for key in parameters.pop("keys")]):
            body = json.dumps([key.decode(errors="surrogateescape") for key in keys]).encode()
            yield _about_keys(connections, name, parameters, keys, body, "application/json")
    elif "key" in parameters:
        key = spelled(parameters.pop("key"))
        yield _about_keys(connections, name, parameters, [key], key, "text/plain")
    else:
        yield _checked(connections, connections.ask("GET", path_of(name, parameters)))


def _about_keys(
    connections: Connections, name: str, parameters: dict[str, Any], keys: list[bytes], body: bytes, media_type: str
) -> Any:
    """Ask with the keys in the address, or in this body if they are too long for one."""
    if len(body) <= _LONGEST_IN_ADDRESS and len(urlencode({"key": keys}, doseq=True)) <= _LONGEST_IN_ADDRESS:
        return _checked(connections, connections.ask("GET", path_of(name, parameters | {"key": keys})))
    return _checked(connections, connections.ask("POST", path_of(name, parameters), body, {"Content-Type": media_type}))


def _checked(connections: Connections, answer: object) -> Any:
    if not isinstance(answer, dict):
        raise connections.not_a_service(answer)
    return answer


def _in_batches(keys: Sequence[bytes]) -> Iterator[list[bytes]]:
    """Give at least one batch, which may be empty."""
    batch, size = list[bytes](), 0
    for key in keys:
        most_bytes = 6 * len(key) + 4  # with every byte as an escape, its quotes and a comma
        if len(batch) == MOST_KEYS_ASKED or (batch and size + most_bytes > _LARGEST_BODY):
            yield batch
            batch, size = [], 0
        batch.append(key)
        size += most_bytes
    yield batch


def path_of(name: str, parameters: Mapping[str, object]) -> str:
    """Return the path and the query of a request to a board. A parameter that is None is left out."""
    given = {field: _written(value) for field, value in parameters.items() if value is not None}
    return f"/{name}?{urlencode(given, doseq=True, errors='surrogateescape')}".removesuffix("?")


def _written(value: object) -> object:
    if isinstance(value, bool):
        return json.dumps(value)
    return f"{value:f}" if isinstance(value, float) else value
