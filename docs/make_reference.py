"""Prints reference.md, from the commands' help, the docstrings and the service's own descriptions of its API."""

import ast
import dataclasses
import inspect
import re
import tempfile
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

import countmin
from countmin.cli import cli, options
from countmin.server.boards.registry import Boards
from countmin.server.boards.settings import SettingsAsked
from countmin.server.http import openapi
from countmin.server.http.app import operations_of
from countmin.server.http.metrics import Metrics

PACKAGE = Path(countmin.__file__).parent
INTERNAL = {
    "Rows.start",
    "Rows.start_again",
    "Rows.count_into",
    "Rows.count_into_history",
    "Rows.record_into",
    "Rows.count_again",
    "TopDistinct.changes",
}
CLUSTERS = {
    "countmin.spark": ("spark/*.py", ["sketch", "with_estimates", "trending_sink", "without_repeats", "record"]),
    "countmin.dask": ("dask.py", ["sketch"]),
}


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |" for row in lines
    )


def prose(docstring: str | None) -> str:
    """Without its examples, which are tests."""
    return re.sub(r"(?s)\s*>>>.*", "", inspect.cleandoc(docstring or ""))


def option_rows(parameters: Iterable[click.Parameter]) -> Iterator[list[str]]:
    for each in parameters:
        if isinstance(each, click.Option):
            choices = "|".join(getattr(each.type, "choices", ()))
            value = "" if each.is_flag else " " + (each.metavar or choices or each.type.name.upper())
            default = f" [default: {each.default}]" if each.show_default else ""
            yield [f"`{', '.join(each.opts + each.secondary_opts)}{value}`", (each.help or "") + default]


def commands() -> Iterator[str]:
    shared = list(option_rows(click.command()(options.stacked(*options.INPUT)(lambda: None)).params))
    yield "## Commands"
    for name in cli.list_commands(click.Context(cli)):
        command: Any = cli.get_command(click.Context(cli), name)
        text, _, examples = inspect.cleandoc(command.help).partition("\b")
        arguments = [each.metavar or each.name.upper() for each in command.params if isinstance(each, click.Argument)]
        yield from (f"### countmin {name}", f"`{' '.join(['countmin', name, *arguments])}`", text.strip())
        if examples:
            yield "```sh\n" + textwrap.dedent(re.sub(r"\A\s*Examples?:\n", "", examples)).strip() + "\n```"
        rows = list(option_rows(command.params))
        if takes_input := all(row in rows for row in shared):
            yield "It takes the [input options](#input-options)."
        if own := [row for row in rows if not (takes_input and row in shared)]:
            yield table(["Option", "Meaning"], own)
    yield from ("### Input options", table(["Option", "Meaning"], shared))


def call(name: str, function: Any) -> str:
    """Its parameters without their types, which each Python spells in its own way."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return name
    plain = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return name + str(inspect.Signature(plain))


def members(kind: type) -> dict[str, list[str]]:
    found = {}
    for name in sorted(name for name in dir(kind) if not name.startswith("_") and hasattr(kind, name)):
        owners = [each for each in kind.__mro__ if name in vars(each)]
        member, is_ours = getattr(kind, name), owners[0].__module__.startswith("countmin")
        texts = (getattr(each, name).__doc__ for each in owners if hasattr(each, name))
        if is_ours and (callable(member) or inspect.isdatadescriptor(member)) and name not in fields(kind):
            found[name] = [
                f"`{call(name, member) if callable(member) else name}`",
                prose(next(filter(None, texts), "")),
            ]
    return found


def fields(kind: Any) -> list[str]:
    return (
        [each.name for each in dataclasses.fields(kind)]
        if dataclasses.is_dataclass(kind)
        else list(getattr(kind, "_fields", ()))
    )


def library() -> Iterator[str]:
    yield from ("## Python", "Each of these is in the package `countmin`.")
    of_any_sketch = members(countmin.Sketch)
    for name in sorted(countmin.__all__, key=str.lower):
        thing = getattr(countmin, name)
        yield f"### {name}"
        if not inspect.isclass(thing):
            yield from (f"`{call(name, thing)}`", prose(thing.__doc__))
            continue
        if fields(thing):
            yield f"`{name}({', '.join(fields(thing))})`"
        elif inspect.isfunction(thing.__init__) and thing is not countmin.Rows:
            yield f"`{call(name, thing.__init__)}`"
        yield prose(thing.__doc__)
        rows = {member: row for member, row in members(thing).items() if f"{name}.{member}" not in INTERNAL}
        if issubclass(thing, countmin.Sketch) and thing is not countmin.Sketch:
            yield "It also has the members of [`Sketch`](#sketch)."
            rows = {name: row for name, row in rows.items() if row != of_any_sketch.get(name)}
        if rows:
            yield table(["Member", "Meaning"], rows.values())


def clusters() -> Iterator[str]:
    """Read from the source, so that this needs neither engine."""
    for module, (files, names) in CLUSTERS.items():
        nodes = (node for file in PACKAGE.glob(files) for node in ast.walk(ast.parse(file.read_text("utf-8"))))
        found = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
        yield f"### {module}"
        for name in names:
            for argument in (*found[name].args.args, *found[name].args.kwonlyargs):
                argument.annotation = None
            yield f"`{name}({ast.unparse(found[name].args)})`".replace(
                "without_repeats(self, ", "sink.without_repeats("
            )
            yield prose(ast.get_docstring(found[name]))


def service() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, Boards(Path(folder), SettingsAsked()) as boards:
        metrics = Metrics(boards)
        operations = [each for each in operations_of(boards, metrics) if each.summary]
        families = [each for each in metrics.registry.collect() if each.name.startswith("countmin_")]
    document = openapi.document(operations, guarded=True)
    yield "## HTTP"
    yield "A path with ✓ is that of the board `default`, and is under `/boards/NAME` for any board."
    rows = (
        [
            f"`{each.method} {each.path}`",
            "✓" * each.on_board,
            each.right.name.lower(),
            " ".join(f"`{parameter.name}`" for parameter in each.parameters),
            each.summary or "",
        ]
        for each in operations
    )
    yield table(["Request", "Board", "Token", "Parameters", "Meaning"], rows)
    parameters = {(each.name, each.description): None for operation in operations for each in operation.parameters}
    yield from (
        "### Parameters",
        table(["Parameter", "Meaning"], ([f"`{name}`", text] for name, text in sorted(parameters))),
    )
    statuses = {
        status: answer["description"]
        for path in document["paths"].values()
        for operation in path.values()
        for status, answer in operation["responses"].items()
    }
    yield from ("### Statuses", table(["Status", "Meaning"], sorted(statuses.items())))
    yield "### Bodies and answers"
    for name, schema in sorted(document["components"]["schemas"].items()):
        if schema["type"] == "array":
            yield " ".join([f"**{name}** is an array.", *schema["description"].split()])
            continue
        described = {
            field: each.get("description")
            or next((one["description"] for one in each.get("anyOf", ()) if "description" in one), "")
            for field, each in schema["properties"].items()
        }
        listed = ", ".join(f"`{field}`" for field in described)
        yield " ".join([f"**{name}** has {listed}.", *schema.get("description", "").split()])
        if rows := [[f"`{field}`", text] for field, text in described.items() if text]:
            yield table(["Field", "Meaning"], rows)
    yield "### Metrics"
    yield "Those of a board, a window or a source have it as a label. Linux also has Prometheus's usual `process_*`."
    yield table(
        ["Name", "Meaning"],
        ([f"`{each.name}{'_total' * (each.type == 'counter')}`", each.documentation] for each in families),
    )


def page() -> str:
    opening = [
        "# Reference",
        "This page is made from the commands' help and the docstrings. `make docs` renews it.",
        "The reference goes on with [limits and corner cases](details.md), and [the saved format](file-format.md).",
    ]
    return "\n\n".join(filter(None, [*opening, *commands(), *library(), *clusters(), *service()])) + "\n"


if __name__ == "__main__":
    print(page(), end="")
