"""The operations of the API that manage boards and the server, and the list of those that ask."""

import asyncio
from functools import partial

import msgspec
from prometheus_client.exposition import choose_encoder
from starlette.responses import Response

from countmin.server.boards import answering, answers
from countmin.server.boards.errors import TooLargeError, UnavailableError
from countmin.server.boards.hidden import Term
from countmin.server.boards.registry import Boards
from countmin.server.http.access import Right
from countmin.server.http.asking import Asking
from countmin.server.http.backups import Backups
from countmin.server.http.board_requests import LARGEST_REQUEST, BoardOptions, HiddenChange, decode
from countmin.server.http.metrics import Metrics
from countmin.server.http.operations import BOARD, Call, Operation, json_reply
from countmin.server.http.parameters import (
    PREFIX,
    PUBLIC_LAST,
    WINDOW,
    take_query,
)
from countmin.server.http.public_lists import PublicLists
from countmin.server.http.snapshots import Snapshots
from countmin.server.http.uploads import Uploads
from countmin.text.units import format_size


class Health(msgspec.Struct):
    status: str


class Api:
    """The event loop never waits for a window's lock or for the disk: boards' own threads and the loop's pool do."""

    def __init__(self, boards: Boards, metrics: Metrics) -> None:
        self._boards, self._metrics, self._snapshots = boards, metrics, Snapshots(boards.path)
        self._uploads, self._public, self._backups = Uploads(), PublicLists(boards), Backups(boards)

    def operations(self) -> list[Operation]:
        read, write = partial(Operation, "GET", right=Right.READ), partial(Operation, right=Right.WRITE)
        on_board, terms = partial(write, on_board=True), list[str | Term]
        # fmt: off
        return [
            *Asking(self._boards, self._body).operations(),
            Operation("GET", "/public", self._public.answer, Right.NONE, "The list that anyone may see, if it is open.",
                      answers.Public, [PUBLIC_LAST, PREFIX], [404, 413, 503], on_board=True),
            on_board("GET", "/snapshot", self.snapshot, answer={"application/octet-stream": {}},
                     summary="A window as a saved Trending.", parameters=[WINDOW], statuses=[503]),
            on_board("GET", "/hidden", self.hidden, answer=terms, summary="The hidden terms."),
            on_board("PUT", "/hidden", self.replace_hidden, body=terms, answer=terms,
                     summary="Replace the hidden terms.", statuses=[408, 413, 503]),
            on_board("PATCH", "/hidden", self.change_hidden, body=HiddenChange, answer=terms,
                     summary="Add and remove hidden terms, and leave the others.", statuses=[408, 413, 503]),
            read("/boards", self.boards, answer=answers.BoardList, summary="The boards."),
            read(BOARD, self.board, answer=answers.BoardInfo, summary="A board's settings."),
            write("PUT", BOARD, self.put_board, body=BoardOptions, answer=answers.BoardInfo,
                  summary="Make a board, or give one more windows, a history or a public list.",
                  statuses=[201, 408, 409, 413, 503]),
            write("DELETE", BOARD, self.delete_board, answer=answers.BoardList,
                  summary="Remove a board with its counts, and list the others.", statuses=[409, 503]),
            write("GET", "/backup", self.backup, answer={"application/x-tar": {}}, statuses=[503],
                  summary="A copy of the data folder. It is whole if its last file is settings.json."),
            write("GET", "/metrics", self.metrics, answer={"text/plain": {"schema": {"type": "string"}}},
                  summary="The server's figures, for Prometheus."),
            Operation("GET", "/healthz", self.healthz, Right.NONE, "Whether events can be taken.", Health,
                      statuses=[503]),
        ]
        # fmt: on

    async def snapshot(self, call: Call) -> object:
        window = answering.window_of(self._boards[call.board_name], take_query(call.values))
        return partial(self._snapshots.send, window)

    async def backup(self, call: Call) -> object:
        return self._backups.send

    async def hidden(self, call: Call) -> list[str | Term]:
        return self._boards[call.board_name].hidden.terms

    async def replace_hidden(self, call: Call) -> list[str | Term]:
        board = self._boards[call.board_name]
        terms = decode(await self._body(call), list[str | Term], '["a term", {"term": "tea", "match": "word"}]')
        return (await asyncio.to_thread(board.hide, lambda _: terms)).terms

    async def change_hidden(self, call: Call) -> list[str | Term]:
        board = self._boards[call.board_name]
        change = decode(await self._body(call), HiddenChange, '{"add": ["a term"], "remove": ["another"]}')
        return (await asyncio.to_thread(board.hide, lambda now: [*now.without(change.remove), *change.add])).terms

    async def boards(self, call: Call) -> answers.BoardList:
        return answers.BoardList([answering.info(board) for board in self._boards])

    async def board(self, call: Call) -> answers.BoardInfo:
        return answering.info(self._boards[call.board_name])

    async def put_board(self, call: Call) -> Response:
        example = '{"windows": ["1h", "1d"], "memory": "32MiB", "normalize": true, "once_per": "1h"}'
        options = decode(await self._body(call) or bytearray(b"{}"), BoardOptions, example).checked()
        board, is_new = await asyncio.to_thread(self._boards.put, call.board_name, options)
        return json_reply(answering.info(board), 201 if is_new else 200)

    async def delete_board(self, call: Call) -> answers.BoardList:
        await asyncio.to_thread(self._boards.remove, call.board_name)
        self._metrics.forget(call.board_name)
        return await self.boards(call)

    async def metrics(self, call: Call) -> Response:
        encode, media_type = choose_encoder(call.request.headers.get("accept", ""))
        return Response(await asyncio.to_thread(encode, self._metrics.registry), media_type=media_type)

    async def healthz(self, call: Call) -> Health:
        for board in self._boards:
            if trouble := board.trouble:
                raise UnavailableError(trouble)
        return Health("ok")

    async def _body(self, call: Call) -> bytearray:
        async with self._uploads.body_of(call.request) as body:
            if len(body) > LARGEST_REQUEST:
                raise TooLargeError(f"the body is over {format_size(LARGEST_REQUEST)}; send less")
            return body
