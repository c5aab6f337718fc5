"""The setpoints that the user gives a running policy's goals."""

import json
import re
from collections.abc import Iterable, Mapping
from numbers import Real

from runtime.rig import Task
from runtime.util import BadInput, suggestion

MAX_SCHEDULED = 10_000
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_ASSIGNMENT = re.compile(
    rf"(?:(?P<name>\w+)\s*[=:\s]\s*)?(?P<value>{_NUMBER})(?:\s*@\s*(?P<at_s>{_NUMBER}))?", re.ASCII
)


class Setpoints:
    """`trained` is the policy's task. `own` is the rig's, whose ranges are limits too."""

    def __init__(self, trained: Task, own: Task) -> None:
        self.units = {name: goal.unit for name, goal in trained.goals.items()}
        self.ranges, self._wanted = {}, {}
        for name, goal in trained.goals.items():
            mine = own.goals[name]
            low, high = max(goal.range[0], mine.range[0]), min(goal.range[1], mine.range[1])
            self.ranges[name], self._wanted[name] = (low, high), min(max(mine.default, low), high)
        self._later: list[tuple[float, dict[str, float]]] = []  # the soonest last

    def describe(self) -> str:
        ranges = self.ranges.items()
        return ", ".join(f"{n} {low:g} to {high:g} {self.units[n]}" for n, (low, high) in ranges)

    @property
    def values(self) -> dict[str, float]:
        return dict(self._wanted)

    def wanted(self, seconds: float) -> list[float]:
        """In the order of the task, this long after the policy's first tick."""
        while self._later and self._later[-1][0] <= seconds:
            self._wanted |= self._later.pop()[1]
        return list(self._wanted.values())

    def set(self, goals: Mapping[str, object]) -> None:
        """Any thread may call it. Raises BadInput, and changes nothing, if one is unsound."""
        self._wanted |= self.checked(goals)

    def schedule(self, texts: Iterable[str]) -> None:
        """Each is [NAME=]VALUE[@SECONDS]."""
        for count, text in enumerate(texts, start=1):
            if count > MAX_SCHEDULED:
                raise BadInput(f"A run takes at most {MAX_SCHEDULED:,} timed goals.")
            goals, at_s = self._parse(text)
            self._later.append((at_s or 0.0, self.checked(goals)))
        self._later = sorted(self._later, key=lambda entry: entry[0])[::-1]

    def set_from_line(self, line: str) -> None:
        """A line typed during a run: [NAME=]VALUE, or {"goal": {NAME: VALUE}}."""
        if line.lstrip().startswith("{"):
            try:
                goals = json.loads(line)["goal"]
            except (ValueError, KeyError, RecursionError):
                goals = None
            if not isinstance(goals, dict):
                raise BadInput('Cannot read that line; write {"goal": {"NAME": VALUE}}.')
        else:
            goals, at_s = self._parse(line)
            if at_s is not None:
                raise BadInput("A typed goal takes effect at once; leave out the time.")
        self.set(goals)

    def _parse(self, text: str) -> tuple[dict[str, float], float | None]:
        text = text.strip().replace("\N{MINUS SIGN}", "-")
        if len(text) > 200 or not (match := _ASSIGNMENT.fullmatch(text)):
            raise BadInput(f"Cannot read the goal {text[:40]!r}; write NAME=VALUE.")
        if not match["name"] and len(self.units) > 1:
            raise BadInput(f"Say which goal {match['value']} is for: {', '.join(self.units)}.")
        value, at_s = (float(n.replace(",", ".")) if n else None for n in match.groups()[1:])
        return {match["name"] or next(iter(self.units), ""): value or 0.0}, at_s

    def checked(self, goals: Mapping[str, object]) -> dict[str, float]:
        if not isinstance(goals, Mapping):
            raise BadInput('Give the goals by name, as in {"angle": 0.5}.')
        checked, spelled = {}, {name.lower(): name for name in self.units}
        for given, value in dict(goals).items():
            if not self.units:
                raise BadInput("This policy's task has no goals; leave them out.")
            if not (name := given if given in self.units else spelled.get(str(given).lower())):
                raise BadInput(f"There is no goal {given!r}; {suggestion(str(given), self.units)}")
            low, high = self.ranges[name]
            if not isinstance(value, Real) or isinstance(value, bool) or not low <= value <= high:  # type: ignore[operator]
                raise BadInput(
                    f"The goal {name} cannot be {str(value)[:20]}; "
                    f"give a number from {low:g} to {high:g}, in {self.units[name]}."
                )
            checked[name] = float(value)
        return checked
