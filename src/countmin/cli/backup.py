"""`countmin backup`: a running service into a folder."""

import signal
import sys

import click

import countmin


@click.command()
@click.argument("url")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
def backup(url: str, folder: str) -> None:
    """Copy the service at URL, with all its boards, histories and hidden terms, into the new folder DIR.

    The service goes on taking events meanwhile. DIR appears only when it is whole, and `countmin serve --data DIR`
    opens it. The token is taken from COUNTMIN_TOKEN.

    \b
    Example:
      countmin backup http://localhost:8080 backups/$(date +%F)
    """
    signal.signal(signal.SIGTERM, _stop)
    try:
        client = countmin.Client(url, timeout="10m")  # a large board is silent while it is copied
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    with client:
        client.backup(folder)


def _stop(number: int, _: object) -> None:
    click.echo("Error: stopped by SIGTERM; an unfinished backup is not kept, so run it again", err=True)
    sys.exit(128 + number)
