"""The page as a sink. It notes what happens, and the channel's thread does the rest."""

import _thread
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from firmware_protocol.protocol.messages import NO_REPLY, Fault, Status
from runtime.faults import fault_name
from runtime.live.channel import Channel, Update
from runtime.live.description import describe_board, describe_rig
from runtime.live.operator import PageOperator
from runtime.recording.reader import SEEKING_GUARDS, SEEKING_PHASES
from runtime.rig import Rig, Settings
from runtime.robot.robot import Tick, fault_of
from runtime.sinks import Controls, Prediction, Preview, Sink
from runtime.util import BadInput

FLUSH_S = 0.04
MAX_WAITING_TICKS, MAX_LINES, MAX_LINE_LENGTH, MAX_CURVE_POINTS = 10_000, 200, 2000, 400
PREVIEW_EVERY_S, WORK_PER_PREVIEW = 5.0, 25  # times what playing the last one took, if longer
CURVES = ("steps", "practice_return", "practice_success_rate", "test_return", "max_steps")
MAX_KEYS = 8
FIT_SHOWN_S = 8.0  # before the learning curve takes its place


class LivePage(Sink):
    """It passes everything on to `terminal` too. Make it in the main thread, which Stop ends."""

    def __init__(
        self, terminal: Sink, command: str, rig: Rig | None, as_json: bool, rehearses: bool
    ) -> None:
        self._terminal = terminal
        self.operator = PageOperator(as_json, self, rehearses, self._show_request)
        self._shown: dict[str, Any] = {
            "setup": {"command": command, "rig": rig and describe_rig(rig)}
        }
        self._sent: dict[str, Any] = {}
        self._ticks = deque[tuple[float, Tick]](maxlen=MAX_WAITING_TICKS)
        self._lines, self._keys = deque[Any](maxlen=MAX_LINES), deque[str](maxlen=MAX_KEYS)
        self._curve: list[list[float | None]] = []
        self._controls: Controls | None = None
        self._settings: Settings | None = None
        self._start_s = self._time_s = self._flushed_s = self._preview_due_s = 0.0
        self._curve_due_s = 0.0
        self._fault, self._stopped = 0, False
        self._channel = Channel(self._updates, self._obey)
        self.open, self.close = self._channel.open, self._channel.close

    def show(self, topic: str, value: object) -> None:
        """Pages get only the latest value of a topic, which must not be changed afterwards."""
        self._shown[topic] = value

    def end(self, text: str, passed: bool) -> None:
        self.show("end", {"text": _printable(text), "passed": passed, "stopped": self._stopped})

    def keys(self) -> str:
        """Those that stand for the buttons pressed since the last call."""
        return "".join(self._keys.popleft() for _ in range(len(self._keys)))

    def wants_stop(self) -> bool:
        return self._stopped

    def on_connect(self, settings: Settings) -> None:
        self._terminal.on_connect(settings)
        self._settings, self._start_s = settings, self._time_s and self._time_s + 1
        self.show("board", describe_board(settings) | {"since_s": self._start_s})
        self._shown |= {"connected": True, "focus": "scope"}

    def on_tick(self, tick: Tick) -> None:
        self._terminal.on_tick(tick)
        self._time_s = time_s = self._start_s + tick.time_s
        self._ticks.append((time_s, tick))
        if tick.state.fault != self._fault:
            self._note_fault(tick)
        if tick.state.status == Status.ARMED:
            self.show("focus", "scope")
        # The channel's thread holds the GIL as it works, so it is woken when a reply has just gone.
        if time_s - self._flushed_s >= FLUSH_S:
            self._flushed_s = time_s
            self._channel.flush()

    def on_disconnect(self) -> None:
        self._terminal.on_disconnect()
        self._controls = None
        self._shown |= {"connected": False, "request": {}}

    def on_message(self, text: str) -> None:
        self._terminal.on_message(text)
        self._log(text, "warning" if text.startswith("Warning") else "note")

    def on_progress(self, values: Mapping[str, float]) -> None:
        self._terminal.on_progress(values)
        if "steps" not in values:
            return
        row, curve = [values.get(name) for name in CURVES], self._curve
        if curve and values["steps"] < (curve[-1][0] or 0):  # another run has begun
            curve = []
        if len(curve) >= MAX_CURVE_POINTS:  # evenly in the steps, however often it is thinned
            spacing = 1 << int(2 * values["steps"] / MAX_CURVE_POINTS).bit_length()
            curve = list({int((old[0] or 0) / spacing): old for old in curve}.values())
        self._curve = [*curve, row]
        self.show("curve", self._curve)
        if time.perf_counter() >= self._curve_due_s:
            self.show("focus", "curve")

    def on_stage(self, stage: str) -> None:
        self.show("stage", stage)

    def on_fit(self, verdict: str, predictions: list[Prediction]) -> None:
        self.show("fit", {"verdict": verdict, "joints": [_plain(each) for each in predictions]})
        self.show("focus", "fit")
        self._curve_due_s = time.perf_counter() + FIT_SHOWN_S

    def on_preview(self, play: Callable[[], Preview]) -> None:
        if (now_s := time.perf_counter()) >= self._preview_due_s:
            self.show("preview", _plain(play()))
            took_s = time.perf_counter() - now_s
            self._preview_due_s = now_s + max(PREVIEW_EVERY_S, WORK_PER_PREVIEW * took_s)

    def on_controls(self, controls: Controls) -> None:
        self._controls = controls

    def _show_request(self, request: dict[str, Any]) -> None:
        self.show("request", request | {"at_s": self._time_s})

    def _note_fault(self, tick: Tick) -> None:
        self._fault, words = tick.state.fault, ""
        is_sought = fault_name(self._fault) in SEEKING_GUARDS and tick.phase in SEEKING_PHASES
        if self._settings and self._fault != Fault.NONE and not is_sought:
            self._log(words := str(fault_of(self._settings, tick.state)), "fault")
        self.show("fault", words)

    def _log(self, text: str, kind: str) -> None:
        self._lines.append((time.time(), kind, _printable(text)))
        self.show("log", list(self._lines))

    def _updates(self) -> Iterator[Update]:
        shown = self._shown | {"controls": (controls := self._controls) and controls.state()}
        for topic, value in shown.items():
            if value is not (sent := self._sent.get(topic)) and value != sent:
                self._sent[topic] = value
                yield topic, value
        if ticks := [self._ticks.popleft() for _ in range(len(self._ticks))]:
            yield "ticks", [_row(*each) for each in ticks]

    def _obey(self, command: dict[str, Any] | None) -> None:
        if command is None:
            self._terminal.on_warning(
                "The page's server has ended, and so has its Stop; use Ctrl-C."
            )
        elif command["kind"] == "stop":
            _thread.interrupt_main()  # first, or the flag's interruption might be interrupted
            self._stopped = True
            self.show("stopping", True)
        elif command["kind"] == "answer":
            self.operator.answer(command["value"])
        elif command["kind"] == "key":
            self._keys.append(command["name"][:1])
        elif controls := self._controls:
            with suppress(
                BadInput
            ):  # the page offers no such value, and goes on showing the true one
                controls.set(**command)


def _row(time_s: float, tick: Tick) -> tuple[object, ...]:
    """In the order of `Recorder.add` in recorder.js."""
    state = tick.state
    reply_ms = None if state.reply_ms == NO_REPLY else state.reply_ms
    link = reply_ms, state.bad_frames, state.status, state.inputs
    return (
        time_s,
        tick.phase,
        *link,
        tick.positions,
        tick.counts,
        state.duties,
        tick.command,
        tick.goals,
    )


def _plain(arrays: Prediction | Preview) -> dict[str, Any]:
    items = arrays._asdict().items()
    return {k: v.round(5).tolist() if isinstance(v, np.ndarray) else v for k, v in items}


def _printable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text[:MAX_LINE_LENGTH].encode(errors="replace").decode()
