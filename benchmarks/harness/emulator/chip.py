"""An emulated AVR: libsimavr, through the C files beside this one."""

import ctypes
import functools
import re
import struct
import subprocess
import tempfile
import weakref
from ctypes import POINTER, c_char_p, c_int, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from pathlib import Path

CYCLES_PER_MS = 16_000
_EDGE = struct.Struct("<IBBBB")


class Counters(ctypes.Structure):
    _fields_ = (
        ("cycle", c_uint64),
        ("slept_cycles", c_uint64),
        ("resets", c_uint32),
        ("overruns", c_uint32),  # bytes that the UART dropped
        ("stack_bytes", c_uint32),  # at its deepest
        ("bit_cycles", c_uint32),  # of the UART
        ("longest_step_cycles", c_uint32),  # from waking, or the last sample, to the next one's end
    )


class StepDriver(ctypes.Structure):
    _fields_ = (
        ("steps", c_int),
        ("shortest_pulse_cycles", c_uint32),
        ("shortest_setup_cycles", c_uint32),  # from a change of DIR to the next pulse
        ("last_pulse_cycles", c_uint32),
    )


class I2cDevice(ctypes.Structure):
    _fields_ = (
        ("registers", c_uint8 * 256),
        *((name, c_uint8) for name in ("answers", "pointer", "awaits_pointer", "stuck")),
    )


@functools.cache
def library():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chip.so"
        flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        sources = Path(__file__).parent.glob("*.c")
        subprocess.run(["gcc", *flags, *sources, "-lsimavr", "-lelf", "-o", path], check=True)
        shim = ctypes.CDLL(str(path))
    shim.chip_open.restype = shim.chip_data.restype = shim.chip_flash.restype = c_void_p
    shim.chip_open.argtypes = [c_char_p, c_char_p, c_uint32, c_uint32]
    shim.chip_run.argtypes = [c_void_p, c_uint32, c_char_p, c_int]
    shim.chip_counters.restype = POINTER(Counters)
    shim.chip_add_driver.restype = POINTER(StepDriver)
    shim.chip_add_i2c.restype = POINTER(I2cDevice)
    shim.chip_add_spi.restype = POINTER(c_uint16)
    return shim


def flash_of(intel_hex):
    """The bytes of flash that an Intel HEX file fills, from address zero."""
    flash, base = bytearray(), 0
    for digits in re.findall(r"^:(\w+)", intel_hex, re.MULTILINE):
        record = bytes.fromhex(digits)
        address, kind, data = base + int.from_bytes(record[1:3]), record[3], record[4:-1]
        if kind == 0:
            flash = flash.ljust(address + len(data), b"\xff")
            flash[address : address + len(data)] = data
        elif kind in (2, 4):
            base = int.from_bytes(data) << (4 if kind == 2 else 16)
    return bytes(flash)


def edge(cycle, pin, high, glitch=False):
    """A pin's new level, some cycles into a run. A glitch is one of two at the same instant."""
    return _EDGE.pack(cycle, ord(pin.port), pin.bit, high, glitch)


class Chip:
    def __init__(self, mcu, flash, reset_address=0):
        self._shim = library()
        self._chip = c_void_p(self._shim.chip_open(mcu.encode(), flash, len(flash), reset_address))
        weakref.finalize(self, self._shim.chip_close, self._chip)
        self._buffer = ctypes.create_string_buffer(1 << 16)
        data = (c_uint8 * 0x900).from_address(self._shim.chip_data(self._chip))
        self.registers = memoryview(data).cast("B")

    @property
    def counters(self):
        return self._shim.chip_counters(self._chip).contents

    def flash(self, size):
        return ctypes.string_at(self._shim.chip_flash(self._chip), size)

    def add_driver(self, m, step, direction):
        pins = (bytes([ord(pin.port), pin.bit]) for pin in (step, direction))
        return self._shim.chip_add_driver(self._chip, m, *pins).contents

    def add_i2c(self, address):
        return self._shim.chip_add_i2c(self._chip, address).contents

    def add_spi(self):
        """Gives the word that it answers each transfer with."""
        return self._shim.chip_add_spi(self._chip).contents

    def set_analog(self, channel, millivolts):
        self._shim.chip_set_analog(self._chip, channel, millivolts)

    def run(self, cycles, edges=b""):
        """`edges` joins what `edge` gives, in any order."""
        alive = self._shim.chip_run(self._chip, cycles, edges, len(edges) // _EDGE.size)
        assert alive, "the emulated chip crashed"

    def run_to_tick(self, is_port=False):
        started = self._shim.chip_run_to_tick(self._chip, 3000 * CYCLES_PER_MS, is_port)
        assert started, "the firmware did not start"

    def reset(self):
        self._shim.chip_reset(self._chip)

    def hang(self, interrupts_on=True):
        self._shim.chip_hang(self._chip, interrupts_on)

    def resume(self):
        self._shim.chip_resume(self._chip)

    def write(self, data):
        self._shim.chip_write(self._chip, bytes(data), len(data))

    def read(self):
        return self._buffer[: self._shim.chip_read(self._chip, self._buffer)]
