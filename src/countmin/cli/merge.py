"""`countmin merge`: several saved sketches as one."""

from __future__ import annotations

import click

from countmin import read
from countmin.cli import saved


@click.command()
@click.argument("paths", metavar="SKETCH...", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@click.option("-o", "--out", "--output", required=True, type=click.Path(dir_okay=False), help="The file to write.")
def merge(paths: tuple[str, ...], out: str) -> None:
    """Add saved sketches together.

    They must be of one class and size. Windows are aligned by bucket, and a value that two sketches of distinct
    values share counts once. The result may replace one of the inputs.

    \b
    Example:
      countmin merge monday.cms tuesday.cms -o week.cms
    """
    saved.check_target(out)
    saved.load_merged(read(paths).sources).save(out)
