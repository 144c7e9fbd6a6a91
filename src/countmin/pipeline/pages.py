"""A batch's rows, sorted by time and packed."""

from typing import NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.order.page import sorted_page
from countmin.readers.batch import Batch, Role


class Page(NamedTuple):
    """A batch's rows in the order of time, as `sorted_page` packs them."""

    data: bytes
    first: int  # the time of its oldest row, in microseconds
    last: int  # and of its newest


def columns_of(batch: Batch) -> tuple[Numbers, Texts, Numbers | None, Texts | None]:
    """Return a batch's times and keys, and its counts and users if it has them."""
    counts = batch.numbers(Role.COUNT) if Role.COUNT in batch.columns else None
    users = batch.texts(Role.USER) if Role.USER in batch.columns else None
    return batch.numbers(Role.TIME), batch.texts(Role.KEY), counts, users


def page_of(batch: Batch) -> Page:
    assert batch.span is not None
    return Page(sorted_page(*columns_of(batch)), *batch.span)
