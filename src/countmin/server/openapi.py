"""The OpenAPI document."""

from typing import Any

import countmin
from countmin.server.answers import Json
from countmin.server.bodies import JSON_TYPES, TEXT
from countmin.server.limits import LONGEST_IDEMPOTENCY_KEY, LONGEST_LIST
from countmin.sketches.checks import MAX_TOTAL

_TEXT, _NUMBER, _COUNT = {"type": "string"}, {"type": "number"}, {"type": "integer", "minimum": 0}
_TIME = {"type": "string", "format": "date-time"}
_UPPER = _COUNT | {"description": "The true count is at most this."}
_LOWER = _COUNT | {"description": "The true count is at least this."}
_REFUSALS = {
    400: "The request is malformed. For a body, the error names the line.",
    401: "The token is missing or wrong.",
    403: "The request comes from a page of another origin, or is for a host name that is not the server's.",
    408: "The body did not arrive in time.",
    409: "The Idempotency-Key came with another body before, or the window's total would pass 2**62 - 1.",
    413: "The body is over 8 MiB, or a key is over 8 KiB.",
    415: "The Content-Type, its charset or the Content-Encoding is not one that the server reads.",
    503: "The server is overloaded or cannot write to its disk. Try again after Retry-After seconds.",
}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _named(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _list_of(name: str) -> Json:
    return {"type": "array", "items": _named(name)}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _parameter(name: str, description: str, schema: Json, place: str = "query") -> Json:
    return {"name": name, "in": place, "description": description, "required": name == "key", "schema": schema}


_SCHEMAS = {
    "Event": _object(
        key={"type": ["string", "integer"], "description": "Up to 8 KiB. An integer counts as its digits."},
        count=_COUNT | {"maximum": MAX_TOTAL, "default": 1},
        time={"anyOf": [_NUMBER, _TIME, {"type": "null"}], "description": "Epoch seconds or RFC 3339. Default: now."},
    )
    | {"required": ["key"], "additionalProperties": False},
    "Tally": _object(
        accepted=_COUNT,
        late=_COUNT | {"description": "Events from before the window, which were not counted."},
        future=_COUNT | {"description": "Events over five minutes ahead of the server, which were not counted."},
    ),
    "Entry": _object(
        key=_TEXT,
        count=_UPPER,
        lower=_LOWER,
        certain={"type": "boolean", "description": "No key that is left off the list has a higher count."},
    ),
    "Point": _object(start=_TIME, count=_UPPER, lower=_LOWER),
    "Spike": _object(key=_TEXT, start=_TIME, count=_COUNT, expected=_NUMBER, score=_NUMBER),
    "Error": _object(error=_TEXT),
}
_KEY = _parameter("key", "Any key of up to 8 KiB, on the list or not.", _TEXT)
_N = _parameter("n", "How many keys.", {"type": "integer", "minimum": 1, "maximum": LONGEST_LIST, "default": 10})
_LAST = _parameter(
    "last",
    "The last part of the window, such as 90s, 5m or 1h30m, rounded up to whole buckets. Default: all of it.",
    _TEXT | {"examples": ["1m"]},
)
_IDEMPOTENCY_KEY = _parameter(
    "Idempotency-Key",
    "A retry with the same key and body gets the first reply, with Idempotent-Replayed: true, and is not counted.",
    _TEXT | {"minLength": 1, "maxLength": LONGEST_IDEMPOTENCY_KEY},
    "header",
)
_BODY = {
    "description": "One key a line, a JSON array of events, or JSON Lines of events. UTF-8, plain or gzipped.",
    "content": {
        TEXT: {"schema": _TEXT, "example": "tea\ncoffee\ntea\n"},
        JSON_TYPES[0]: {
            "schema": {"anyOf": [_list_of("Event"), _named("Event")]},
            "example": [{"key": "tea", "count": 2}, {"key": "coffee"}],
        },
        JSON_TYPES[1]: {"schema": _TEXT | {"format": "binary", "description": "One Event a line."}},
    },
}


def _operation(name: str, summary: str, content: Json, refusals: list[int], *parameters: Json) -> Json:
    responses: Json = {"200": {"description": "Done.", "content": content}}
    for status in sorted([401, 403, *refusals]):
        responses[str(status)] = {"description": _REFUSALS[status], "content": _json(_named("Error"))}
    if 503 in refusals:
        responses["503"]["headers"] = {"Retry-After": {"required": True, "schema": {"type": "integer"}}}
    return {"operationId": name, "summary": summary, "parameters": list(parameters), "responses": responses}


def _get(name: str, summary: str, content: Json, refusals: list[int], *parameters: Json, **more: Any) -> Json:
    return {f"/{name}": {"get": _operation(name, summary, content, refusals, *parameters) | more}}


def document(guarded: bool) -> Json:
    summary = "Count events, all or none. They are on disk before the reply."
    events = _operation("events", summary, _json(_named("Tally")), [400, 408, 409, 413, 415, 503], _IDEMPOTENCY_KEY)
    ranking = _object(total=_COUNT, start=_TIME, end=_TIME, entries=_list_of("Entry"))
    count = _object(key=_TEXT, count=_UPPER, lower=_LOWER)
    series = _object(key=_TEXT, bucket=_NUMBER | {"description": "In seconds."}, series=_list_of("Point"))
    spikes = _object(current=_list_of("Spike"), recent=_list_of("Spike"))
    return {
        "openapi": "3.1.0",
        "info": {"title": "countmin", "version": countmin.__version__, "summary": "The hot list of a sliding window."},
        "security": [{"token": []}] if guarded else [],
        "paths": {
            "/events": {"post": events | {"requestBody": _BODY}},
            **_get("top", "The leading keys, from `start` to just before `end`.", _json(ranking), [400], _N, _LAST),
            **_get("count", "One key's count.", _json(count), [400, 413], _KEY, _LAST),
            **_get("series", "One key's count in each bucket, oldest first.", _json(series), [400, 413], _KEY, _LAST),
            **_get("spikes", "The spikes of the current bucket, and of the finished ones.", _json(spikes), []),
            **_get("snapshot", "The window as a saved Trending.", {"application/octet-stream": {}}, [503]),
            **_get("metrics", "The server's figures, for Prometheus.", {TEXT: {"schema": _TEXT}}, []),
            **_get("healthz", "Whether events can be taken.", _json(_object(status=_TEXT)), [503], security=[]),
        },
        "components": {
            "schemas": _SCHEMAS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "COUNTMIN_TOKEN."}},
        },
    }
