"""What the rest of the package needs of a window, beyond the members that its users see.

These functions stand in for methods, which would show in the public classes. No other file reaches into a window.
"""

from contextlib import AbstractContextManager

from countmin._kernel.window.ring import Ring
from countmin.rules import Rules
from countmin.sketches.base import Shape
from countmin.trending.trending import Trending
from countmin.trending.window import Window


def held(window: Window) -> AbstractContextManager[None]:
    """Return a context within which no other thread reads or changes the window."""
    return window._lock


def ring_of(window: Window) -> Ring:
    """Return the window's buckets, for a caller that holds it or shares it with no other thread."""
    return window._sink


def gross_total(window: Window) -> int:
    """Return the sum of a window's gains and losses. Unlike the net total, it is 0 only if the window is empty."""
    with window._lock:
        return window._current().gross_total


def shape_of(window: Window) -> Shape:
    """Return the window's dimensions and seed, as they are saved."""
    return window._shape


def advance_to(window: Trending, micros: int) -> None:
    """Move the window as `advance` does, to a time that a float of seconds might not hold exactly."""
    window._advance(micros)


def end_at(window: Window, micros: int) -> None:
    """Let answers end at this time, which no event has reached, until the next event comes."""
    window._end_at(micros)


def empty_text_window(shape: Shape, rules: Rules) -> Trending:
    """Return a new window of exactly this shape, for text keys."""
    window = Trending._from_shape(shape)
    window.rules = rules
    window._key_type = str
    return window
