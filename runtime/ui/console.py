"""The operator at the terminal, who answers requests and types setpoints on stdin."""

import json
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping

from runtime.sinks import Sink
from runtime.util import BadInput, Failure

_WORDING = {
    "confirm": "The motor is about to move. Stand clear, then press Enter (Ctrl-C cancels).",
    "let_hang": "Let the {joint} hang at rest, then press Enter.",
    "slide": "Slide the {joint} by hand {place} and let go, then press Enter.",
    "turn": "Turn the {joint} by hand through {degrees} degrees and let go, then press Enter.",
    "hold_upright": "Hold the {joint} upright and still, and be ready to let go.",
    "place_object": "Put the object on its stand, between the fingers. Stand clear; press Enter.",
    "lay_down": "Lay the robot on {place}, with both wheels on the desk. Let go; press Enter.",
    "lift": "Hold the robot in the air with its wheels free, then press Enter. They will spin.",
    "stand": (
        "Stand the robot on its wheels where it feels balanced. Hold it loosely by its top, then "
        "press Enter. Each wheel will roll a little."
    ),
    "hold": "Hold the {joint} still, just at the middle of its travel by a ruler; press Enter.",
    "release": "Let go of the {joint} now.",
}
_CATCH = " It falls when its run ends, so stay near to catch it."
_PLACES = {
    "min": "to its min end (where the min switch is, if it has one)",
    "max": "all the way to the other end",
    "centre": "to the middle",
    "either": "its front or its back",
    "other": "its other side",
}
MAX_EARLY_ANSWERS = 64
_AGREEMENTS = ("", "y", "yes")
HANDS_BUSY = ("hold_upright", "release")  # a person cannot press Enter as well


def wording(request: str, details: Mapping[str, str | int]) -> str:
    details = {**details, "joint": details["part"]} if "part" in details else details
    text = _WORDING[request] + _CATCH * (
        request == "hold_upright" and details.get("part") == "robot"
    )
    return text.format(place=_PLACES.get(str(details.get("to") or details.get("side"))), **details)


def check_answer(request: str, line: str | None) -> None:
    """Raises Failure unless the line agrees. It is None if there will never be one."""
    if line is None:
        skip = ", or pass --yes" if request == "confirm" else ""
        raise Failure(f"Nobody answered `{request}`; answer with an empty line{skip}.")
    if line.strip().lower() not in _AGREEMENTS:
        raise Failure(f"Cancelled at `{request}`; to go on, answer with an empty line.")


class ConsoleOperator:
    """A person at the terminal or, with `as_json`, a program on stdin and stdout."""

    def __init__(self, as_json: bool, sink: Sink) -> None:
        self._as_json, self._say = as_json, sink.on_message
        self._open: deque[str] = deque()  # requests that await an answer
        self._answers: deque[str | None] = deque()  # None once stdin has ended
        self._on_line: Callable[[str], None] | None = None
        self._reading = False
        self._lock = threading.Lock()

    def ask(self, request: str, **details: str | int) -> None:
        if self._as_json or request not in HANDS_BUSY:
            self._open.append(request)
        if self._as_json:
            print(json.dumps({"ask": request, **details}), flush=True)
        else:
            self._say(wording(request, details))
        self._start_reader()

    def done(self) -> bool:
        while self._open and self._answers:
            check_answer(self._open[0], self._answers[0])
            with self._lock:
                self._open.popleft()
                self._answers.popleft()
            self._start_reader()
        return not self._open

    def listen(self, on_line: Callable[[str], None] | None) -> None:
        """From now on, gives `on_line` each line that is no answer. It may raise BadInput."""
        self._on_line = on_line
        self._start_reader()

    def _start_reader(self) -> None:
        with self._lock:
            if not self._reading and self._wants_a_line():
                self._reading = True
                threading.Thread(target=self._keep_reading, daemon=True).start()

    def _wants_a_line(self) -> bool:
        most = MAX_EARLY_ANSWERS if self._on_line else len(self._open)
        return len(self._answers) < most and None not in self._answers

    def _keep_reading(self) -> None:
        while True:
            self._take(_read_line())
            with self._lock:
                if not self._wants_a_line():
                    self._reading = False
                    return

    def _take(self, line: str | None) -> None:
        awaited = len(self._answers) < len(self._open)
        # Every goal has a digit, so a "no" still cancels.
        is_setpoint = line and line.strip().lower() not in _AGREEMENTS
        if self._on_line and line and is_setpoint and (not awaited or any(map(str.isdigit, line))):
            try:
                self._on_line(line)
            except BadInput as error:
                self._say(f"Ignored: {error}")
        # A script may answer ahead, but a stray Enter must not start a motor with hands near it.
        elif line is None or awaited or not sys.stdin.isatty():
            self._answers.append(line)


def _read_line() -> str | None:
    # Unbuffered: Python aborts at exit if a thread is still waiting inside sys.stdin.
    line = b""
    try:
        while not line.endswith(b"\n") and len(line) < 1024:
            if not (byte := os.read(sys.stdin.fileno(), 1)):
                break
            line += byte
    except (OSError, ValueError, AttributeError):
        return None
    return line.decode("utf-8-sig", "replace") if line else None
