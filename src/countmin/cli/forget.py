"""`countmin forget`: whole days out of a history."""

import click

import countmin
from countmin.cli import output
from countmin.storage.histories import is_history
from countmin.text.messages import number_of


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False))
@click.option("--since", metavar="DAY", required=True, help="The first day to remove, such as 2025-03-04.")
@click.option("--until", metavar="DAY", required=True, help="The first day after them, which stays.")
def forget(folder: str, since: str, until: str) -> None:
    """Remove whole days from the history DIR, all or none. `record` then counts the rows of those days again.

    \b
    Examples:
      countmin forget searches --since 2025-03-04 --until 2025-03-05
      countmin forget pages --since yesterday --until today
    """
    if not is_history(folder):
        raise click.BadParameter("it is no history; give a folder that `countmin record` made", param_hint="DIR")
    output.note(f"removed {number_of(countmin.History(folder).forget(since, until), 'day')} from {folder}")
