"""A recording's part of a report: its motion, its faults and resets, and the loop's timing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from runtime.faults import RigFault
from runtime.recording.reader import Recording
from runtime.recording.schema import EPISODE, PHASE, REPLY
from runtime.rig import Rig
from runtime.ui.html import chart, table, tag
from trainer.reporting.performance import MEANING, Performance, performances
from trainer.reporting.plot import PIXELS, mark_events, panels
from trainer.reporting.policy import rows_table
from trainer.reporting.prediction import prediction_parts
from trainer.reporting.traces import episode_time_s, thinned
from trainer.reporting.zoomable import ZOOM_HINT, zoomable_plot

MOST_EVENTS = 200  # in the table, as of episodes
VERDICTS = {True: "yes", False: "no", None: "too short"}


@dataclass(frozen=True)
class Event:
    time_s: float
    episode: int
    fault: str | None
    reset: bool  # a safety reset followed


def recording_section(
    recorded: Recording, rig: Rig | None, source: str, key: str
) -> tuple[list[str], Any]:
    """Its HTML, and its figures for --json."""
    settings = rig.settings if rig else None
    events, timing = _events(recorded), _timing(recorded)
    predictions, rms = prediction_parts(recorded, rig, source)
    episodes = list(islice(performances(recorded, rig), MOST_EVENTS)) if rig else []
    result = {
        "path": recorded.path,
        "seconds": round(float(recorded.time_s[-1]), 3),
        **timing,
        "events": [asdict(event) for event in events],
        "prediction_rms": rms,
        "episodes": [asdict(episode) for episode in episodes],
    }
    faults, resets = sum(bool(e.fault) for e in events), sum(e.reset for e in events)
    text = f"{result['seconds']:,.1f} s at {timing['rate_hz']:g} Hz. "
    for start_s in recorded.time_s[recorded[EPISODE] > 0][:1]:
        text += (
            f"Times below are from the first episode's first tick, which came at {start_s:.2f} s. "
        )
    text += f"Faults: {faults}. Safety resets: {resets}. Missed ticks: {timing['missed_ticks']}."
    parts = [
        tag("h2", f"Recording {recorded.path}"),
        tag("p", text),
        zoomable_plot({"measured": recorded}, settings, key) + tag("small", ZOOM_HINT),
        *(_performance_parts(episodes, rig) if rig and episodes else ()),
        tag("h3", "Faults and resets"),
        *_event_parts(events, -episode_time_s(recorded)[0]),
        tag("h3", "Loop timing"),
        *_timing_parts(recorded, rig, timing),
        tag("h3", "The model's prediction"),
        *predictions,
    ]
    return parts, result


def _events(recorded: Recording) -> list[Event]:
    """A reset begins on the row after the fault that called for it, if one did."""
    faults = recorded.faults()
    resets = {span.first for span in recorded.spans(PHASE) if span.word == "reset"}
    resets = {row - 1 if row - 1 in faults else row for row in resets}
    episodes = np.nan_to_num(recorded[EPISODE]).astype(int).tolist()
    return [
        Event(round(float(recorded.time_s[row]), 3), episodes[row], faults.get(row), row in resets)
        for row in sorted(resets | faults.keys())
    ]


def _performance_parts(episodes: list[Performance], rig: Rig) -> Iterator[str]:
    rows = [
        {"Episode": str(number), "Success": VERDICTS[each.success], **each.cells(rig)}
        for number, each in enumerate(episodes, 1)
    ]
    yield tag("h3", "Performance") + rows_table(rows) + tag("small", MEANING)


def _event_parts(events: list[Event], zero_s: float) -> Iterator[str]:
    if not events:
        yield tag("p", "None.")
        return
    if len(events) > MOST_EVENTS:
        yield tag("p", f"The last {MOST_EVENTS} of {len(events)}; --json gives all.")
    rows = []
    for e in events[-MOST_EVENTS:]:
        fault, sequel = e.fault or "none: the task ended it", "safety reset" if e.reset else ""
        rows.append((f"{e.time_s - zero_s:.2f}", str(e.episode), fault, sequel))
    yield table(["Time (s)", "Episode", "Fault", "Followed by"], rows)
    for name in dict.fromkeys(event.fault for event in events if event.fault):
        with suppress(KeyError):  # one that this release doesn't know
            yield tag("p", str(RigFault(name)))


def _missed(recorded: Recording) -> np.ndarray:
    """For each row: the states just before it that the host never saw."""
    return np.diff(recorded.ticks, prepend=recorded.ticks[0] - 1) - 1


def _timing(recorded: Recording) -> dict[str, Any]:
    driven = recorded.is_driven()
    replies_ms, missed = recorded[REPLY], _missed(recorded)
    replied = replies_ms[np.isfinite(replies_ms)]
    reply_ms = None
    if len(replied):
        measures = np.percentile(replied, [50, 99, 100], method="higher").tolist()
        reply_ms = dict(zip(("median", "p99", "max"), measures, strict=True))
    return {
        "rate_hz": round(1 / recorded.period_s, 1),
        "ticks": len(missed) + int(missed.sum()),
        # As `poise run` counts them: before a row that follows a driven one.
        "missed_ticks": int(missed[1:][driven[:-1]].sum()),
        "ticks_without_reply": int((driven[1:] & driven[:-1] & np.isnan(replies_ms[1:])).sum()),
        "reply_ms": reply_ms,
    }


def _timing_parts(recorded: Recording, rig: Rig | None, timing: dict[str, Any]) -> Iterator[str]:
    replies = "none, as no motor was driven"
    if timing["reply_ms"]:
        replies = "median {median:g} ms, 99% within {p99:g} ms, longest {max:g} ms"
        replies = replies.format_map(timing["reply_ms"])
    rows = [
        ("Ticks", f"{timing['ticks']:,}, of {1000 * recorded.period_s:.3g} ms"),
        ("From a sample until its answer reached the board", replies),
        ("Missed while driving: states that the host never saw", f"{timing['missed_ticks']:,}"),
        ("Driven ticks in which no answer came", f"{timing['ticks_without_reply']:,}"),
    ]
    yield table(["What", "Measured"], rows)

    figure, (reply, gaps) = panels(2, height=1.4)
    every_s = episode_time_s(recorded)
    reply.plot(*thinned(every_s, recorded[REPLY], PIXELS), ".", markersize=3)
    if rig:
        longest_ms = 1000 * rig.settings.randomise.delay_s[1]
        reply.axhline(longest_ms, color="tab:green", ls="--", label="longest delay in [randomise]")
    reply.set(ylabel="reply\n(ms)", ylim=(0, 1.15 * max(reply.get_ylim()[1], 1)))
    time_s, missed = thinned(every_s, _missed(recorded), PIXELS)
    gaps.vlines(time_s[missed > 0], 0, missed[missed > 0], linewidth=1)
    gaps.set(ylabel="ticks missed\nin a row", ylim=(0, 1.15 * max(missed.max(), 1)))
    gaps.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    mark_events([reply, gaps], recorded, every_s)
    yield chart(figure, "Reply times and missed ticks")
