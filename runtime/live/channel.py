"""The pipes to the page's server. Nothing that the control loop calls here waits or grows."""

import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import Any

import msgspec

from runtime.util import BadInput, Failure

IDLE_FLUSH_S = 0.15  # when no ticks come
START_S, CLOSE_S = 60.0, 3.0

Update = tuple[str, Any]  # a topic, and its value


class Channel:
    """`updates` and `obey` run in threads of its own. `obey` gets None if the server dies."""

    def __init__(
        self, updates: Callable[[], Iterable[Update]], obey: Callable[[dict[str, Any] | None], None]
    ) -> None:
        for module in (name for name in ("plotly", "websockets") if not find_spec(name)):
            raise BadInput(
                f"--live needs {module}, which the base install leaves out.\n"
                'In the folder of Poise\'s source, run: pip install ".[live]"'
            )
        self._updates, self._obey, self._closing = updates, obey, False
        self._server = subprocess.Popen(
            [sys.executable, "-P", "-m", "runtime.live.server"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        )  # fmt: skip
        self._wake_ups: SimpleQueue[bool] = SimpleQueue()  # whether to go on
        self._first_line: SimpleQueue[bytes] = SimpleQueue()
        self._threads = [threading.Thread(target=f, daemon=True) for f in (self._write, self._read)]

    def open(self) -> str:
        """Returns the page's address."""
        for thread in self._threads:
            thread.start()
        with suppress(Empty):
            if line := self._first_line.get(timeout=START_S):
                return line.decode().strip()
        raise Failure("The page's server did not start; go on without --live.")

    def flush(self) -> None:
        if self._wake_ups.empty():
            self._wake_ups.put(True)

    def close(self) -> None:
        self._closing = True
        self._wake_ups.put(False)
        with suppress(subprocess.TimeoutExpired):
            self._server.wait(CLOSE_S)
        self._server.kill()
        self._server.wait()
        for thread in self._threads:
            thread.join()

    def _write(self) -> None:
        assert self._server.stdin
        going_on = True
        with suppress(OSError), self._server.stdin as pipe:
            while going_on:
                with suppress(Empty):
                    going_on = self._wake_ups.get(timeout=IDLE_FLUSH_S)
                pipe.write(b"".join(msgspec.json.encode(each) + b"\n" for each in self._updates()))
                pipe.flush()

    def _read(self) -> None:
        assert self._server.stdout
        with self._server.stdout as pipe:
            self._first_line.put(address := pipe.readline())
            for line in pipe:
                if not self._closing:
                    self._obey(msgspec.json.decode(line))
        if address and not self._closing:
            self._obey(None)
