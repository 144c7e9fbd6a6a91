"""The way into a sketch for the code that reads rows into it."""

from countmin.rules import Rules
from countmin.sketches.base import Sketch


class Intake:
    """Offers the hooks of a sketch that counting rows needs, and that its users do not see."""

    def __init__(self, sketch: Sketch) -> None:
        self._sketch = sketch

    @property
    def is_empty(self) -> bool:
        return self._sketch._is_empty

    def take_rules(self, rules: Rules) -> None:
        """Prepare the sketch for keys that these rules have shaped. Raises IncompatibleSketchError if it cannot be."""
        self._sketch.rules = self._sketch._rules_with(rules)

    def doubts_about(self, rules: Rules) -> list[str]:
        """Return a remark for each sign that rows with these rules do not belong with what the sketch has counted."""
        return self._sketch._doubts_about(rules)

    def helpers(self, threads: int, most_bytes: int | None) -> list[Sketch]:
        """Make empty sketches in which other threads may count. A class that merges badly gets none."""
        return self._sketch._helpers(threads, most_bytes)

    def take_back(self, helper: Sketch) -> None:
        """Add what one of the `helpers` has counted."""
        self._sketch._take_back(helper)
