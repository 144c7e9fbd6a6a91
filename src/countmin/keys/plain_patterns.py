"""The regular expressions that the kernel matches: those that are plain, and mean the same to RE2 and to Python.

A plain one has literal text, classes, groups, `|`, repeats, `^`, `$` and `\b`,
and may begin with `(?i)`. No group that can be empty is repeated. Any other is left to its library, errors too. The
library also says which characters a class holds.
"""

import functools
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.matcher import MOST_GROUPS, MOST_TEXT, Instruction, Matcher

MOST_STEPS = 400
MOST_REPEATS = 1000  # RE2's limit on counted repeats, those within each other multiplied
_ESCAPE = r"\\(?:[dDwWsSt!-/:-@\[-`{-~]|[pP](?:[A-Z]|\{\w+\}))"
_CLASS = rf"\[\^?+\]?+(?:{_ESCAPE}|(?!--|&&|\|\||~~)[^\0-\x1f\[\\\]\ud800-\udfff])*+\]"
_LITERAL = r"[^\\\[\](){}|*+?^$\0-\x1f\ud800-\udfff]"
_OPENING = r"\((?:\?:|\?P<(?P<name>[A-Za-z_][A-Za-z0-9_]*)>|(?!\?))"
_TOKEN = re.compile(rf"(?P<set>{_ESCAPE}|{_CLASS}|{_LITERAL})|(?P<open>{_OPENING})|\\b|[$^]")
_REPEAT = re.compile(r"(?:[*+?]|\{(?P<least>0|[1-9][0-9]{0,3})(?P<comma>,(?P<most>[1-9][0-9]{0,3})?)?\})(?P<lazy>\??)")
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ASSERTIONS = {"^": Instruction.BEGIN, "$": Instruction.END, r"\b": Instruction.BOUNDARY}
_RUNS = (Instruction.GREEDY, Instruction.LAZY, Instruction.POSSESSIVE)
_FIRST_PLANE = range(0x10000)  # of a class, only these characters are looked at
_OUTSIDE_ASCII = frozenset(range(128, 256))
_FIRST_BYTES = frozenset(range(256)) - frozenset(range(128, 192))  # of characters


class Step(NamedTuple):
    """SPLIT tries `least` steps ahead and then `most`, and JUMP goes `least` ahead. SAVE has its slot there."""

    instruction: Instruction
    least: int = 0
    most: int | None = 0
    text: bytes = b""
    takes: frozenset[int] = frozenset()  # bytes
    takes_wide: bytes = b""  # by code point, if it takes only some characters outside ASCII


class Fragment(NamedTuple):
    """Of a pattern."""

    steps: list[Step]
    may_be_empty: bool
    repeats: int = 1


class NotPlainError(Exception):
    pass


@functools.lru_cache(maxsize=64)
def matcher_for(pattern: str, groups: tuple[int | str, ...] = (), python_flags: int | None = None) -> Matcher | None:
    """None unless the pattern is plain and has these groups, by name or number. It is RE2's without `python_flags`."""
    ignores_case = pattern.startswith("(?i)") or bool((python_flags or 0) & re.IGNORECASE)
    if len(groups) > MOST_GROUPS or (python_flags or 0) & ~(re.IGNORECASE | re.UNICODE):
        return None
    try:
        parser = _Parser(pattern.removeprefix("(?i)"), groups, ignores_case, is_python=python_flags is not None)
        steps = _joined([*parser.whole(), Step(Instruction.MATCH)])
        is_wide = any(step.takes_wide for step in steps)
        if is_wide and python_flags is None:
            from countmin.keys import re2

            re2.check("pattern", pattern)  # it limits the size of a pattern, and wide classes are large
    except (NotPlainError, re.error, RecursionError, ValueError):
        return None
    highest = _FIRST_PLANE[-1] if is_wide else sys.maxunicode
    if python_flags is not None and any(step.instruction is Instruction.BOUNDARY for step in steps):
        highest = 127  # to Python, a word may have any letters
    return Matcher(_program(steps), len(groups), _signs(steps), steps[0].instruction is Instruction.BEGIN, highest)


class _Parser:
    def __init__(self, pattern: str, wanted: Sequence[int | str], ignores_case: bool, is_python: bool) -> None:
        self._pattern, self._wanted, self._at = pattern, wanted, 0
        self._flags, self._is_python = "(?i)" if ignores_case else "", is_python
        self._groups = 0
        self._names: list[str] = []

    def whole(self) -> list[Step]:
        steps, names = self._choices().steps, self._names
        known = {*names, *range(1, self._groups + 1)}
        if self._at < len(self._pattern) or len(set(names)) < len(names) or not known.issuperset(self._wanted):
            raise NotPlainError
        return steps

    def _take(self, text: str) -> bool:
        found = self._pattern.startswith(text, self._at)
        self._at += len(text) if found else 0
        return found

    def _choices(self) -> Fragment:
        first = self._sequence()
        if not self._take("|"):
            return first
        rest = self._choices()
        split, jump = Step(Instruction.SPLIT, 1, len(first.steps) + 2), Step(Instruction.JUMP, len(rest.steps) + 1)
        steps = [split, *first.steps, jump, *rest.steps]
        return _checked(Fragment(steps, first.may_be_empty or rest.may_be_empty, max(first.repeats, rest.repeats)))

    def _sequence(self) -> Fragment:
        whole = Fragment([], True)
        while self._at < len(self._pattern) and self._pattern[self._at] not in "|)":
            steps, may_be_empty, repeats = self._repeated(self._item())
            whole = _checked(
                Fragment(whole.steps + steps, whole.may_be_empty and may_be_empty, max(whole.repeats, repeats))
            )
        return whole

    def _item(self) -> Fragment:
        if not (token := _TOKEN.match(self._pattern, self._at)):
            raise NotPlainError
        self._at = token.end()
        if token["set"]:
            return Fragment([self._character(token["set"])], False)
        if not token["open"]:
            return Fragment([Step(_ASSERTIONS[token[0]])], True)
        self._groups += token[0] != "(?:"
        self._names += filter(None, [token["name"]])
        known_as = () if token[0] == "(?:" else (token["name"], self._groups)
        inner = self._choices()
        if not self._take(")"):
            raise NotPlainError
        for slot, group in enumerate(self._wanted):
            if group in known_as:
                steps = [Step(Instruction.SAVE, 2 * slot), *inner.steps, Step(Instruction.SAVE, 2 * slot + 1)]
                inner = inner._replace(steps=steps)
        return inner

    def _character(self, spelling: str) -> Step:
        if len(spelling) == 1 and not spelling.isascii() and not (self._flags and spelling.lower() != spelling.upper()):
            return Step(Instruction.TEXT, text=spelling.encode())
        if not spelling.isascii() or re.search(r"\\[pPdDwWsS]" if self._is_python else r"\\[pP]", spelling):
            wide = _members(self._flags + spelling, self._is_python)
            takes = frozenset(byte for byte in range(128) if wide[byte])
            return Step(Instruction.GREEDY, 1, 1, takes=takes | _OUTSIDE_ASCII, takes_wide=wide)
        one = re.compile(self._flags + spelling, re.ASCII)
        takes = frozenset(byte for byte in range(128) if one.match(chr(byte)))
        return Step(Instruction.GREEDY, 1, 1, takes=takes | _OUTSIDE_ASCII if one.match("\x80") else takes)

    def _repeated(self, item: Fragment) -> Fragment:
        if not (found := _REPEAT.match(self._pattern, self._at)):
            return item
        self._at = found.end()
        least, most = _COUNTS.get(found[0][0]) or (int(found["least"]), int(found["most"] or 0) or None)
        if found["least"] and not found["comma"]:
            most = least
        repeats, first = item.repeats * max(least, most or 1), item.steps[0] if item.steps else None
        if item.may_be_empty or first is None or (most is not None and most < max(least, 1)) or repeats > MOST_REPEATS:
            raise NotPlainError
        if len(item.steps) == 1 and first.instruction in _RUNS and first.least == first.most == 1:
            instruction = Instruction.LAZY if found["lazy"] else Instruction.GREEDY
            return Fragment([first._replace(instruction=instruction, least=least, most=most)], least == 0, repeats)

        def optional(steps: list[Step]) -> list[Step]:
            order = (len(steps) + 1, 1) if found["lazy"] else (1, len(steps) + 1)
            return [Step(Instruction.SPLIT, *order), *steps]

        more = optional([*item.steps, Step(Instruction.JUMP, -len(item.steps) - 1)]) if most is None else []
        for _ in range(least, most or 0):
            more = _checked(Fragment(optional(item.steps + more), True)).steps
        return Fragment(item.steps * least + more, least == 0, repeats)


@functools.lru_cache(maxsize=32)
def _members(one_character: str, is_python: bool) -> bytes:
    """1 for each code point of the first plane that this pattern matches."""
    characters = list(map(chr, _FIRST_PLANE))
    if is_python:
        return bytes(map(bool, map(re.compile(one_character).match, characters)))
    from countmin.keys import re2

    texts = Texts.of(character.encode(errors="replace") for character in characters)
    return re2.found(texts, one_character).to_bytes()[::8]


def _checked(piece: Fragment) -> Fragment:
    if len(piece.steps) > MOST_STEPS:
        raise NotPlainError
    return piece


def _targets(steps: Sequence[Step], at: int) -> list[int]:
    """Where a SPLIT or a JUMP leads."""
    instruction, least, most, *_ = steps[at]
    return {Instruction.SPLIT: [at + least, at + (most or 0)], Instruction.JUMP: [at + least]}.get(instruction, [])


def _joined(steps: list[Step]) -> list[Step]:
    """With literal characters in a row as one TEXT."""
    targets = {target for at in range(len(steps)) for target in _targets(steps, at)}
    joined: list[Step] = []
    new_place = []
    for at, step in enumerate(steps):
        if step.least == step.most == len(step.takes) == 1:
            step = Step(Instruction.TEXT, text=bytes(step.takes))
        before = joined[-1].text if joined and at not in targets else b""
        if before and step.text and len(before + step.text) <= MOST_TEXT:
            joined[-1] = step._replace(text=before + step.text)
        else:
            joined.append(step)
        new_place.append(len(joined) - 1)
    for at, place in enumerate(new_place):
        if ahead := [new_place[target] - place for target in _targets(steps, at)]:
            joined[place] = Step(steps[at].instruction, ahead[0], ahead[-1])
    return joined


def _program(steps: list[Step]) -> list[tuple[Instruction, int, int | None, bytes, bytes, bytes, bytes]]:
    @functools.cache
    def begins(at: int) -> frozenset[int]:
        step = steps[at]
        if step.instruction in (Instruction.MATCH, Instruction.END):
            return _FIRST_BYTES if step.instruction is Instruction.MATCH else frozenset()
        if step.text or (step.instruction in _RUNS and step.least):
            return frozenset(step.text[:1]) | step.takes & _FIRST_BYTES
        return (step.takes & _FIRST_BYTES).union(*map(begins, _targets(steps, at) or [at + 1]))

    def table(members: frozenset[int]) -> bytes:
        return bytes(byte in members for byte in range(256))

    program = []
    for at, (instruction, least, most, text, takes, takes_wide) in reversed(list(enumerate(steps))):
        if targets := _targets(steps, at):
            least, most = targets[0], targets[-1]
        if instruction is Instruction.GREEDY and takes.isdisjoint(begins(at + 1)):  # giving back could not help
            instruction = Instruction.POSSESSIVE
        program.append((instruction, least, most, text, table(takes), takes_wide, table(begins(at))))
    return program[::-1]


def _signs(steps: list[Step]) -> tuple[bytes, int, bytes] | None:
    """Two places near the start of every match that can each hold only two bytes, as Matcher takes them."""
    places: list[bytes] = []
    for step in steps:
        if step.text:
            places += (bytes([byte]) for byte in step.text)
        elif step.least == step.most == 1 and 0 < len(step.takes) <= 2:
            places.append(bytes(step.takes))
        elif step.instruction not in (Instruction.SAVE, Instruction.BOUNDARY):
            break
    distance = len(b"".join(place[:1] for place in places[:16]).rstrip()) - 1  # a space would be a poor sign
    return (places[0], max(distance, 0), places[max(distance, 0)]) if places else None
