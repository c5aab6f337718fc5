"""A virtual rig as a port: time passes only while the host waits for bytes."""

import errno
import time

from firmware_protocol.onboard.program import Program
from runtime.rig import Rig, load_rig
from runtime.sinks import LOG
from sim.render.renderers import CannotRender, Viewer
from sim.render.worker import Pose
from sim.virtual.options import parse_options
from sim.virtual.rig import VirtualRig

WAIT_MS = FRAME_MS = 20
MOST_LAG_S = 0.5  # that a paced rig makes up, so that it does not race after its port lay unread


class VirtualPort:
    """Also the rig's operator. `paced` holds simulated time back to the clock, for watching."""

    virtual = True

    def __init__(self, rig: VirtualRig, paced: bool = False) -> None:
        self.rig, self.paced = rig, paced
        self.ask, self.done = rig.operator.ask, rig.operator.done
        self.stale_s = rig.to_host.delay_ms / 1000
        self._started_s = time.perf_counter() if paced else None

    def read(self, wait: bool) -> bytes:
        self._check_plug()
        data, give_up_ms = self.rig.read(), self.rig.now_ms + WAIT_MS
        while wait and not data and self.rig.now_ms < give_up_ms:
            self.rig.step()
            data = self.rig.read()
        if self._started_s is not None:
            due_s = time.perf_counter() - self.now_s()
            self._started_s = max(self._started_s, due_s - MOST_LAG_S)
            time.sleep(max(0.0, self._started_s - due_s))
        return data

    def write(self, data: bytes) -> None:
        self._check_plug()
        self.rig.write(data)

    def embed(self, program: Program) -> None:
        self.rig.embed(program)

    def now_s(self) -> float:
        return self.rig.now_ms / 1000

    def close(self) -> None:
        """There is nothing to let go of."""

    def _check_plug(self) -> None:
        if not self.rig.plugged_in:
            raise OSError(errno.EIO, "the virtual cable is unplugged")


class ViewedPort(VirtualPort):
    """Paced, with the rig in a window. Closing the window leaves the run going."""

    def __init__(self, rig: VirtualRig, window: Viewer) -> None:
        super().__init__(rig, paced=True)
        self._window, self._shown_ms = window, 0

    def read(self, wait: bool) -> bytes:
        if self.rig.now_ms >= self._shown_ms + FRAME_MS:
            self._shown_ms = self.rig.now_ms
            self._window.show(Pose(*self.rig.plant.appearance()))
        return super().read(wait)

    def close(self) -> None:
        self._window.close()


def open_virtual(rig: Rig, options: str) -> VirtualPort:
    parsed = parse_options(options, rig.settings)
    truth = load_rig(parsed.rig or rig)
    virtual = VirtualRig(truth, parsed.seed, parsed.faults)
    if parsed.view:
        try:
            return ViewedPort(virtual, Viewer(truth))
        except CannotRender as error:
            LOG.on_warning(f"The option view is skipped. {error}")
    return VirtualPort(virtual, parsed.paced)
