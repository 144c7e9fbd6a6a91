"""What an operation of the API is. The routes and the OpenAPI document are both made from these."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from countmin.server.boards.board import Board
from countmin.server.boards.registry import DEFAULT
from countmin.server.http.access import Right
from countmin.server.http.parameters import Parameter
from countmin.text import report

BOARD = "/boards/{board}"


class Call(NamedTuple):
    """A request, with the checked values of its query's parameters."""

    request: Request
    values: dict[str, Any]

    @property
    def board_name(self) -> str:
        return str(self.request.path_params.get("board", DEFAULT))

    @property
    def may_write(self) -> bool:
        return self.request.scope["right"] is Right.WRITE

    def may_look_up(self, board: Board, keys: Sequence[str]) -> bool:
        """Return whether the caller may learn these keys' counts. The read token may not if any is hidden."""
        if self.may_write or not board.hidden.terms:
            return True
        spellings = [*keys, *map(board.settings.rules.spelling, keys)]
        return not any(board.hidden.marks([key.encode(errors="surrogateescape") for key in spellings]))


class Operation(NamedTuple):
    """`handle` gives an ASGI reply, or an answer to be sent as JSON. One without a `summary` is not documented.

    `answer` and `body` are the type of their JSON, or a schema by media type. `statuses` are those besides 200 that it
    has of its own. With `on_board`, `path` is under every board, and at the root for the default one.
    """

    method: str
    path: str
    handle: Callable[[Call], Awaitable[object]]
    right: Right
    summary: str | None = None
    answer: Any = None
    parameters: Sequence[Parameter] = ()
    statuses: Sequence[int] = ()
    body: Any = None
    on_board: bool = False

    @property
    def paths(self) -> list[str]:
        return [self.path, BOARD + self.path] if self.on_board else [self.path]


def json_reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(report.dumps(msgspec.to_builtins(content)) + "\n", status, headers, "application/json")
