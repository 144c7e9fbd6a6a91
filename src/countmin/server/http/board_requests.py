"""The JSON bodies that set up a board."""

import json
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from countmin.server.boards.errors import InvalidError
from countmin.server.boards.hidden import Term
from countmin.server.boards.limits import MOST_WINDOWS
from countmin.server.boards.settings import PublicListAsked, SettingsAsked
from countmin.server.http.parameters import duration
from countmin.text.units import parse_size

LARGEST_REQUEST = 4 << 20  # room for the most hidden terms, written with escapes
Body = TypeVar("Body")
Duration = Annotated[str | float, Meta(description="Such as 90s, 1h or 7d, or a number of seconds.")]


class BoardOptions(msgspec.Struct, forbid_unknown_fields=True):
    """What is left out takes its default on a new board, and stays as it is on one that exists."""

    windows: Annotated[list[Duration], Meta(min_length=1, max_length=MOST_WINDOWS, examples=[["1h", "1d"]])] | None = (
        None
    )
    bucket: Annotated[Duration | None, Meta(description="The step by which the shortest window moves.")] = None
    memory: Annotated[str | int | None, Meta(description="Of each window: 32MiB, or a number of bytes.")] = None
    normalize: Annotated[bool | None, Meta(description="Count keys that differ in case, width or spaces as one.")] = (
        None
    )
    once_per: Annotated[Duration | None, Meta(description="Default: each window's own length.")] = None
    keep: Annotated[
        Duration | None, Meta(description="Keep a history, with its days for so long.", examples=["400d"])
    ] = None
    timezone: Annotated[str | None, Meta(description="The history's. Default: the server's.", examples=["UTC"])] = None
    public: Annotated[
        PublicListAsked | bool | None, Meta(description="Open a list to anyone, or with false close it.")
    ] = None

    def checked(self) -> SettingsAsked:
        try:
            memory = None if self.memory is None else parse_size(self.memory)
        except ValueError as error:
            raise InvalidError(f"memory: {str(error)[:200]}") from None
        windows = [duration("windows", each) for each in self.windows or ()]
        once_per = None if self.once_per is None else duration("once_per", self.once_per)
        bucket = None if self.bucket is None else duration("bucket", self.bucket)
        keep = None if self.keep is None else duration("keep", self.keep)
        public = PublicListAsked() if self.public is True else self.public
        return SettingsAsked(windows, bucket, memory, None, self.normalize, once_per, keep, self.timezone, public)


class HiddenChange(msgspec.Struct, forbid_unknown_fields=True):
    """Terms to hide, and terms to show again."""

    add: list[str | Term] = []
    remove: list[str | Term] = []


def decode(body: bytearray, shape: type[Body], example: str) -> Body:
    try:
        # The standard library's JSON, since a key with a stray byte is listed, and so hidden, by its escape.
        return msgspec.convert(json.loads(body), shape)
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"cannot read the body: {str(error)[:200]}; write it like {example}") from None
