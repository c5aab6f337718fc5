"""The columns of a recording, and the words in them."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, Self

from runtime.rig import Settings

RECORDING_FORMAT = 2
FIRST_COLUMNS = TIME, TICK, PHASE, EPISODE = "time_s", "tick", "phase", "episode"
LAST_COLUMNS = "reply_ms", "status", "fault", "format", "virtual"
REPLY, STATUS, FAULT, FORMAT, VIRTUAL = LAST_COLUMNS
MARKS = TIME, TICK, PHASE, REPLY, STATUS, FORMAT  # which tell a recording from any other log
WORDS = PHASE, STATUS, FAULT  # the columns that hold no numbers
ENDINGS = "_m", "_rad", "_counts", "_duty", "_command", "_m_s", "_rad_s"  # of a Layout's headings

Phase = Literal["idle", "calibrate", "homing", "waiting", "policy", "dry_run", "reset", "excite"]
# In the others the board chops the duty, or a person helps.
DRIVEN_PHASES: tuple[Phase, ...] = ("excite", "policy")


class Layout:
    """The headings between the first columns and the last, by joint, motor or goal."""

    def __init__(
        self, units: Mapping[str, str], motors: Sequence[str], goal_units: Mapping[str, str]
    ) -> None:
        self.units, self.motors, self.goal_units = units, motors, goal_units
        self.positions = {name: f"{name}_{unit}" for name, unit in units.items()}
        self.counts = {name: f"{name}_counts" for name in units}
        self.duties = {name: f"{name}_duty" for name in motors}
        self.commands = {name: f"{name}_command" for name in motors}
        self.goals = {
            name: f"goal_{name}_{unit.replace('/', '_')}" for name, unit in goal_units.items()
        }
        groups = self.positions, self.counts, self.duties, self.commands, self.goals
        self.headings = [heading for group in groups for heading in group.values()]

    @classmethod
    def of_rig(cls, settings: Settings, goal_units: Mapping[str, str] | None = None) -> Self:
        units = {name: joint.unit for name, joint in settings.joints.items()}
        return cls(units, list(settings.motors), goal_units or {})

    @classmethod
    def of_headings(cls, headings: Collection[str]) -> Self:
        units, motors, goal_units = {}, [], {}
        for name, _, ending in (heading.rpartition("_") for heading in headings):
            if ending == "duty":
                motors.append(name)
            elif ending in ("m", "rad") and f"{name}_counts" in headings:
                units[name] = ending
            elif ending in ("m", "rad") and name.startswith("goal_"):
                goal_units[name.removeprefix("goal_")] = ending
            elif ending == "s" and (speed := re.fullmatch(r"goal_(.+)_(m|rad)", name)):
                goal_units[speed[1]] = f"{speed[2]}/s"
        return cls(units, motors, goal_units)
