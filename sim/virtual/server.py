"""A virtual rig behind a real port, in real time, for a host in another process."""

import contextlib
import json
import os
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from runtime.link.ports import SERVED_ENDING
from runtime.robot.served import NOTE, note
from sim.virtual.operator import SimOperator
from sim.virtual.rig import VirtualRig

CHUNK_BYTES = 4096


class PtyEnd:
    def __init__(self) -> None:
        assert sys.platform != "win32"
        import tty

        # The host's end stays open here too, so that hosts may come and go.
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self.port = os.ttyname(self._theirs)

    def exchange(self, data: bytes) -> bytes:
        """Sends what it can and returns what has come, without waiting for either."""
        with contextlib.suppress(BlockingIOError):  # nobody is reading
            os.write(self._ours, data)
        with contextlib.suppress(BlockingIOError):
            return os.read(self._ours, CHUNK_BYTES)
        return b""

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._theirs)


class NamedPtyEnd(PtyEnd):
    """Under a name that tells the host that the rig is virtual."""

    def __init__(self) -> None:
        super().__init__()
        self._folder = tempfile.TemporaryDirectory()
        device, self.port = self.port, self._folder.name + SERVED_ENDING
        Path(self.port).symlink_to(device)

    def close(self) -> None:
        self._folder.cleanup()
        super().close()


class SocketEnd:
    """For Windows, which has no ptys. It listens on loopback only."""

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self._host: socket.socket | None = None
        self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}{SERVED_ENDING}"

    def exchange(self, data: bytes) -> bytes:
        try:
            if self._host is None:
                self._host, _ = self._listener.accept()
                self._host.setblocking(False)
                self._host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if data:
                self._host.send(data)
            if heard := self._host.recv(CHUNK_BYTES):
                return heard
        except BlockingIOError:
            return b""
        except ConnectionError:
            pass
        self._hang_up()
        return b""

    def close(self) -> None:
        self._hang_up()
        self._listener.close()

    def _hang_up(self) -> None:
        if self._host:
            self._host.close()
        self._host = None


class Hands:
    """Has the simulated operator do what the host's notes ask, and says when it is done."""

    def __init__(self, operator: SimOperator) -> None:
        self._operator = operator
        self._owed: object = None  # the number of a request
        self._held: list[dict[str, str]] = []  # the details of each `hold_upright`

    def take(self, heard: bytes) -> bytes:
        """Returns the rest, which is for the board."""
        for text in NOTE.findall(heard):
            with contextlib.suppress(ValueError, LookupError, TypeError):  # junk, or another rig's
                asked = json.loads(text)
                request, self._owed = asked["ask"], asked.get("number")
                if request not in ("release", "let_go"):
                    self._operator.ask(request, **asked["details"])
                    self._held += [asked["details"]] * (request == "hold_upright")
                else:
                    while self._held:
                        self._operator.ask("release", **self._held.pop())
        return NOTE.sub(b"", heard)

    def reply(self) -> bytes:
        if self._owed is None or not self._operator.done():
            return b""
        number, self._owed = self._owed, None
        return note(done=number)


def serve(rig: VirtualRig, end: PtyEnd | SocketEnd, keep_going: Callable[[], bool]) -> None:
    """Returns when told to, or when the rig is unplugged."""
    due_s, hands = time.perf_counter(), Hands(rig.operator)
    while keep_going() and rig.plugged_in:
        rig.step()
        rig.write(hands.take(end.exchange(rig.read() + hands.reply())))
        # Lost time is not made up: a burst of ticks would make the host look late.
        now_s = time.perf_counter()
        due_s = max(due_s + 0.001, now_s - 0.001)
        time.sleep(max(0.0, due_s - now_s))
