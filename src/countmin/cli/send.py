"""`countmin send`: files and pipes to a board of a running service."""

from __future__ import annotations

import click

from countmin import Rows
from countmin.cli import values
from countmin.cli.options import input_options


@click.command()
@click.argument("url")
@click.option("--board", metavar="NAME", help="The board to count on.  [default: default]")
@click.option("--user", metavar="COLUMN", help="Each row's user, who counts once for a key in each window.")
@click.option("--by", metavar="COLUMN", help="Each row's group, on a board with a history.")
@input_options
@click.option(
    "--retry-for",
    type=values.DURATION,
    help="How long to try while the service takes no events.  [default: 3s at the start, and then without end]",
)
def send(url: str, board: str | None, rows: Rows, retry_for: float | None) -> None:
    """Post the rows of files, a pipe or a topic to `countmin serve` at URL, each exactly once, through any restart.

    Files go in the order of their times, and a pipe's rows as they come. Rows without a time count as of now. A topic
    goes on from the offsets that the board has stored. The token is taken from COUNTMIN_TOKEN.

    \b
    Examples:
      countmin send http://localhost:8080 --key query --time time --user user searches.csv
      tail -n 0 -F access.log | countmin send http://localhost:8080 --board pages -f access-log --key page
      countmin send http://localhost:8080 -f jsonl --key query --user user kafka://localhost:9092/searches
    """
    # Imported here, since `countmin --help` loads this module too.
    from countmin.cli.delivery import Delivery
    from countmin.client.connection import Address

    try:
        address = Address.checked(url, board, None)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    Delivery(rows, address, retry_for).run()
