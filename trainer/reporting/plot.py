"""A recording as a picture: each joint and motor over time, with the run's phases shaded."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from runtime.recording.cells import plain
from runtime.recording.reader import Recording
from runtime.recording.schema import EPISODE, PHASE, Layout, Phase
from runtime.rig import Joint, Settings
from runtime.task.state import tilt_rad
from runtime.ui.html import png_of
from runtime.util import write_atomically
from runtime.util.arrays import Floats

SHADES: dict[Phase, tuple[str, str]] = {
    "homing": ("homing", "#e4e4e4"),
    "calibrate": ("calibrating", "#e6dff2"),
    "waiting": ("waiting for the operator", "#dcebf7"),
    "reset": ("safety reset", "#fbe0c3"),
}
BUCKETS = 1200  # about one for each pixel
TILT = "deg from upright"
SCALES: dict[str, dict[str, Any]] = {
    TILT: {"ylim": (190, -10), "yticks": [0, 90, 180]},
    "duty": {"ylim": (-1.1, 1.1)},
}


class Trace(NamedTuple):
    """What one panel shows."""

    name: str
    unit: str
    values: Floats | None
    setpoint: Floats | None = None
    reach: float = 0.0  # of the travel guard


def plot_recording(log: Path, settings: Settings, out: Path, title: str) -> None:
    recorded = Recording(log)
    zero_s = recorded.time_s[np.argmax(recorded[EPISODE] > 0)]
    figure = recording_figure(recorded, settings, zero_s=zero_s)
    figure.axes[-1].set_xlabel("time since the policy's first tick (s)")
    figure.suptitle(title, parse_math=False)
    write_atomically(out, png_of(figure))


def recording_figure(
    recorded: Recording, settings: Settings | None, rows: slice = slice(None), zero_s: float = 0.0
) -> Figure:
    """With `settings` it knows each joint's guards, and how best to show it."""
    traces, time_s = list(_traces(recorded, settings)), recorded.time_s - zero_s
    figure, axes = panels(len(traces))
    for axis, trace in zip(axes, traces, strict=True):
        if trace.values is not None:
            width = 0.7 if trace.unit == "duty" else 1.3
            axis.plot(*thinned(time_s[rows], trace.values[rows]), linewidth=width)
        if trace.setpoint is not None:
            goal = thinned(time_s[rows], trace.setpoint[rows])
            axis.plot(*goal, color="#9bd9a5", linewidth=5, zorder=1.8, label="setpoint")
        for limit in (-trace.reach, trace.reach) if trace.reach else ():
            axis.axhline(limit, color="tab:red", linestyle=":", linewidth=1, label="travel guard")
        axis.set_ylabel(f"{trace.name}\n({trace.unit})", parse_math=False)
        axis.set(**SCALES.get(trace.unit, {}))
    mark_events(axes, recorded, time_s, rows)
    return figure


def panels(count: int, height: float = 1.7) -> tuple[Figure, list[Axes]]:
    """One above the other, with one x axis."""
    figure = Figure(figsize=(10, 0.9 + height * count), layout="constrained")  # needs no display
    return figure, list(figure.subplots(count, sharex=True, squeeze=False)[:, 0])


def mark_events(
    axes: Sequence[Axes], recorded: Recording, time_s: Floats, rows: slice = slice(None)
) -> None:
    """Shades the phases, marks the faults, and finishes the figure with its legend."""
    from_s, to_s = time_s[rows][[0, -1]]
    bars = defaultdict(list)  # by phase
    for word, first, end in recorded.spans(PHASE):
        start_s, end_s = time_s[first], time_s[min(end, len(time_s) - 1)]
        if end_s > from_s and start_s < to_s:
            bars[word].append((start_s, end_s - start_s))
    faults_s = time_s[list(recorded.faults())]
    faults_s = faults_s[(faults_s >= from_s) & (faults_s <= to_s)]
    for axis in axes:
        upright = axis.get_xaxis_transform()
        for phase, (label, colour) in SHADES.items():
            if phase in bars:
                axis.broken_barh(bars[phase], (0, 1), transform=upright, color=colour, label=label)
        if len(faults_s):
            style: dict[str, Any] = {"label": "fault", "linewidth": 1, "zorder": 1.5}
            axis.vlines(faults_s, 0, 1, "tab:red", transform=upright, **style)
    margin_s = 0.005 * (to_s - from_s)  # or the fault that ended a run would hide under the frame
    axes[-1].set(xlabel="time (s)", xlim=(from_s, to_s + margin_s))
    add_legend(axes)


def add_legend(axes: Sequence[Axes]) -> None:
    """One for the whole figure, below it."""
    handles = {
        label: handle
        for axis in axes
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    if handles:
        axes[0].figure.legend(
            handles.values(), handles.keys(), loc="outside lower center", ncols=6, frameon=False
        )


def thinned(time_s: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The lowest and the highest sample of each pixel, so that no spike is lost."""
    size = len(values) // BUCKETS + 1
    if size <= 2:
        return time_s, values
    firsts = np.arange(0, len(values), size)
    buckets = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    lowest = np.where(np.isnan(buckets), np.inf, buckets).argmin(axis=1)
    highest = np.where(np.isnan(buckets), -np.inf, buckets).argmax(axis=1)
    kept = np.union1d(firsts + lowest, firsts + highest)
    return time_s[kept], values[kept]


def _traces(recorded: Recording, settings: Settings | None) -> Iterator[Trace]:
    """A setpoint lies over its goal's joint or, if it has several, over their mean."""
    joints = {plain(name): joint for name, joint in settings.joints.items()} if settings else {}
    layout = recorded.layout
    positions = {name: _with_homing(recorded, name, joints.get(name)) for name in layout.units}
    followers = {name: _followers(name, layout, settings) for name in layout.goals}
    goals = {name: recorded[heading] for name, heading in layout.goals.items()}
    for name, unit in layout.units.items():
        joint, position = joints.get(name), positions[name]
        goal = next((goals[each] for each in goals if followers[each] == [name]), None)
        if joint and joint.home == "none":  # its angle means nothing
            yield Trace(name, f"{unit}/s", np.gradient(position, recorded.time_s))
        elif joint and joint.hangs and goal is None and _hangs_opposite_zero(joint):
            yield Trace(name, TILT, np.degrees(tilt_rad(position)))
        else:
            yield Trace(name, unit, position, goal, joint.reach if joint and joint.travel else 0.0)
    for name, names in followers.items():
        if len(names) != 1:
            mean = np.mean([positions[joint] for joint in names], axis=0) if names else None
            yield Trace(name, layout.goal_units[name], mean, goals[name])
    for name, heading in layout.duties.items():
        yield Trace(name, "duty", recorded[heading])


def _followers(goal_name: str, layout: Layout, settings: Settings | None) -> list[str]:
    for task in settings.tasks.values() if settings else ():
        for name, goal in task.goals.items():
            if plain(name) == goal_name:
                return [plain(joint) for joint in goal.joints]
    alike = [joint for joint, unit in layout.units.items() if unit == layout.goal_units[goal_name]]
    return alike if len(alike) == 1 else []


def _hangs_opposite_zero(joint: Joint) -> bool:
    return math.cos(joint.hangs_at_rad) < -0.99


def _with_homing(recorded: Recording, name: str, joint: Joint | None) -> Floats:
    """Fills in the positions from before the joint's zero was known."""
    positions = recorded[recorded.layout.positions[name]]
    if joint is None:
        return positions
    counts = recorded[recorded.layout.counts[name]]
    unknown, moved = np.isnan(positions), counts / joint.counts_per_unit
    first = int(np.argmin(unknown))
    return np.where(unknown, moved - moved[first] + np.nan_to_num(positions[first]), positions)
