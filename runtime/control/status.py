"""The live status line. A thread of its own prints it, so a slow terminal delays no command."""

import math
import shutil
import sys
import threading
from queue import Empty, SimpleQueue

from firmware_protocol.integers import FULL_DUTY
from runtime.control.machine import Tick
from runtime.rig.schema import Settings

REDRAW_S = 0.1
LOG_EVERY_S = 5.0  # when stderr is no terminal


class StatusLine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._live = sys.stderr.isatty()
        self._tick: Tick | None = None
        self._messages: SimpleQueue[str | None] = SimpleQueue()
        self._printer = threading.Thread(target=self._keep_printing, daemon=True)
        self._printer.start()

    def show(self, tick: Tick | None) -> None:
        self._tick = tick

    def say(self, message: str) -> None:
        """Prints a line that stays."""
        self._messages.put(message)

    def close(self) -> None:
        self._messages.put(None)
        self._printer.join(timeout=1.0)

    def _keep_printing(self) -> None:
        try:
            while self._print_next():
                pass
        except OSError:
            pass  # the terminal has gone, which is no reason to drop the pole

    def _print_next(self) -> bool:
        width = shutil.get_terminal_size().columns - 1
        erase = "\r" + " " * width + "\r" if self._live else ""
        try:
            message = self._messages.get(timeout=REDRAW_S if self._live else LOG_EVERY_S)
        except Empty:
            if tick := self._tick:
                text = self._describe(tick)
                _print("\r" + text[:width].ljust(width) if self._live else text + "\n")
            return True
        _print(erase if message is None else f"{erase}{message}\n")
        return message is not None

    def _describe(self, tick: Tick) -> str:
        parts = [f"{tick.time_s:6.1f} s", f"{tick.phase:7}"]
        joints = self._settings.joints.items()
        for (name, joint), position, count in zip(joints, tick.positions, tick.counts, strict=True):
            if position is None:
                parts.append(f"{name} {count:+6d} counts")
            elif joint.slides:
                parts.append(f"{name} {position:+.3f} m")
            else:
                angle = position if joint.travel else math.remainder(position, math.tau)
                parts.append(f"{name} {math.degrees(angle):+6.1f} deg")
        duties = tick.command or tick.state.duties
        for name, duty in zip(self._settings.motors, duties, strict=True):
            parts.append(f"{name} {duty / FULL_DUTY:+.2f}")
        if tick.goals:
            parts.append("goal " + " ".join(f"{goal:+.3f}" for goal in tick.goals))
        return "  ".join(parts)


def _print(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
