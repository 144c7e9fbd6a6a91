"""The `countmin` command: its table of subcommands, and the one place where errors become exit codes."""

from __future__ import annotations

import gc
import importlib
import io
import os
import sys
import threading
import warnings
from contextlib import suppress
from typing import Any, NoReturn

import click

import countmin
from countmin.cli.output import note, with_flags
from countmin.text.escape import for_terminal

# Each is the function of that name in the module of that name, imported only when it runs.
COMMANDS = (
    *("top", "filter", "diff", "trending", "spikes", "record", "forget"),
    *("query", "merge", "info", "serve", "send", "backup", "completion"),
)
INTERRUPTED = 130


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"countmin.cli.{cmd_name}"), cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name), arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings(action="default", category=UserWarning):
                warnings.showwarning = lambda message, *_: note(str(message))
                return super().invoke(ctx)
        except BrokenPipeError:  # as after `| head`: the reader has all it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            ctx.exit(0)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except countmin.OptionError as error:
            raise click.UsageError(for_terminal(with_flags(error))) from None
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        except MemoryError as error:
            message = str(error) or "out of memory; give a smaller --memory, or fewer --threads"
        except (ValueError, TypeError, OverflowError, ImportError) as error:  # how the library refuses input
            message = with_flags(error)
        raise click.ClickException(for_terminal(message))


def _refuse_repeats(ctx: click.Context, arguments: list[str]) -> None:
    """Refuse an option that is given twice, where click would keep only its last value."""
    try:
        _, _, given = ctx.command.make_parser(ctx).parse_args(list(arguments))
    except click.UsageError:
        return  # the command's own parsing says so
    for each in dict.fromkeys(given):
        has_one_value = (
            isinstance(each, click.Option) and not each.multiple and (each.secondary_opts or not each.is_flag)
        )
        if has_one_value and given.count(each) > 1:
            names = " or ".join([max(each.opts, key=len), *each.secondary_opts])
            raise click.UsageError(
                f"{names} is given {given.count(each)} times, and takes one value; give it once", ctx
            )


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(countmin.__version__, "-V", "--version", prog_name="countmin")
def cli() -> None:
    """Count the keys of huge files and streams in fixed memory. Every answer says how wrong it can be.

    \b
    Examples:
      countmin top searches.txt
      countmin top --key Query --weight Hits searches.csv.gz
      tail -F search.log | countmin trending
      countmin spikes --key ip access.log*
      countmin record past --key page access.log* && countmin top past --last 7d
    """


class _WithoutNumpy:
    """pyarrow imports NumPy and pandas if it finds them, for up to a second and 50 MB. No command needs them."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in ("numpy", "pandas", "cloudpickle"):
            raise ModuleNotFoundError(f"the countmin command runs without {name}", name=name)


def main() -> NoReturn:
    """Run the command as a process."""
    sys.meta_path.insert(0, _WithoutNumpy())
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # as fast here as Arrow's own, and 50 MB smaller
    gc.set_threshold(50_000)  # the default collects a dozen times while modules load, and finds nothing
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115  # None when the shell has closed it
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        cli(prog_name="countmin")
    except SystemExit as leaving:
        if threading.active_count() > 1 and isinstance(leaving.code, int):
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(leaving.code)  # a thread is still reading, and native code must not be torn down under it
        gc.freeze()  # spares a last collection
        raise
    raise AssertionError("click exits by itself")
