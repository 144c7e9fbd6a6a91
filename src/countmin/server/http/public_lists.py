"""The lists that anyone may ask for. Each answer is worked out at most once a second."""

import asyncio
import time
import weakref

from starlette.responses import Response

from countmin.server.boards import answering
from countmin.server.boards.errors import RefusalError, UnavailableError, UnknownBoardError
from countmin.server.boards.registry import Boards
from countmin.server.http.operations import Call, json_reply
from countmin.timeline.query import Query

MOST_WAITING = 64  # answers being worked out; more would hold up the questions of those who have a token
MOST_KEPT = 10_000
_CLOSED = "there is no such public list; a PUT of the board opens it"


class PublicLists:
    def __init__(self, boards: Boards) -> None:
        self._boards, self._second, self._waiting = boards, 0, 0
        self._answers: dict[tuple[object, ...], asyncio.Future[Response | RefusalError]] = {}

    async def answer(self, call: Call) -> Response:
        try:
            board = self._boards[call.board_name]
        except UnknownBoardError:  # nor do its visitors learn which boards there are
            raise UnknownBoardError(_CLOSED) from None
        if (shown := board.settings.public) is None:
            raise UnknownBoardError(_CLOSED)
        if (second := int(time.monotonic())) != self._second or len(self._answers) >= MOST_KEPT:
            self._second, self._answers = second, {}
        last, prefix = call.values["last"], call.values["prefix"]

        def work() -> Response | RefusalError:
            try:
                return json_reply(answering.public(board, Query(last, prefix=prefix), shown))
            except RefusalError as refusal:
                return type(refusal)(*refusal.args)  # without the traceback, which holds the board

        asked = weakref.ref(board), board.hidden.digest, shown, last, prefix
        if (answer := self._answers.get(asked)) is None:
            if self._waiting >= MOST_WAITING:
                raise UnavailableError("the public list is busy; ask again in a moment")
            self._answers[asked] = answer = asyncio.wrap_future(board.ask(work))
            self._waiting += 1
            answer.add_done_callback(self._note_done)
        reply = answer.result() if answer.done() else await asyncio.shield(answer)
        if isinstance(reply, RefusalError):
            raise type(reply)(*reply.args)
        return reply

    def _note_done(self, _: object) -> None:
        self._waiting -= 1
