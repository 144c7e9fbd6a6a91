"""What the webhook says of a surge, and how it sums up many that come at once."""

import dataclasses
import html
import uuid
from typing import Any

from countmin import Ending, Spike
from countmin.text import report
from countmin.text.messages import number_of
from countmin.text.units import MINUTE, format_duration

SHOWN = 200  # characters of a key in `text`
FEW = 5  # surges in a minute that each get a message
GATHERING = 5  # seconds for which a storm's first summary waits

Content = dict[str, Any]  # the fields of a message, as they go into its JSON


def beginning(board: str, spike: Spike, bucket: float) -> Content:
    """Return what to say of a surge that has begun, in a window whose buckets have this many seconds."""
    figures = f"{spike.count:,} within {format_duration(bucket)}, where {spike.expected:,.0f} would be usual"
    return {
        "board": board,
        "event": "began",
        "key": spike.key,
        "start": report.iso_time(spike.start),
        "count": spike.count,
        "expected": round(spike.expected, 2),
        "score": round(spike.score, 2),
        "text": f"Surge on {board}: {_subject(spike.key)} has {figures}.",
    }


def ending(board: str, surge: Ending, bucket: float) -> Content:
    """Return what to say of a surge that has ended, in a window whose buckets have this many seconds."""
    length = format_duration(round(surge.end - surge.since, 3))
    outcome = f"has been up for {length}, which is the new normal" if surge.new_normal else f"was up for {length}"
    size = ""
    if surge.peak is not None:
        size = f" It had {surge.total:,} in all, and at its peak {surge.peak:,} within {format_duration(bucket)}."
    return {
        "board": board,
        "event": "ended",
        "key": surge.key,
        "start": report.iso_time(surge.since),
        "end": report.iso_time(surge.end),
        "new_normal": surge.new_normal,
        "peak": surge.peak,
        "total": surge.total,
        "text": f"Surge ended on {board}: {_subject(surge.key)} {outcome}.{size}",
    }


def _subject(key: str | int | None) -> str:
    if key is None:
        return "all traffic"
    text = str(key)
    return report.dumps(f"{text[:SHOWN]}…" if len(text) > SHOWN else text)


def message(content: Content, more: int = 0) -> Content:
    r"""Return the whole message for a surge. In a summary, it also stands for `more` others.

    Slack shows the block, in which nothing is markup or a link. It takes &, < and > only when they are escaped.

    >>> print(message(beginning("shop", Spike("<!channel> *a*\n", 0, 1200, 3.456, 99, 0), 60), more=2)["text"])
    Surge on shop: "&lt;!channel&gt; *a*\n" has 1,200 within 1m, where 3 would be usual. 2 more surges began too.
    """
    rest = f" {number_of(more, 'more surge')} {content['event']} too." if more else ""
    text = html.escape(content["text"] + rest, quote=False)
    return (
        {"id": str(uuid.uuid4())}
        | content
        | {
            "more": more,
            "text": text,
            "blocks": [{"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}],
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }
    )


@dataclasses.dataclass
class Storm:
    """Limits the messages of one board's beginnings, or of its endings.

    Past a few in a minute, surges are held back and sent as one summary. The webhook's record stores these fields.
    """

    latest: list[float] = dataclasses.field(default_factory=list)  # when the last few surges came
    held: Content | None = None  # the first of those that wait for the summary
    more: int = 0  # how many others wait
    due: float = 0  # the earliest time at which the next summary may go

    def messages(self, contents: list[Content], now: float) -> list[Content]:
        """Return the messages to send now that these surges have come. A surge of all traffic is never held back."""
        sent = [message(content) for content in contents if content["key"] is None]
        of_keys = [content for content in contents if content["key"] is not None]
        self.due = min(self.due, now + MINUTE)  # the clock may have been set back
        for content in of_keys:
            self.latest = [moment for moment in self.latest[-FEW:] if now - MINUTE < moment <= now] + [now]
            if self.held:
                self.more += 1
            elif len(self.latest) > FEW:
                self.held = content
                self.due = max(self.due, now + GATHERING)
            else:
                sent.append(message(content))
        if self.held and now >= self.due:
            sent.append(message(self.held, self.more))
            self.held = None
            self.more = 0
            self.due = now + MINUTE
        return sent
