"""The operations as an ASGI application: each request's right and parameters are checked here, and refusals worded."""

import traceback
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from countmin.server.boards import errors
from countmin.server.boards.registry import Boards
from countmin.server.http import openapi
from countmin.server.http.access import AccessCheck, Right, Tokens
from countmin.server.http.connections import Linger
from countmin.server.http.metrics import Metrics
from countmin.server.http.operations import Call, Operation, json_reply
from countmin.server.http.overview.request import Overview
from countmin.server.http.parameters import read_query
from countmin.server.http.posting import Posting
from countmin.server.http.routes import Api

STATIC = Path(__file__).parent / "static"
_STATUSES = {
    errors.InvalidError: 400,
    errors.HiddenKeyError: 403,
    errors.UnknownBoardError: 404,
    errors.ConflictError: 409,
    errors.MovedError: 412,
    errors.TooLargeError: 413,
    errors.KeyReusedError: 422,
    errors.UserRequiredError: 422,
    errors.UnavailableError: 503,
}


class _Path:
    """The operations of one path, by method."""

    def __init__(self) -> None:
        self.operations: dict[str, Operation] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        operation = self.operations["GET" if scope["method"] == "HEAD" else scope["method"]]
        if scope["right"] < operation.right:
            raise HTTPException(403, "the read token reads lists, counts and spikes; this needs COUNTMIN_TOKEN")
        values = read_query(scope["query_string"], operation.parameters)
        answer = await operation.handle(Call(Request(scope, receive), values))
        await (answer if callable(answer) else json_reply(answer))(scope, receive, send)


def operations_of(boards: Boards, metrics: Metrics) -> list[Operation]:
    parts = Posting(boards, metrics), Api(boards, metrics), Overview(boards, metrics)
    return [operation for part in parts for operation in part.operations()]


def build_app(boards: Boards, tokens: Tokens) -> ASGIApp:
    metrics = Metrics(boards)

    async def document(_: Call) -> object:
        return openapi.document(operations, guarded=bool(tokens.write))

    async def dashboard(request: Request) -> Response:
        if request.method == "POST":
            advice = "this is the dashboard; post events to /events, or to /boards/NAME/events"
            raise HTTPException(405, advice, {"Allow": "GET, HEAD"})
        return FileResponse(STATIC / "index.html")

    def refusal_reply(refusal: HTTPException) -> Response:
        metrics.refusals.labels(refusal.status_code).inc()
        return json_reply(openapi.Error(refusal.detail), refusal.status_code, refusal.headers)

    async def refuse(_: Request, refusal: Exception) -> Response:
        # A future's exception refers to itself through these frames, and would keep a body until the next collection.
        traceback.clear_frames(refusal.__traceback__)
        refusal.__context__ = None
        if isinstance(refusal, HTTPException):
            return refusal_reply(refusal)
        status = next(status for kind, status in _STATUSES.items() if isinstance(refusal, kind))
        return refusal_reply(HTTPException(status, str(refusal), {"Retry-After": "1"} if status == 503 else None))

    operations = [*operations_of(boards, metrics), Operation("GET", "/openapi.json", document, Right.NONE)]
    paths: dict[str, _Path] = {}
    for operation in sorted(operations, key=lambda each: each.path != "/public"):  # routes are tried in turn
        for path in operation.paths:
            paths.setdefault(path, _Path()).operations[operation.method] = operation
    routes = [
        *(Route(path, each, methods=list(each.operations)) for path, each in paths.items()),
        Route("/", dashboard, methods=["GET", "POST"]),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: refuse, errors.RefusalError: refuse})
    app.router.redirect_slashes = False  # a sender that follows no redirects would take one for success
    return Linger(AccessCheck(app, tokens, refusal_reply))
