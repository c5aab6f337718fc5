"""The conversation with a board: greeting, acknowledged requests, and the stream of states."""

from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from firmware_protocol.protocol import messages
from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.integers import wrap
from firmware_protocol.protocol.messages import (
    PROTOCOL_VERSION,
    Hello,
    Request,
    Result,
    State,
    Timing,
)
from firmware_protocol.protocol.wiring import Wiring
from runtime.faults import CUSTOM_REBOOT, CUSTOM_SILENCE, RigFault
from runtime.link.ports import PORT_ERRORS, Port
from runtime.util import BadInput

BOOT_S = 3.0  # the longest that a board is deaf after a reset
CUSTOM_BOOT_S = 20.0  # a library may take seconds to begin, as SimpleFOC does
STALE_S = 0.28  # longer than a USB bridge can hold bytes, and shorter than a bootloader waits
RESEND_S = 0.12  # longer than any round trip that the command watchdog lets pass
ATTEMPTS = 10
_SILENCE = (
    "The port is silent: no board, or no firmware on it.\n"
    "Check it with `poise ports`, and flash the board with `poise flash`."
)
_PORT_SILENCE = (
    " If you have, check that board.fqbn's options put `Serial` on this port, that the motors' PWM "
    "leaves a timer free, and that no begin function of devices.cpp waits for ever."
)


class Link:
    def __init__(self, port: Port, wiring: Wiring) -> None:
        self._port, self._wiring = port, wiring
        self._codec = Codec(len(wiring.joints), len(wiring.motors), (*messages.TO_HOST, Timing))
        self._states: deque[State] = deque()
        self._acks: dict[int, int] = {}
        self._hello: Hello | None = None
        self._serial = 0
        self._bytes_heard = self._frames_heard = 0
        self._timing: Timing | None = None
        self.inertia: messages.Inertia | None = None  # the newest
        self._streaming = False
        self._newest_tick: int | None = None

    def greet(self) -> Hello:
        """Raises BadInput unless the board speaks this protocol and was flashed for this wiring."""
        self._drop_stale_bytes()
        # Listen first: bytes sent while it boots would hold a Mega in its bootloader.
        boot_s = CUSTOM_BOOT_S if self._wiring.custom else BOOT_S
        self._wait(lambda: self._frames_heard + self._codec.unknown_frames > 0, boot_s)
        for _ in range(ATTEMPTS):
            if self._hello is None:  # a board that did not reset has to be asked
                self.send(messages.Identify())
                self._wait(lambda: self._hello is not None, RESEND_S)
        if self._hello is None and self._bytes_heard:
            raise BadInput(
                f"The port sends bytes, but no frames: other firmware, or not {self._wiring.baud} "
                "baud.\nFlash the board with `poise flash`."
            )
        if self._hello is None:
            raise BadInput(_SILENCE + _PORT_SILENCE * bool(self._wiring.fqbn))
        if not messages.OLDEST_VERSION <= self._hello.protocol <= PROTOCOL_VERSION:
            raise BadInput(
                f"The board speaks protocol {self._hello.protocol}, and Poise speaks "
                f"{PROTOCOL_VERSION}; reflash it with `poise flash`."
            )
        if self._hello.wiring != self._wiring.fingerprint:
            raise BadInput(
                "The board was flashed for other wiring than this rig.toml's; "
                "reflash it with `poise flash`."
            )
        return self._hello

    def begin_stream(self) -> None:
        """Call once the board is configured. From then on, a Hello means that it has restarted."""
        self._streaming = True
        self._states.clear()
        self._newest_tick = None

    def post(self, request: Request) -> None:
        """Sends a request whose outcome the caller will see in the states."""
        self.send(replace(request, serial=0))

    def request(self, request: Request, attempts: int = ATTEMPTS) -> int:
        """Sends a request until it is acknowledged, and returns the board's Result."""
        self._serial = serial = self._serial % 255 + 1
        self._acks.pop(serial, None)
        for _ in range(attempts):
            self.send(replace(request, serial=serial))
            if self._wait(lambda: serial in self._acks, RESEND_S):
                return self._acks[serial]
        raise RigFault("link_lost")

    def insist(self, request: Request) -> None:
        if (result := self.request(request)) != Result.OK:
            raise RigFault("refused", f"{type(request).__name__}, result {result}")

    def self_test(self, hang: bool) -> Timing:
        self._timing = None
        for _ in range(ATTEMPTS):
            self.send(messages.SelfTest(hang))
            self._wait(lambda: self._timing is not None, RESEND_S)
            if self._timing:
                return self._timing
        raise RigFault("link_lost")

    def states(self) -> list[State]:
        """Every state since the last call, oldest first. Waits for one."""
        if self._states:
            self._receive(wait=False)
        # A board that reboots is silent at first, so only a long silence is a lost link.
        elif not self._wait(lambda: bool(self._states), BOOT_S):
            raise RigFault("link_lost", detail=CUSTOM_SILENCE * bool(self._wiring.custom))
        return self.unread_states()

    def unread_states(self) -> list[State]:
        states = list(self._states)
        self._states.clear()
        return states

    def _drop_stale_bytes(self) -> None:
        """Opening a port resets the board, but what it had sent by then may still be on its way."""
        end_s = self._port.now_s() + getattr(self._port, "stale_s", STALE_S)
        while self._port.now_s() < end_s:
            self._read(wait=True)
        self._read(wait=False)  # in case this process was held up

    def _wait(self, done: Callable[[], bool], timeout_s: float) -> bool:
        deadline_s = self._port.now_s() + timeout_s
        while not done():
            if self._port.now_s() >= deadline_s:
                return False
            self._receive(wait=True)
        return True

    def send(self, message: messages.Message) -> None:
        try:
            self._port.write(self._codec.encode(message))
        except PORT_ERRORS as error:
            raise RigFault("unplugged") from error

    def _read(self, wait: bool) -> bytes:
        try:
            return self._port.read(wait)
        except PORT_ERRORS as error:
            raise RigFault("unplugged") from error

    def _receive(self, wait: bool) -> None:
        data = self._read(wait)
        self._bytes_heard += len(data)
        for message in self._codec.decode(data):
            self._frames_heard += 1
            match message:
                case State():
                    tick = message.tick
                    if self._newest_tick is None or wrap(tick - self._newest_tick, 16) > 0:
                        self._newest_tick = tick
                        self._states.append(message)
                case messages.Ack():
                    self._acks[message.serial] = message.result
                case messages.Inertia():
                    self.inertia = message
                case Timing():
                    self._timing = message
                case Hello() if self._streaming:
                    raise RigFault("reboot", detail=CUSTOM_REBOOT * bool(self._wiring.custom))
                case Hello():
                    self._hello = message
