"""Pictures by Matplotlib, among them a recording with the run's phases shaded."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from runtime.recording.reader import Recording
from runtime.rig import Settings
from runtime.ui.html import png_of
from runtime.util import write_atomically
from runtime.util.arrays import Floats
from trainer.reporting.traces import (
    SETPOINT_COLOUR,
    TILT,
    episode_time_s,
    shaded_spans,
    thinned,
    traces_of,
)

PIXELS = 1200
SCALES: dict[str, dict[str, Any]] = {
    TILT: {"ylim": (-190, 190), "yticks": [-180, -90, 0, 90, 180]},
    "duty": {"ylim": (-1.1, 1.1)},
}


def plot_recording(log: Path, settings: Settings, out: Path, title: str) -> None:
    recorded = Recording(log)
    traces, time_s = list(traces_of(recorded, settings)), episode_time_s(recorded)
    figure, axes = panels(len(traces))
    for axis, trace in zip(axes, traces, strict=True):
        if trace.values is not None:
            width = 0.7 if trace.unit == "duty" else 1.3
            axis.plot(*thinned(time_s, trace.values, PIXELS), linewidth=width)
        if trace.setpoint is not None:
            goal = thinned(time_s, trace.setpoint, PIXELS)
            axis.plot(*goal, color=SETPOINT_COLOUR, linewidth=5, zorder=1.8, label="setpoint")
        for limit in (-trace.reach, trace.reach) if trace.reach else ():
            axis.axhline(limit, color="tab:red", linestyle=":", linewidth=1, label="travel guard")
        axis.set_ylabel(f"{trace.name}\n({trace.unit})", parse_math=False)
        axis.set(**SCALES.get(trace.unit, {}))
    mark_events(axes, recorded, time_s)
    figure.suptitle(title, parse_math=False)
    write_atomically(out, png_of(figure))


def panels(count: int, height: float = 1.7) -> tuple[Figure, list[Axes]]:
    """One above the other, with one x axis."""
    figure = Figure(figsize=(10, 0.9 + height * count), layout="constrained")  # needs no display
    return figure, list(figure.subplots(count, sharex=True, squeeze=False)[:, 0])


def mark_events(axes: Sequence[Axes], recorded: Recording, time_s: Floats) -> None:
    """Shades the phases, marks the faults, and finishes the figure with its legend."""
    bars: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for label, colour, start_s, end_s in shaded_spans(recorded, time_s):
        bars.setdefault((label, colour), []).append((start_s, end_s - start_s))
    faults_s = [at_s for at_s in time_s[list(recorded.faults())] if at_s >= 0]
    for axis in axes:
        upright = axis.get_xaxis_transform()
        for (label, colour), spans in bars.items():
            axis.broken_barh(spans, (0, 1), transform=upright, color=colour, label=label)
        if faults_s:
            style: dict[str, Any] = {"label": "fault", "linewidth": 1, "zorder": 1.5}
            axis.vlines(faults_s, 0, 1, "tab:red", transform=upright, **style)
    # With a margin, or the fault that ended a run would hide under the frame.
    axes[-1].set(xlabel="time (s)", xlim=(0, 1.005 * time_s[-1] or 1))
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
