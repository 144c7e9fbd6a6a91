"""The source keeps to its layers, and a name has one meaning."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import countmin

PACKAGE = Path(countmin.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported_by(path):
    """Each module, and each name as if it were one."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]


def test_the_command_uses_what_any_user_can():
    files = list((PACKAGE / "cli").glob("*.py"))
    inner = re.compile(r"countmin\.(pipeline|trending|sketches|_kernel)\b")
    assert len(files) > 10
    assert [(file.name, name) for file in files for name in imported_by(file) if inner.match(name)] == []
    private = [
        (file.name, node.attr)
        for file in files
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Attribute)
        and re.fullmatch("_[a-z_]*[a-z]", node.attr)
        and node.attr not in ("_asdict", "_fields", "_exit")
        and ast.unparse(node.value) != "self"
    ]
    assert private == []


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions and for the type checker count too. A package's list of its names does not."""
    files = {name: path for name, path in MODULES.items() if path.name != "__init__.py"}
    graph = {name: set(imported_by(path)) & files.keys() - {name} for name, path in files.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(files) > 100


def test_no_two_classes_share_a_name():
    """The service's answers are named in its OpenAPI document, after the library's tuples that they stand for."""
    files = [path for name, path in MODULES.items() if name != "countmin.server.boards.answers"]
    files += PACKAGE.rglob("*.pyi")
    names = Counter(name for path in files for name in re.findall(r"(?m)^class ([A-Z]\w*)", path.read_text("utf-8")))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
