"""Times and JSON as the command and the service write them."""

import json
import re
from datetime import datetime, tzinfo

# What JSON allows unescaped but a terminal would obey or UTF-8 cannot carry: DEL and the C1 controls, line
# separators, direction overrides, and the surrogates that stand for stray bytes.
UNSAFE = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"


def iso_time(seconds: float, zone: tzinfo | None = None) -> str:
    """Epoch seconds as ISO 8601 with an offset, in the machine's zone unless another is given.

    >>> from datetime import UTC
    >>> iso_time(86400, UTC)
    '1970-01-02T00:00:00+00:00'
    """
    moment = datetime.fromtimestamp(seconds, zone)
    return (moment if zone else moment.astimezone()).isoformat()


def dumps(report: object) -> str:
    r"""One line of JSON that is valid UTF-8 and safe on a terminal. A stray byte is written as its surrogate escape.

    >>> print(dumps(["北京", "\udcff", "\x1b"]))
    ["北京", "\udcff", "\u001b"]
    """
    return re.sub(f"[{UNSAFE}]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(report, ensure_ascii=False))
