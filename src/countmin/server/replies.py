"""Replies in JSON."""

from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.responses import Response

from countmin import report


def json_reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(report.dumps(content) + "\n", status, headers, "application/json")


def refusal_reply(refusal: HTTPException) -> Response:
    return json_reply({"error": refusal.detail}, refusal.status_code, refusal.headers)
