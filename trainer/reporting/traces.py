"""What a picture of a recording shows: a trace for each joint, goal and motor."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from runtime.recording.cells import plain
from runtime.recording.reader import Recording
from runtime.recording.schema import EPISODE, PHASE, Layout, Phase
from runtime.rig import Joint, Settings
from runtime.rig.schema.task import Goal
from runtime.util.arrays import Floats

SHADES: dict[Phase, tuple[str, str]] = {
    "homing": ("homing", "#e4e4e4"),
    "calibrate": ("calibrating", "#e6dff2"),
    "waiting": ("waiting for the operator", "#dcebf7"),
    "reset": ("safety reset", "#fbe0c3"),
}
TILT = "deg from upright"
SETPOINT_COLOUR = "#9bd9a5"


class Trace(NamedTuple):
    """What one panel shows."""

    name: str
    unit: str
    values: Floats | None
    setpoint: Floats | None = None
    reach: float = 0.0  # of the travel guard


def episode_time_s(recorded: Recording) -> Floats:
    """From the first episode's first tick, if it has one. Homing comes before that."""
    return recorded.time_s - recorded.time_s[np.argmax(recorded[EPISODE] > 0)]


def shaded_spans(recorded: Recording, time_s: Floats) -> Iterator[tuple[str, str, float, float]]:
    """From time zero on: each one's label, colour, start and end."""
    for word, first, end in recorded.spans(PHASE):
        start_s, end_s = time_s[first], time_s[min(end, len(time_s) - 1)]
        for phase, (label, colour) in SHADES.items():
            if word == phase and end_s > 0:
                yield label, colour, max(start_s, 0.0), end_s


def thinned(time_s: Floats, values: Floats, count: int) -> tuple[Floats, Floats]:
    """The lowest and the highest sample of each of so many buckets, so that no spike is lost."""
    size = len(values) // count + 1
    if size <= 2:
        return time_s, values
    firsts = np.arange(0, len(values), size)
    buckets = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    lowest = np.where(np.isnan(buckets), np.inf, buckets).argmin(axis=1)
    highest = np.where(np.isnan(buckets), -np.inf, buckets).argmax(axis=1)
    kept = np.union1d(firsts + lowest, firsts + highest)
    return time_s[kept], values[kept]


def traces_of(recorded: Recording, settings: Settings | None) -> Iterator[Trace]:
    """A setpoint lies over its goal's joint or, if it has several, over their mean."""
    joints = {plain(name): joint for name, joint in settings.joints.items()} if settings else {}
    layout = recorded.layout
    positions = {name: _known(recorded, name, joints.get(name)) for name in layout.units}
    speed_goals = [name for name, unit in layout.goal_units.items() if unit.endswith("/s")]
    followers = {n: _followers(n, layout, settings) for n in layout.goals if n not in speed_goals}
    goals = {name: recorded[heading] for name, heading in layout.goals.items()}
    for name, unit in layout.units.items():
        joint, position = joints.get(name), positions[name]
        goal = next((goals[each] for each in followers if followers[each] == [name]), None)
        if joint and joint.home == "none":  # its angle means nothing
            yield Trace(name, f"{unit}/s", np.gradient(position, recorded.time_s))
        elif joint and joint.hangs and goal is None and _hangs_opposite_zero(joint):
            yield Trace(name, TILT, _tilts_deg(position))
        else:
            yield Trace(name, unit, position, goal, joint.guarded_reach if joint else 0.0)
    for name, names in followers.items():
        if len(names) != 1:
            mean = np.mean([positions[joint] for joint in names], axis=0) if names else None
            yield Trace(name, layout.goal_units[name], mean, goals[name])
    for name in speed_goals:
        stated, speed = _goal_named(name, settings), None
        if stated and settings:
            weights = stated.weights(settings.joints)
            way = sum(weight * positions[plain(joint)] for joint, weight in weights.items())
            speed = np.gradient(way, recorded.time_s)
        yield Trace(name, layout.goal_units[name], speed, goals[name])
    for name, heading in layout.duties.items():
        yield Trace(name, "duty", recorded[heading])


def _goal_named(name: str, settings: Settings | None) -> Goal | None:
    tasks = settings.tasks.values() if settings else ()
    return next((goal for t in tasks for key, goal in t.goals.items() if plain(key) == name), None)


def _followers(goal_name: str, layout: Layout, settings: Settings | None) -> list[str]:
    if goal_name in layout.units:
        return [goal_name]
    if goal := _goal_named(goal_name, settings):
        return [plain(joint) for joint in goal.joints]
    alike = [joint for joint, unit in layout.units.items() if unit == layout.goal_units[goal_name]]
    return alike if len(alike) == 1 else []


def _hangs_opposite_zero(joint: Joint) -> bool:
    return math.cos(joint.hangs_at_rad) < -0.99


def _tilts_deg(angles_rad: Floats) -> Floats:
    """With a gap wherever the pole passes the bottom, so that no line crosses the panel."""
    tilts = (np.degrees(angles_rad) + 180) % 360 - 180
    return np.where(np.abs(np.diff(tilts, prepend=tilts[0])) > 180, np.nan, tilts)


def _known(recorded: Recording, name: str, joint: Joint | None) -> Floats:
    """Fills in the positions from before the joint's zero was known."""
    positions = recorded[recorded.layout.positions[name]]
    if joint is None:
        return positions
    counts = recorded[recorded.layout.counts[name]]
    unknown, moved = np.isnan(positions), counts / joint.counts_per_unit
    first = int(np.argmin(unknown))
    return np.where(unknown, moved - moved[first] + np.nan_to_num(positions[first]), positions)
