"""The routes."""

import traceback
from collections.abc import Mapping
from pathlib import Path

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from countmin import report
from countmin.server import answers, openapi
from countmin.server.connections import Linger
from countmin.server.guard import Guard
from countmin.server.limits import unavailable
from countmin.server.overview import MOST_ROWS, ROWS, Overview
from countmin.server.parameters import Parameters
from countmin.server.service import Service
from countmin.server.snapshots import Snapshots
from countmin.server.uploads import Uploads

STATIC = Path(__file__).parent / "static"


def json_reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(report.dumps(content) + "\n", status, headers, "application/json")


class _Endpoints:
    """Questions are answered on the event loop, one at a time, which bounds the memory that they take."""

    def __init__(self, service: Service, guarded: bool) -> None:
        _, self._ledger, self._writer, self._metrics = service
        self._window, self._guarded = self._ledger.window, guarded
        self._uploads = Uploads(self._writer)
        self._overview = Overview(self._ledger, self._writer, self._metrics)

    async def events(self, request: Request) -> Response:
        with self._metrics.latency.time():
            tally, replayed = await self._uploads.deliver(request)
        self._metrics.replays.inc(replayed)
        return json_reply(tally._asdict(), headers={"Idempotent-Replayed": "true"} if replayed else None)

    async def top(self, request: Request) -> Response:
        asked = Parameters(request)
        return json_reply(answers.top(self._window, asked.n(), asked.last(self._window.window)))

    async def count(self, request: Request) -> Response:
        asked = Parameters(request)
        return json_reply(answers.count(self._window, asked.key(), asked.last(self._window.window)))

    async def series(self, request: Request) -> Response:
        asked = Parameters(request)
        return json_reply(answers.series(self._window, asked.key(), asked.last(self._window.window)))

    async def spikes(self, request: Request) -> Response:
        return json_reply(answers.spikes(self._ledger))

    async def overview(self, request: Request) -> Response:
        asked = Parameters(request)
        key = asked.key() if "key" in request.query_params else None
        return json_reply(self._overview.answer(asked.n(ROWS, MOST_ROWS), asked.last(self._window.window), key))

    async def metrics(self, request: Request) -> Response:
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._metrics.registry), media_type=media_type)

    async def healthz(self, request: Request) -> Response:
        if trouble := self._writer.trouble:
            raise unavailable(trouble)
        return json_reply({"status": "ok"})

    async def document(self, request: Request) -> Response:
        return json_reply(openapi.document(self._guarded))

    async def dashboard(self, request: Request) -> Response:
        return FileResponse(STATIC / "index.html")

    async def refuse(self, request: Request, refusal: Exception) -> Response:
        assert isinstance(refusal, HTTPException)
        # A future's exception refers to itself through these frames, and would keep a body until the next collection.
        traceback.clear_frames(refusal.__traceback__)
        refusal.__context__ = None
        return self.refusal_reply(refusal)

    def refusal_reply(self, refusal: HTTPException) -> Response:
        self._metrics.refusals.labels(refusal.status_code).inc()
        return json_reply({"error": refusal.detail}, refusal.status_code, refusal.headers)


def build_app(service: Service, token: str | None) -> ASGIApp:
    endpoints = _Endpoints(service, guarded=bool(token))
    routes = [
        Route("/events", endpoints.events, methods=["POST"]),
        Route("/top", endpoints.top),
        Route("/count", endpoints.count),
        Route("/series", endpoints.series),
        Route("/spikes", endpoints.spikes),
        Route("/snapshot", Snapshots(service.ledger.window, service.path), methods=["GET"]),
        Route("/metrics", endpoints.metrics),
        Route("/healthz", endpoints.healthz),
        Route("/openapi.json", endpoints.document),
        Route("/overview", endpoints.overview),
        Route("/", endpoints.dashboard),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: endpoints.refuse})
    app.router.redirect_slashes = False  # a sender that follows no redirects would take one for success
    return Linger(Guard(app, token, endpoints.refusal_reply))
