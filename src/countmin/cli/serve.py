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
from typing import Any

import click

from countmin.cli import values
from countmin.cli.escape import for_terminal
from countmin.units import format_duration, format_size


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
@click.option("--window", type=values.DURATION, help="How far back the window reaches.  [default: 1h]")
@click.option("--bucket", type=values.DURATION, help="The step by which it moves.  [default: 1m]")
@click.option("--memory", type=values.SIZE, help="The window's size.  [default: 32MiB]")
@click.option(
    "--seed",
    type=int,
    envvar="COUNTMIN_SEED",
    metavar="N",
    help="The hash seed, also from COUNTMIN_SEED. Servers whose snapshots are merged share one.  [default: random]",
)
def serve(data: str | None, demo: bool, host: str, port: int, **wishes: Any) -> None:
    """Count events that are posted over HTTP, and show the hot list on a live dashboard.

    An event that was acknowledged survives a crash. DIR keeps the window, bucket, memory and seed of its first start.

    \b
    Examples:
      countmin serve --demo
      countmin serve --data ./hot
      curl -H 'Content-Type: text/plain' --data-binary @searches.txt localhost:8080/events
      curl 'localhost:8080/top?n=10&last=5m'
    """
    # Imported here, since `countmin --help` loads this module too.
    from countmin.server.demo import simulated_searches
    from countmin.server.folder import Folder, Wishes
    from countmin.server.run import listen, run, url_of
    from countmin.server.service import open_service

    if demo == bool(data):
        raise click.UsageError("give either --data DIR, to keep your own counts there, or --demo")
    token = _token_for(host)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    os.umask(0o077)  # the folder holds the seed, and what people searched for
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with contextlib.ExitStack() as stack:
        path = data or stack.enter_context(tempfile.TemporaryDirectory(prefix="countmin-demo-"))
        folder = stack.enter_context(contextlib.closing(Folder(Path(path), Wishes(**wishes))))
        listener = stack.enter_context(listen(host, port))
        service = stack.enter_context(open_service(folder))  # last, since it writes
        if demo:
            stack.enter_context(simulated_searches(service))
        window = service.ledger.window
        shape = f"{format_duration(window.window)} by {format_duration(window.bucket)} in {format_size(window.nbytes)}"
        source = "simulated searches" if demo else for_terminal(path)
        click.echo(f"Serving {source} at {url_of(listener)} ({shape}, total {window.total:,})", err=True)
        run(service, listener, token)


def _token_for(host: str) -> str | None:
    from countmin.server.guard import is_loopback

    token = os.environ.get("COUNTMIN_TOKEN", "").strip()
    advice = "set COUNTMIN_TOKEN to a long secret, such as the output of `openssl rand -hex 32`"
    if not token and not is_loopback(host):
        raise click.UsageError(f"--host {host!r} lets other machines in, so it needs a token; {advice}")
    if not re.fullmatch("[ -~]*", token):
        raise click.UsageError(f"the token travels in a header, so it must be printable ASCII; {advice}")
    return token or None
