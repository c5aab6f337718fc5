"""Runs a command with `--json` on a hard rig, answering its requests as a user's script would."""

import contextlib
import io
import json
import os
import sys
import threading
from unittest import mock

from runtime.cli import main
from runtime.link import ports
from runtime.ui.console import ConsoleOperator


class _Script(io.StringIO):
    """The command's stdout, and the port that it opens. Time is simulated."""

    def __init__(self, rig, answers):
        super().__init__()
        self._rig, self._answers, self._owed = rig, answers, 0
        self.lines, self.heard = [], threading.Semaphore(0)

    def write(self, text):
        super().write(text)
        for line in self.getvalue().split("\n")[len(self.lines) : -1]:
            self.lines.append(json.loads(line))
            if request := dict(self.lines[-1]).get("ask"):
                self._owed += 1
                if request != "confirm":
                    details = {k: v for k, v in self.lines[-1].items() if k != "ask"}
                    self._rig.operator.ask(request, **details)
        return len(text)

    def open_port(self, name, baud):
        virtual = self._rig.replug()

        def read(wait):
            if self._owed and self._rig.operator.done():
                self._owed -= 1
                os.write(self._answers, b"\n")
                self.heard.acquire(timeout=5)  # or the rig's time would race with a thread's
            return virtual.read(wait)

        port = mock.Mock(spec_set=["read", "write", "now_s", "close", "stale_s"])  # with no hands
        port.read, port.write, port.now_s = read, virtual.write, virtual.now_s
        port.stale_s = virtual.stale_s
        return port


def scripted(rig, *args):
    """The exit status, and every line of stdout."""
    reading, writing = os.pipe()
    script = _Script(rig, writing)

    def take(operator, line, take=ConsoleOperator._take):
        take(operator, line)
        script.heard.release()

    with (
        mock.patch.object(ConsoleOperator, "_take", take),
        os.fdopen(reading) as stdin,
        os.fdopen(writing, "w"),
        mock.patch.object(sys, "stdin", stdin),
        mock.patch.object(ports, "SerialPort", script.open_port),
        contextlib.redirect_stdout(script),
    ):
        status = main([*map(str, args), "--port", "bench", "--json"])
    return status, script.lines
