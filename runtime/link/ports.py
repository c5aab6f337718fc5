"""Finding and opening ports, and saying why one will not open."""

import contextlib
import errno
import os
import select
import socket
import struct
import sys
import time
from importlib.metadata import entry_points
from pathlib import Path
from typing import Protocol, runtime_checkable

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from firmware_protocol.onboard.program import Program
from firmware_protocol.protocol.framing import MAX_FRAME_BYTES
from firmware_protocol.targets.registry import LOOKALIKES, TARGETS
from firmware_protocol.targets.target import DRIVER_REMEDY
from runtime.rig import Rig
from runtime.rig.calibration import CALIBRATION_FILE
from runtime.rig.loader import as_real, is_from_virtual
from runtime.util import BadInput, one_line, spelled
from runtime.util.extras import needing_extra

# pyserial's own errors are OSErrors. After an unplug it also lets termios.error through.
PORT_ERRORS: tuple[type[Exception], ...] = (OSError,)
if sys.platform != "win32":
    import fcntl
    import termios

    PORT_ERRORS += (termios.error,)

READ_TIMEOUT_S = 0.02  # set once: on Windows, changing it can lose bytes
WRITE_TIMEOUT_S = 0.05
MAX_READ_BYTES = 1 << 16
SERVED_ENDING = "/poise-virtual"  # of the name of each port that `poise virtual` serves
COMMON_BAUD = 115_200  # which every system takes
IOSSDATALAT = 0x80085400  # macOS's request to set a port's latency, from IOKit/serial/ioss.h
BOARD_VENDORS = {vendor for target in TARGETS for vendor in target.USB_VENDORS}


class Port(Protocol):
    """Raises one of PORT_ERRORS once it is unplugged.

    One that knows for how long bytes from before its opening can come says so in `stale_s`.
    """

    def read(self, wait: bool) -> bytes:
        """All that has arrived. With `wait`, it blocks briefly if that is nothing."""

    def write(self, data: bytes) -> None: ...

    def now_s(self) -> float:
        """The clock for time-outs, which for a virtual port is simulated time."""

    def close(self) -> None: ...


@runtime_checkable
class Flashable(Protocol):
    """A port whose board can be given a policy with no bootloader, as a virtual one can."""

    def embed(self, program: Program) -> None: ...


class SerialPort:
    def __init__(self, name: str, baud: int) -> None:
        self.virtual = not is_real(name)
        try:
            self._serial = serial.serial_for_url(
                name, baud, timeout=READ_TIMEOUT_S, write_timeout=WRITE_TIMEOUT_S, exclusive=True
            )
        except Exception as error:  # each URL handler has errors of its own
            raise BadInput(f"Cannot open {name}: {_cause_and_remedy(error, baud)}") from error
        # An FTDI bridge otherwise holds bytes for 16 ms. Windows cannot ask; drivers may refuse.
        with contextlib.suppress(AttributeError, NotImplementedError, ValueError, *PORT_ERRORS):
            if sys.platform == "darwin":
                fcntl.ioctl(self._serial.fileno(), IOSSDATALAT, struct.pack("Q", 1))
            elif sys.platform == "linux":
                self._serial.set_low_latency_mode(True)
        if name.lower().startswith("socket://"):
            with socket.fromfd(self._serial.fileno(), socket.AF_INET, socket.SOCK_STREAM) as twin:
                twin.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # pyserial reads and writes with eight system calls a tick, where a device needs three.
        self._direct = os.name == "posix" and type(self._serial) is serial.Serial

    def read(self, wait: bool) -> bytes:
        if self._direct:
            return _read_device(self._serial.fileno(), READ_TIMEOUT_S if wait else 0.0)
        data = bytearray(self._serial.read(1) if wait else b"")
        while len(data) < MAX_READ_BYTES and (waiting := self._serial.in_waiting):
            data += self._serial.read(waiting)  # again, because socket:// only ever reports 1
        return bytes(data)

    def write(self, data: bytes) -> None:
        if self._direct and not (data := _unwritten(self._serial.fileno(), data)):
            return
        # A frame that cannot leave is a lost frame, which the board's watchdog deals with.
        with contextlib.suppress(serial.SerialTimeoutException):
            self._serial.write(data)

    def now_s(self) -> float:
        return time.perf_counter()  # monotonic() is too coarse on Windows

    def close(self) -> None:
        with contextlib.suppress(*PORT_ERRORS):
            self._serial.close()


def _read_device(device: int, timeout_s: float) -> bytes:
    data = b""
    while len(data) < MAX_READ_BYTES and select.select([device], [], [], timeout_s)[0]:
        try:
            piece = os.read(device, MAX_READ_BYTES)
        except BlockingIOError:
            break
        if not piece:
            raise serial.SerialException("the device is ready but empty, as when it is unplugged")
        data, timeout_s = data + piece, 0.0
        if len(piece) <= MAX_FRAME_BYTES:  # only a backlog can outgrow one read
            break
    return data


def _unwritten(device: int, data: bytes) -> bytes:
    """Writes as much as the device takes at once, and returns the rest."""
    try:
        return data[os.write(device, data) :]
    except BlockingIOError:
        return data


def is_virtual(name: str | None) -> bool:
    return (name or "").partition(":")[0].lower() == "virtual"


def paced(name: str | None) -> str | None:
    """The same port, but a virtual one keeps to the clock."""
    return name + (",paced" if ":" in name else ":paced") if name and is_virtual(name) else name


def is_real(name: str | None) -> bool:
    """Any port may have a real rig behind it, unless its name says otherwise."""
    return not (is_virtual(name) or (name or "").endswith(SERVED_ENDING))


def rig_on(name: str | None, rig: Rig) -> Rig:
    """What is known of the rig behind this port."""
    return as_real(rig) if is_real(name) else rig


def open_port(name: str | None, rig: Rig) -> Port:
    """`name` is a device, a pyserial URL, `virtual[:OPTIONS]`, or None for the only board."""
    if name and is_virtual(name):
        with needing_extra("The virtual port"):
            opener = entry_points(group="poise.ports")["virtual"].load()
        return opener(rig, name.partition(":")[2])
    name = name or only_board()
    if not rig.settings.board.fqbn:
        refuse_lookalike(name)
    return SerialPort(name, rig.settings.board.baud)


def open_to_run(name: str | None, rig: Rig, uncalibrated: bool) -> Port:
    """Refuses a real rig whose directions nobody has measured or vouched for."""
    port = open_port(name, rig)  # first, as a missing port is the more useful news
    if needs_calibration(name, rig) and not uncalibrated:
        port.close()
        raise BadInput(uncalibrated_message(rig))
    return port


def needs_calibration(name: str | None, rig: Rig) -> bool:
    return not (rig.calibrated or is_virtual(name))


def uncalibrated_message(
    rig: Rig, otherwise: str = "or pass --uncalibrated to trust rig.toml"
) -> str:
    lack = "has no calibration.json with all its directions and scales"
    if rig.settings.board.fqbn:
        lack += ", and the proof of this board"
    if not rig.virtual and is_from_virtual(Path(rig.folder or "", CALIBRATION_FILE)):
        lack = "has only a virtual rig's directions and scales in its calibration.json"
    return f"The rig {rig.name} {lack}.\nMeasure them with `poise calibrate`, {otherwise}."


def likely_boards() -> list[ListPortInfo]:
    return sorted(port for port in list_ports.comports() if port.vid in BOARD_VENDORS)


def only_board() -> str:
    devices = [port.device for port in likely_boards()]
    how = spelled("--port", "the argument `port`")
    if not devices:
        raise BadInput(f"No board is attached; plug one in, or name a port with {how}.")
    if len(devices) > 1:
        raise BadInput(f"Several boards are attached ({', '.join(devices)}); choose with {how}.")
    return devices[0]


def unsupported_model(board: ListPortInfo) -> str | None:
    """The name of a board that looks like an Uno or a Nano, but needs the Arduino port."""
    return LOOKALIKES.get((board.vid or 0, board.pid or 0), (None,))[0]


def refuse_lookalike(name: str) -> None:
    for board in list_ports.comports():
        model, fqbn = LOOKALIKES.get((board.vid or 0, board.pid or 0), (None, None))
        if model and (name.upper() == board.device or os.path.realpath(name) == board.device):
            raise BadInput(
                f"{name} is an Arduino {model}, which has another chip than board.type says.\n"
                f'In rig.toml\'s [board], set type = "arduino" and fqbn = "{fqbn}".'
            )


def _refuses_baud(error: Exception) -> bool:
    if isinstance(error, serial.SerialException):
        return str(error).endswith("None, 87)")  # Windows' "the parameter is incorrect"
    return "baud" in str(error) or error.args[:1] in ((errno.EINVAL,), (errno.ENOTTY,))


def _cause_and_remedy(error: Exception, baud: int) -> str:
    # On Windows the code is only in the text, and a port that is in use reads as "access denied".
    code, text = getattr(error, "errno", None), str(error)
    if code == errno.ENOENT or "FileNotFoundError" in text:
        remedy = "Plug the board in, and look for it with `poise ports`."
        if sys.platform == "linux":
            remedy += " If it shows briefly and vanishes, brltty has taken it: remove brltty."
        return f"there is no such port.\n{remedy}"
    if text.endswith("None, 31)"):  # "not functioning", which Python calls a PermissionError too
        return f"its driver has failed (Windows error 31).\n{DRIVER_REMEDY}."
    if baud != COMMON_BAUD and _refuses_baud(error):
        return (
            f"this system refuses {baud} baud.\n"
            f"Set board.baud to {COMMON_BAUD} in rig.toml, and run `poise flash`."
        )
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in text:
        return "it is in use. Close the serial monitor or other program that has it."
    if code == errno.EACCES:
        return "permission denied. Join its group (`sudo usermod -aG dialout $USER`); log in again."
    return f"{one_line(error)}. Name a serial port, a pyserial URL or `virtual`."
