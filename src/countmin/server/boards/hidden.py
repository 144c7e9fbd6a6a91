"""The terms whose keys a board counts and does not show."""

import re
from collections.abc import Iterable, Iterator

from countmin.normalize import IN_EMOJI, normalize
from countmin.server.boards.errors import TooLargeError
from countmin.server.boards.limits import MOST_TERMS, TERMS_BYTES
from countmin.units import format_size

_RUN = 3  # characters


class Hidden:
    """A key is hidden if it contains a term, both normalized. A blank term hides only blank keys.

    `terms` are as they were given, less those that normalize to an earlier one. Each is filed under the run of its
    characters that has the fewest terms yet, so a key is tried against few of them, even if all begin with `https://`.

    >>> hidden = Hidden(["Rude  Word", "ｒｕｄｅ word", " "])
    >>> hidden.terms, [hidden.hides(key) for key in ("a RUDE wording", "rude", "")]
    (['Rude  Word', ' '], [True, False, True])
    """

    def __init__(self, terms: Iterable[str]) -> None:
        self._given: dict[str, str] = {}
        for term in terms:
            self._given.setdefault(_comparable(term), term)
        self.terms = list(self._given.values())
        if len(self.terms) > MOST_TERMS or len("".join(self.terms).encode(errors="surrogatepass")) > TERMS_BYTES:
            raise TooLargeError(
                f"a board hides up to {MOST_TERMS:,} terms of {format_size(TERMS_BYTES)} in all; "
                "remove some, or hide what several have in common"
            )
        self._by_run: dict[str, list[str]] = {}
        for term in self._given:
            run = min(_runs(term, _RUN), key=lambda run: len(self._by_run.get(run, ())), default=term)
            self._by_run.setdefault(run, []).append(term)
        self._run_lengths = {len(run) for run in self._by_run if run}

    def hides(self, key: str) -> bool:
        if not self.terms:
            return False
        text = _comparable(key)
        return any(term in text for term in self.candidates(text))

    def candidates(self, text: str) -> Iterator[str]:
        """The normalized terms that this normalized key may contain."""
        runs = {run for length in self._run_lengths for run in _runs(text, length)} or {text}
        return (term for run in runs for term in self._by_run.get(run, ()))

    def without(self, terms: Iterable[str]) -> list[str]:
        """The terms, less these in any spelling."""
        unwanted = set(map(_comparable, terms))
        return [given for term, given in self._given.items() if term not in unwanted]


def _comparable(text: str) -> str:
    """What joins emoji is invisible too."""
    return normalize(text if text.isascii() else re.sub(IN_EMOJI, "", text))


def _runs(text: str, length: int) -> Iterator[str]:
    return (text[at : at + length] for at in range(len(text) - length + 1))
