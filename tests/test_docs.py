"""The manual's examples run, and its links lead somewhere."""

import contextlib
import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from prerequisites import leave_out
from server.servers import Server

import countmin

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SERVICE = "http://localhost:8080"  # an example that names it gets a new server, on a free port
# Shell functions, so that a session runs the code under test and not whichever is on the PATH.
UNDER_TEST = f'python() {{ {shlex.quote(sys.executable)} "$@"; }}; countmin() {{ python -m countmin "$@"; }}; '


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def having(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@having("python")
def test_python_examples(page, tmp_path, monkeypatch):
    code = "\n".join(blocks(page, "python"))
    assert "assert" in code
    if "dask" in code and not importlib.util.find_spec("dask"):
        leave_out("this page's example needs the extra countmin[dask]")
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        if SERVICE in code:
            code = code.replace(SERVICE, stack.enter_context(Server("--data", tmp_path / "hot")).url)
        exec(compile(code, page.name, "exec"), {})


@having("console")
def test_shell_sessions(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(countmin.__file__).parent.parent))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for command, output in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.MULTILINE):
        printed = subprocess.check_output(UNDER_TEST + command, shell=True, cwd=tmp_path, encoding="utf-8")
        assert printed.split() == output.split(), command


def test_the_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "docs" / "make_reference.py"], encoding="utf-8")
    assert made == (ROOT / "docs" / "reference.md").read_text("utf-8"), "run `make docs`"
    assert "### countmin top" in made
    assert not re.findall(r".*\|  \|$", made, re.MULTILINE), "these have no docstring or help"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_reading_path_is_short_and_the_map_names_files_that_exist():
    page, source = (ROOT / "docs" / "architecture.md").read_text("utf-8"), ROOT / "src" / "countmin"
    path = re.findall(r"(?m)^\| `(.*?)` \|", page.split("## A reading path")[1].split("## ")[0])
    assert len(path) > 10
    assert sum(len((source / name).read_text("utf-8").splitlines()) for name in path) <= 2500
    assert [name for name in re.findall(r"`([\w/]+\.p(?:y|yx|xd))`", page) if not any(source.rglob(name))] == []


def test_the_tutorial_has_the_same_examples_in_both_languages_and_a_true_picture():
    english, chinese = ROOT / "docs" / "tutorial.md", ROOT / "docs" / "tutorial.zh-CN.md"
    assert blocks(english, "python") == blocks(chinese, "python")
    assert blocks(english, "text") == blocks(chinese, "text")
    sketch = countmin.CountMinSketch(width=3, depth=3)
    sketch.update({"tea": 2005, "milk": 3, "coffee": 2, "rum": 1, "cocoa": 1})
    assert sketch._repr_svg_() == (ROOT / "docs" / "table.svg").read_text("utf-8")
