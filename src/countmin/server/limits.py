"""What a request may ask for, and how it is refused."""

from starlette.exceptions import HTTPException

from countmin.units import format_size

LARGEST_BODY = 8 << 20
LONGEST_KEY = 8 << 10
LONGEST_IDEMPOTENCY_KEY = 255
LONGEST_LIST = 10_000


def unavailable(reason: str) -> HTTPException:
    """A refusal that the same request may get past later."""
    return HTTPException(503, reason, {"Retry-After": "1"})


def body_too_large() -> HTTPException:
    return HTTPException(413, f"the body is over {format_size(LARGEST_BODY)}; send it as several requests")


def key_too_long(place: str) -> HTTPException:
    return HTTPException(413, f"{place}: the key is over {format_size(LONGEST_KEY)}; shorten it, or leave it out")
