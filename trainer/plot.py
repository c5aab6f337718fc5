"""A recording as a picture: each joint and motor over time, with the run's phases shaded."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from calibration.identification.logs.sheet import plain
from calibration.identification.page import png_of
from runtime.files import write_atomically
from runtime.policy.signals import Floats
from runtime.rig.hardware import Joint
from runtime.rig.schema import Settings
from sim.task import tilt_rad
from trainer.recorded import Recorded

PHASES = {
    "homing": ("homing", "#e4e4e4"),
    "calibrate": ("calibrating", "#e6dff2"),
    "waiting": ("waiting for the operator", "#dcebf7"),
    "reset": ("safety reset", "#fbe0c3"),
}
BUCKETS = 1200  # about one for each pixel


def plot_recording(log: Path, settings: Settings, out: Path, title: str) -> None:
    recorded = Recorded(log)
    zero_s = recorded.time_s[np.argmax(recorded["episode"] > 0)]
    figure = recording_figure(recorded, settings, zero_s=zero_s)
    figure.axes[-1].set_xlabel("time since the policy's first tick (s)")
    figure.suptitle(title, parse_math=False)
    write_atomically(out, png_of(figure))


def recording_figure(
    recorded: Recorded, settings: Settings | None, rows: slice = slice(None), zero_s: float = 0.0
) -> Figure:
    """With `settings` it knows each joint's guards, and how best to show it."""
    joints = {plain(name): joint for name, joint in settings.joints.items()} if settings else {}
    figure, axes = panels(len(recorded.units) + len(recorded.motors))
    time_s = recorded.time_s - zero_s

    def draw(axis: Axes, values: Floats, **style: Any) -> None:
        axis.plot(*thinned(time_s[rows], values[rows]), **style)

    for axis, (name, unit) in zip(axes, recorded.units.items(), strict=False):
        joint, goal = joints.get(name), recorded.columns.get(f"goal_{name}_{unit}")
        position = _with_homing(recorded[f"{name}_{unit}"], recorded[f"{name}_counts"], joint)
        if joint and joint.home == "none":  # its angle means nothing
            position, goal, unit = np.gradient(position, time_s), None, f"{unit}/s"
        elif joint and goal is None and _stands_up(joint):
            position, unit = np.degrees(tilt_rad(position)), "deg from upright"
            axis.set(ylim=(190, -10), yticks=[0, 90, 180])
        elif joint and joint.travel:
            for limit in (-joint.reach, joint.reach):
                axis.axhline(limit, color="tab:red", ls=":", linewidth=1, label="travel guard")
        draw(axis, position, linewidth=1.3)
        if goal is not None:
            draw(axis, goal, color="tab:green", linestyle="--", linewidth=1.1, label="goal")
        axis.set_ylabel(f"{name}\n({unit})", parse_math=False)
    for axis, name in zip(axes[len(recorded.units) :], recorded.motors, strict=True):
        draw(axis, recorded[f"{name}_duty"], linewidth=0.7)
        axis.set_ylabel(f"{name}\n(duty)", parse_math=False)
        axis.set_ylim(-1.1, 1.1)
    mark_events(axes, recorded, time_s, rows)
    return figure


def panels(count: int, height: float = 1.7) -> tuple[Figure, list[Axes]]:
    """One above the other, with one x axis."""
    figure = Figure(figsize=(10, 0.9 + height * count), layout="constrained")  # needs no display
    return figure, list(figure.subplots(count, sharex=True, squeeze=False)[:, 0])


def mark_events(
    axes: Sequence[Axes], recorded: Recorded, time_s: Floats, rows: slice = slice(None)
) -> None:
    """Shades the phases, marks the faults, and finishes the figure with its legend."""
    from_s, to_s = time_s[rows][[0, -1]]
    phases = [
        (span.word, time_s[span.first], time_s[min(span.end, len(time_s) - 1)])
        for span in recorded.spans("phase")
    ]
    faults_s = time_s[[span.first for span in recorded.spans("fault") if span.word]]
    faults_s = faults_s[(faults_s >= from_s) & (faults_s <= to_s)]
    for axis in axes:
        upright = axis.get_xaxis_transform()
        for phase, (label, colour) in PHASES.items():
            bars = [
                (a, b - a) for word, a, b in phases if word == phase and b > from_s and a < to_s
            ]
            if bars:
                axis.broken_barh(bars, (0, 1), transform=upright, color=colour, label=label)
        if len(faults_s):
            axis.vlines(faults_s, 0, 1, "tab:red", transform=upright, label="fault", linewidth=1)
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


def _stands_up(joint: Joint) -> bool:
    return joint.home == "gravity" and math.cos(joint.hangs_at_rad) < -0.99


def _with_homing(positions: Floats, counts: Floats, joint: Joint | None) -> Floats:
    """Fills in the positions from before the joint's zero was known."""
    if joint is None:
        return positions
    unknown, moved = np.isnan(positions), counts / joint.counts_per_unit
    first = int(np.argmin(unknown))
    return np.where(unknown, moved - moved[first] + np.nan_to_num(positions[first]), positions)
