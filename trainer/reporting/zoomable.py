"""Recordings as a plot that a reader can zoom, by Plotly, in a page that needs no network."""

from collections.abc import Mapping
from html import escape
from itertools import cycle
from typing import Any

import numpy as np
from plotly.io import to_html
from plotly.offline import get_plotlyjs

from runtime.recording.reader import Recording
from runtime.rig import Settings
from runtime.util.arrays import Floats
from trainer.reporting.traces import (
    SETPOINT_COLOUR,
    TILT,
    episode_time_s,
    shaded_spans,
    thinned,
    traces_of,
)

BUCKETS = 15_000  # so ten minutes at 50 Hz are shown whole
MOST_MARKS = 200  # of phases and of faults, the latest
PANEL_PX, GAP = 190, 0.025
COLOURS = ("#1f77b4", "#ff7f0e", "#9467bd", "#8c564b", "#17becf", "#e377c2", "#7f7f7f", "#bcbd22")
ZOOM_HINT = "Drag across a plot to zoom in, and double-click to zoom out."
BUTTONS = ["zoom2d", "pan2d", "resetScale2d", "toImage"]  # and none that sends data elsewhere
_GRID = {"gridcolor": "#e8ebee", "zerolinecolor": "#c5cbd2", "linecolor": "#c5cbd2"}


def plotting_script() -> str:
    """A page needs it once, before its first plot."""
    return f"<script>{get_plotlyjs()}</script>"


def zoomable_plot(recordings: Mapping[str, Recording], settings: Settings | None, key: str) -> str:
    """Those of one rig, by their labels, over each other. `key` tells a page's plots apart."""
    lines: list[dict[str, Any]] = []
    shapes: list[dict[str, Any]] = []
    layout: dict[str, Any] = {}
    for n, ((label, recorded), colour) in enumerate(zip(recordings.items(), cycle(COLOURS))):
        time_s, traces = episode_time_s(recorded), list(traces_of(recorded, settings))
        for p, trace in enumerate(traces):
            axis, top = f"y{p + 1}".removesuffix("1" * (p == 0)), 1 - p / len(traces)
            title = {"text": f"{escape(trace.name)}<br>({trace.unit})"}
            scale = {"title": title, "domain": [max(top - 1 / len(traces) + GAP, 0), top], **_GRID}
            ticks = {"nticks": 6} | ({"range": [-190, 190]} if trace.unit == TILT else {})
            layout[axis.replace("y", "yaxis")] = scale | ticks | {"anchor": "x"}
            if trace.setpoint is not None and n == 0:
                lines.append(_line(time_s, trace.setpoint, axis, "setpoint", SETPOINT_COLOUR, 5))
            if trace.values is not None:
                lines.append(_line(time_s, trace.values, axis, escape(label), colour, 1.3))
            for limit in (-trace.reach, trace.reach) if trace.reach and n == 0 else ():
                across = {"xref": "paper", "x0": 0, "x1": 1, "yref": axis, "y0": limit, "y1": limit}
                line = {"color": "#d62728", "dash": "dot", "width": 1}
                shapes.append({"type": "line", "name": "travel guard", "line": line, **across})
        shapes += _marks(recorded, time_s, colour if len(recordings) > 1 else None)
    named = set()  # each stands once in the legend
    for item in (*lines, *shapes):
        item |= {"legendgroup": item["name"], "showlegend": item["name"] not in named}
        named.add(item["name"])
    layout |= {
        "xaxis": {
            "title": {"text": "time (s)"},
            "anchor": axis,
            "rangemode": "nonnegative",
            **_GRID,
        },
        "shapes": shapes,
        "height": 110 + PANEL_PX * len(traces),
        "margin": {"t": 40, "b": 50, "l": 90, "r": 10},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "hovermode": "x unified",
    }
    config = {"displaylogo": False, "responsive": True, "modeBarButtons": [BUTTONS]}
    options = {"include_plotlyjs": False, "full_html": False, "validate": False, "div_id": key}
    return str(to_html({"data": lines, "layout": layout}, config, **options))


def _line(
    time_s: Floats, values: Floats, axis: str, name: str, colour: str, width: float
) -> dict[str, Any]:
    x, y = thinned(time_s[time_s >= 0], values[time_s >= 0], BUCKETS)
    points = {"x": np.round(x, 4).tolist(), "y": np.round(y, 5).tolist(), "yaxis": axis}
    return points | {"mode": "lines", "name": name, "line": {"color": colour, "width": width}}


def _marks(recorded: Recording, time_s: Floats, colour: str | None) -> list[dict[str, Any]]:
    """Its faults, in `colour` if it is one of several; else in red, and with its phases."""
    upright = {"yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    phases = [
        {
            "type": "rect",
            "name": label,
            "x0": start_s,
            "x1": end_s,
            "fillcolor": shade,
            "line": {"width": 0},
        }
        for label, shade, start_s, end_s in shaded_spans(recorded, time_s)
        if not colour
    ]
    faults = [
        {
            "type": "line",
            "name": "fault",
            "x0": at_s,
            "x1": at_s,
            "line": {"color": colour or "#d62728"},
        }
        for at_s in time_s[list(recorded.faults())].tolist()
        if at_s >= 0
    ]
    return [mark | upright for mark in (*phases[-MOST_MARKS:], *faults[-MOST_MARKS:])]
