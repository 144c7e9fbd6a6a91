"""The OpenAPI document, made from the operations and the types of their bodies and answers."""

from collections.abc import Sequence
from typing import Any

import msgspec

import countmin
from countmin.server.boards.advances import TopicAdvance
from countmin.server.boards.limits import NAME
from countmin.server.http.access import Right
from countmin.server.http.bodies import JSON_TYPES, TEXT
from countmin.server.http.json_events import Event
from countmin.server.http.operations import BOARD, Operation
from countmin.server.http.parameters import FORMAT

Json = dict[str, Any]

LONGEST_IDEMPOTENCY_KEY = 255
SEQUENCE = "[!-~]{1,255} [0-9]{1,18}"
_REFERENCE = "#/components/schemas/{name}"
_EVENT = {"$ref": _REFERENCE.format(name=Event.__name__)}
EVENTS = {
    TEXT: {"schema": {"type": "string", "description": "One key a line."}, "example": "tea\ncoffee\ntea\n"},
    JSON_TYPES[0]: {
        "schema": {"anyOf": [{"type": "array", "items": _EVENT}, _EVENT]},
        "example": [{"key": "tea", "count": 2}, {"key": "coffee", "user": "u17"}],
    },
    JSON_TYPES[1]: {"schema": {"type": "string", "format": "binary", "description": "One Event a line."}},
}
TOPIC_EVENTS = {
    media_type: {"schema": {"type": "string", "description": "A TopicAdvance, and then one Event a line."}}
    for media_type in (JSON_TYPES[1], TEXT)
}
SKETCH = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
KEY_BODY = {TEXT: {"schema": {"type": "string"}, "example": "tea"}}
_STATUSES = {
    200: "Done.",
    201: "The board was made.",
    400: "The request is malformed. For events, the error names the line.",
    401: "The token is missing or wrong.",
    403: "The token may not do this, or the request comes from another origin or is for another host name.",
    404: "There is no such board, or it has no public list.",
    408: "The body did not arrive in time.",
    409: "It does not fit the board or a limit of the server.",
    412: "The board is at other offsets than those that the events follow.",
    413: "The body, a key or the answer is too large.",
    415: "The Content-Type, its charset or the Content-Encoding is not one that the server reads.",
    422: "The Idempotency-Key came with another body before, or a public list requires a user that is missing.",
    503: "The server is overloaded or cannot write to its disk. Try again after Retry-After seconds.",
}
_BOARD = {"name": "board", "in": "path", "required": True, "schema": {"type": "string", "pattern": f"^{NAME}$"}}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A retry with the same key and body gets the first reply, with Idempotent-Replayed: true.",
    "schema": {"type": "string", "minLength": 1, "maxLength": LONGEST_IDEMPOTENCY_KEY},
}
_SEQUENCE = {
    "name": "Countmin-Sequence",
    "in": "header",
    "description": "In place of an Idempotency-Key: a sender's own name, a space, and the post's rising number.",
    "schema": {"type": "string", "pattern": f"^{SEQUENCE}$"},
}


class Error(msgspec.Struct):
    """The reason for a refusal, and the way out."""

    error: str


def document(operations: Sequence[Operation], guarded: bool) -> Json:
    operations = [operation for operation in operations if operation.summary]
    given = (shape for operation in operations for shape in (operation.answer, operation.body))
    types = list(
        dict.fromkeys(
            [Error, Event, TopicAdvance, *(shape for shape in given if shape and not isinstance(shape, dict))]
        )
    )
    schemas, components = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    contents = {shape: {"application/json": {"schema": schema}} for shape, schema in zip(types, schemas, strict=True)}
    paths: dict[str, Json] = {}
    for operation in operations:
        for path in operation.paths:
            paths.setdefault(path, {})[operation.method.lower()] = _describe(operation, path, contents)
    token = {"type": "http", "scheme": "bearer", "description": "COUNTMIN_TOKEN, or COUNTMIN_READ_TOKEN to only read."}
    return {
        "openapi": "3.1.0",
        "info": {"title": "countmin", "version": countmin.__version__, "summary": "Hot lists of sliding windows."},
        "security": [{"token": []}] if guarded else [],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": token}},
    }


def _describe(operation: Operation, path: str, contents: dict[Any, Json]) -> Json:
    def content(shape: Any) -> Json:
        return shape if isinstance(shape, dict) else contents[shape]

    names_board = path.startswith(BOARD)
    responses: Json = {
        str(status): {"description": _STATUSES[status], "content": content(operation.answer if status < 300 else Error)}
        for status in sorted({200, 400, 401, 403, *operation.statuses, *([404] if names_board else [])})
    }
    if FORMAT in operation.parameters:
        responses["200"]["content"] = responses["200"]["content"] | {"text/csv": {"schema": {"type": "string"}}}
    if "503" in responses:
        responses["503"]["headers"] = {"Retry-After": {"required": True, "schema": {"type": "integer"}}}
    parameters: list[Json] = [
        {"name": name, "in": "query", "description": description, "required": required, "schema": schema}
        | {"allowEmptyValue": True}  # it stands for the default, or for the empty key
        for name, description, schema, _, required in operation.parameters
    ]
    if names_board:
        parameters.insert(0, _BOARD)
    if operation.body in (EVENTS, TOPIC_EVENTS, SKETCH):
        parameters += [_IDEMPOTENCY_KEY, _SEQUENCE]
    verb = [] if operation.method == "GET" or operation.body is EVENTS else [operation.method.lower()]
    described: Json = {
        "operationId": "_".join([*verb, *path.replace(BOARD, "/board").strip("/").split("/")]),
        "summary": operation.summary,
        "parameters": parameters,
        "responses": responses,
    }
    if operation.body:
        described["requestBody"] = {"content": content(operation.body)}
    if operation.right is Right.NONE:
        described["security"] = []
    return described
