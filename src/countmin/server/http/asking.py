"""The requests that ask a board about its counts. Each question of the timeline gets a path of its own name."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import msgspec
from starlette.responses import Response

from countmin.server.boards import answering, answers
from countmin.server.boards.board import Board
from countmin.server.boards.errors import HiddenKeyError
from countmin.server.boards.registry import Boards
from countmin.server.http import parameters
from countmin.server.http.access import Right
from countmin.server.http.board_requests import decode
from countmin.server.http.csv_lists import csv_reply
from countmin.server.http.openapi import KEY_BODY
from countmin.server.http.operations import Call, Operation, json_reply
from countmin.server.http.parameters import DAY, FORMAT, GROUP, KEY, KEYS, LAST, SINCE, UNTIL, Parameter, take_query
from countmin.server.http.schemas import struct_of
from countmin.sketches.ranking import Entry
from countmin.sketches.tabular import Dated
from countmin.timeline import questions
from countmin.timeline.encoding import JsonForm, Notation
from countmin.timeline.query import Query
from countmin.timeline.questions import QUESTIONS, Question
from countmin.trending.window import RISING

Replier = Callable[..., Response]  # (board, query, **the request's other values), called on the board's thread

_PARAMETERS = {  # for each name among a question's `takes`
    "n": parameters.N,
    "prefix": parameters.PREFIX,
    "key": KEY,
    "keys": KEYS,
    "share": parameters.SHARE,
    "group": GROUP,
    "step": parameters.STEP,
}
_PREVIEW = JsonForm("Preview", Dated, (), "entries", (Entry,))


class Asking:
    """`read_body` gives the body of a request, within the server's limits."""

    def __init__(self, boards: Boards, read_body: Callable[[Call], Awaitable[bytearray]]) -> None:
        self._boards = boards
        self._read_body = read_body

    def operations(self) -> list[Operation]:
        get, count, rising = self._operation, _count_struct(), struct_of(RISING)
        for_reading = [
            *map(self._of_question, QUESTIONS),
            get("/count", "One key's count.", _count, count, [KEY, GROUP, LAST, DAY]),
            get("/rising", "The keys that gain most.", _rising, rising, [parameters.N, parameters.RISING_LAST]),
            get("/spikes", "The running and the recent surges.", _spikes, answers.Spikes, [LAST, parameters.TOTAL]),
        ]
        preview = get(
            "/hidden/preview",
            "The keys among the first 10,000 that a term would hide.",
            _preview,
            struct_of(_PREVIEW),
            [parameters.TERM, parameters.MATCH, GROUP, LAST, DAY],
        )
        posted = [_with_keys_in_body(each) for each in for_reading if KEY in each.parameters or KEYS in each.parameters]
        return [*for_reading, *posted, preview._replace(right=Right.WRITE)]

    def _of_question(self, question: Question[Any]) -> Operation:
        def reply(board: Board, query: Query, format: str = "json", **arguments: Any) -> Response:
            result = answering.answer(board, question, query, **arguments)
            document = question.form.to_json(result, Notation(board.settings.zone))
            return csv_reply(document) if format == "csv" else json_reply(document)

        taken = [*(_PARAMETERS[name] for name in question.takes), LAST, DAY]
        if question is questions.lists:
            taken.append(FORMAT)
        return self._operation(f"/{question.name}", question.summary, reply, struct_of(question.form), taken)

    def _operation(self, path: str, summary: str, reply: Replier, answer: Any, taken: Sequence[Parameter]) -> Operation:
        async def handle(call: Call) -> Response:
            board, values = self._boards[call.board_name], call.values
            if call.request.method == "POST":
                values[KEY.name] = _keys_in(await self._read_body(call), are_many=KEYS in taken)
            keys = values.get(KEY.name, [])
            if KEYS in taken:
                values["keys"] = values.pop(KEYS.name)
            query = take_query(values, board.settings.zone)

            def work() -> Response:
                if not call.may_look_up(board, [keys] if isinstance(keys, str) else keys):
                    raise HiddenKeyError("the read token may not ask about this key")
                return reply(board, query, **values)

            return await asyncio.wrap_future(board.ask(work))

        return Operation(
            "GET", path, handle, Right.READ, summary, answer, [*taken, SINCE, UNTIL], [413, 503], None, True
        )


def _with_keys_in_body(asked: Operation) -> Operation:
    """Return the same operation as a POST, since a proxy limits the length of an address."""
    are_many = KEYS in asked.parameters
    return asked._replace(
        method="POST",
        summary=f"The same as GET, with {'a JSON array of the keys' if are_many else 'the key'} as the body.",
        parameters=[each for each in asked.parameters if each not in (KEY, KEYS)],
        statuses=[408, 413, 503],
        body=list[str] if are_many else KEY_BODY,
    )


def _keys_in(body: bytearray, are_many: bool) -> Any:
    if are_many:
        return KEYS.read(decode(body, list[str], '["tea", "green tea"]'))
    return KEY.read(body.decode(errors="surrogateescape"))


def _count(board: Board, query: Query, key: str) -> Response:
    """Reply with the `counts` of one key, as one flat object."""
    result = answering.answer(board, questions.counts, query, keys=[key])
    document = questions.counts.form.to_json(result, Notation(board.settings.zone))
    (entry,) = document.pop("entries")
    return json_reply(entry | document)


def _count_struct() -> Any:
    fields = {each.name: each for each in msgspec.structs.fields(struct_of(questions.counts.form))}
    (entry,) = fields.pop("entries").type.__args__
    of_period: list[Any] = [
        (each.name, each.type, *([] if each.required else [each.default])) for each in fields.values()
    ]
    return msgspec.defstruct("Count", of_period, bases=(entry,), kw_only=True)


def _rising(board: Board, query: Query, n: int) -> Response:
    return json_reply(RISING.to_json(answering.rising(board, query, n), Notation(board.settings.zone)))


def _spikes(board: Board, query: Query, total: bool) -> Response:
    return json_reply(answering.spikes(board, query, total))


def _preview(board: Board, query: Query, term: str, match: Any) -> Response:
    return json_reply(_PREVIEW.to_json(answering.preview(board, query, term, match), Notation()))
