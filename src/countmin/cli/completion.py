"""`countmin completion`: the script that teaches a shell the commands and their options."""

from __future__ import annotations

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

SHELLS: dict[str, type[ShellComplete]] = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(SHELLS)))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that sets up tab completion.

    \b
    Examples:
      eval "$(countmin completion bash)"    # in ~/.bashrc
      eval "$(countmin completion zsh)"     # in ~/.zshrc
      countmin completion fish | source     # in ~/.config/fish/config.fish
    """
    click.echo(SHELLS[shell](ctx.find_root().command, {}, "countmin", "_COUNTMIN_COMPLETE").source())
