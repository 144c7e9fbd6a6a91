"""`countmin serve`: the hot list as a service."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import signal
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from countmin.cli import values
from countmin.text.escape import for_terminal
from countmin.text.messages import number_of
from countmin.text.units import format_duration, format_size

if TYPE_CHECKING:
    from countmin.server.boards.registry import Boards
    from countmin.server.http.access import Tokens


def _webhook_url(text: str) -> str:
    """An error leaves the address out, since it is a secret."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(text)
        if re.fullmatch("https?://[!-~]+", text) and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            parts.hostname.encode("idna")  # as a connection would
            return text
    raise ValueError("give an address such as https://example.com/hook, in ASCII, with no space, name or password")


@click.command()
@click.option("--data", type=click.Path(file_okay=False), metavar="DIR", help="The folder that keeps the counts.")
@click.option("--demo", is_flag=True, help="Count simulated searches, in a temporary folder.")
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Any but a loopback address needs a token in COUNTMIN_TOKEN.  [default: 127.0.0.1]",
)
@click.option("--port", type=click.IntRange(0, 65535), default=8080, metavar="N", help="[default: 8080; 0 is any]")
@click.option(
    "--window",
    "windows",
    type=values.DURATION,
    multiple=True,
    help="How far back a window reaches. Repeat it for several.  [default: 1h]",
)
@click.option("--bucket", type=values.DURATION, help="The step by which the shortest moves.  [default: 1m for 1h]")
@click.option("--memory", type=values.SIZE, help="The size of each window.  [default: 32MiB]")
@click.option("--normalize", is_flag=True, default=None, help="Count keys that differ in case, width or spaces as one.")
@click.option(
    "--once-per",
    type=values.DURATION,
    help="How long a user's event for a key keeps their next from counting.  [default: each window's length]",
)
@click.option("--keep", type=values.DURATION, help="Keep a history of hours and days, with its days for so long.")
@click.option("--timezone", metavar="ZONE", help="The zone of the history's days.  [default: local]")
@click.option(
    "--total-memory",
    type=values.SIZE,
    help="The most that all boards may take together.  [default: half of this machine's]",
)
@click.option(
    "--webhook",
    type=values.ParsedBy("url", _webhook_url),
    envvar="COUNTMIN_WEBHOOK",
    help="Where to POST when a surge begins or ends, also from COUNTMIN_WEBHOOK. Slack's incoming webhooks take it.",
)
@click.option("--no-traffic-alarms", is_flag=True, help="Tell the webhook only of keys, and not of all traffic.")
@click.option(
    "--seed",
    type=int,
    envvar="COUNTMIN_SEED",
    metavar="N",
    help="The hash seed, also from COUNTMIN_SEED. Servers whose snapshots are merged share one.  [default: random]",
)
def serve(
    data: str | None,
    demo: bool,
    host: str,
    port: int,
    total_memory: int | None,
    webhook: str | None,
    no_traffic_alarms: bool,
    **options: Any,
) -> None:
    """Count events that are posted over HTTP, and show the hot lists on a live dashboard.

    An event that was acknowledged survives a crash. The options set up the board `default`, and DIR keeps them;
    PUT /boards/NAME makes other boards. COUNTMIN_READ_TOKEN is a second token, which may only read.

    \b
    Examples:
      countmin serve --demo
      countmin serve --data ./hot --window 1h --window 1d --normalize --keep 400d
      curl -H 'Content-Type: text/plain' --data-binary @searches.txt localhost:8080/events
      curl 'localhost:8080/top?n=10&last=5m'
    """
    # Imported here, since `countmin --help` loads this module too.
    from countmin.server.boards.registry import Boards
    from countmin.server.boards.settings import SettingsAsked
    from countmin.server.demo import SimulatedBoards
    from countmin.server.http.run import listen, prepare_process, run, url_of

    if demo == bool(data):
        raise click.UsageError("give either --data DIR, to keep your own counts there, or --demo")
    tokens = _tokens_for(host)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    os.umask(0o077)  # the folder holds the seed, and what people searched for
    prepare_process()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with contextlib.ExitStack() as stack:
        path = data or stack.enter_context(tempfile.TemporaryDirectory(prefix="countmin-demo-"))
        boards = stack.enter_context(
            (SimulatedBoards if demo else Boards)(Path(path), SettingsAsked(**options), total_memory)
        )
        listener = stack.enter_context(listen(host, port))
        boards.open()  # last, since it writes
        if webhook:
            from countmin.server.boards.webhook import announcing

            stack.enter_context(announcing(boards, webhook, total=not no_traffic_alarms))
        source = "simulated searches" if demo else for_terminal(path)
        announcement = f"Serving {source} at {url_of(listener)} ({_summary(boards)})"
        run(boards, listener, tokens, lambda: click.echo(announcement, err=True))


def _summary(boards: Boards) -> str:
    default, *others = boards
    windows = default.windows
    shapes = " and ".join(f"{format_duration(each.window)} by {format_duration(each.bucket)}" for each in windows)
    total = max(each.total for each in windows)
    more = f"; {number_of(len(others), 'more board')}" if others else ""
    if keep := default.settings.keep:
        more = f"; a history of {format_duration(keep)} in {default.settings.timezone}{more}"
    return f"{shapes} in {format_size(sum(each.nbytes for each in windows))}, total {total:,}{more}"


def _tokens_for(host: str) -> Tokens:
    from countmin.server.http.access import Tokens, is_loopback

    write, read = (os.environ.get(name, "").strip() for name in ("COUNTMIN_TOKEN", "COUNTMIN_READ_TOKEN"))
    advice = "set COUNTMIN_TOKEN to a long secret, such as the output of `openssl rand -hex 32`"
    if not write and not is_loopback(host):
        raise click.UsageError(f"--host {host!r} lets other machines in, so it needs a token; {advice}")
    if read and write in ("", read):
        raise click.UsageError(f"COUNTMIN_READ_TOKEN limits nobody unless writing takes another token; {advice}")
    if not re.fullmatch("[ -~]*", write + read):
        raise click.UsageError(f"a token travels in a header, so it must be printable ASCII; {advice}")
    return Tokens(write or None, read or None)
