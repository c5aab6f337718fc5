"""The Arduino port, compiled for the host under ASan and UBSan against a test double of a core.

Each millisecond it is given the edges, the host's bytes and its sensors' readings, and answers with
each pin's state and its own bytes.
"""

import functools
import os
import struct
import subprocess
import tempfile
import weakref
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from benchmarks.harness.emulator.board import encoder_edges
from benchmarks.harness.emulator.bridges import Signal, bridge_of, every_driver
from benchmarks.harness.emulator.chip import CYCLES_PER_MS
from benchmarks.harness.emulator.peripherals import Echoes
from firmware_protocol.reference import angles
from firmware_protocol.reference.attitude import ImuSample
from firmware_protocol.reference.stepping import RATE_SHIFT
from firmware_protocol.targets.build import write_sources

HERE = Path(__file__).parent
# Each one's fqbn, its double, and any macro that sets it apart.
DOUBLES = {
    "leonardo": ("arduino:avr:leonardo", "avr"),
    "esp32": ("esp32:esp32:esp32s3:CDCOnBoot=cdc", "esp32"),
    "rp2040": ("rp2040:rp2040:rpipico", "rp2040"),
    "stm32": ("STMicroelectronics:stm32:GenF1:usb=CDCgen", "stm32"),
    "teensy": ("teensy:avr:teensy40", "teensy"),
    "r4-minima": ("arduino:renesas_uno:minima", "renesas"),
    "r4-wifi": ("arduino:renesas_uno:unor4wifi", "renesas", "-DNO_USB"),
    "samd": ("arduino:samd:mkrzero", "samd"),
}
HOST_READS, LOOP_HANGS, INTERRUPTS_HANG, TIMER_STOPS = 1, 2, 4, 8
RESET_STATUS = 3
HIGH, HZ, STEPS, PULSES, PULSE_US = _WORDS = range(5)  # of each pin, in an answer
_FLAGS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
]
# All that these would declare is in the double.
_EMPTY_HEADERS = """
    Wire.h avr/eeprom.h avr/sleep.h avr/wdt.h driver/ledc.h esp_random.h esp_task_wdt.h IWatchdog.h
    hardware/clocks.h hardware/pwm.h hardware/watchdog.h pico/time.h FspTimer.h WDT.h pwm.h
"""
_home = functools.cache(lambda: tempfile.TemporaryDirectory(prefix="poise-doubles-"))
_programs, _objects = {}, {}


def on_double(wiring, name):
    return replace(wiring, board="arduino", fqbn=DOUBLES[name][0])


def program_for(wiring):
    """Built only once. So is the portable core, for wirings that differ only in their board."""
    key = wiring.fqbn, wiring.fingerprint, wiring.folder
    if key not in _programs:
        folder = Path(tempfile.mkdtemp(dir=_home().name))
        write_sources(wiring, folder)
        for name in _EMPTY_HEADERS.split():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).touch()
        if wiring.fingerprint not in _objects:
            subprocess.run(["gcc", *_FLAGS, "-c", *folder.glob("core/*.c")], cwd=folder, check=True)
            _objects[wiring.fingerprint] = list(folder.glob("*.o"))
        _, double, *macros = next(each for each in DOUBLES.values() if each[0] == wiring.fqbn)
        sources = [HERE / "machine.cpp", folder / "arduino/main.cpp", *folder.glob("rig/*.cpp")]
        (folder / "all.cpp").write_text("\n".join(f'#include "{path}"' for path in sources))
        command = ["g++", "-std=gnu++20", *_FLAGS, "-Wno-volatile", "-I", HERE, "-I.", *macros]
        command += [f'-DCORE_DOUBLE="cores/{double}.h"', "all.cpp", *_objects[wiring.fingerprint]]
        subprocess.run([*command, "-o", "board"], cwd=folder, check=True)
        _programs[key] = folder / "board"
    return _programs[key]


def _number(pin):
    return int(pin[1:]) + 14 * pin.startswith("A")


class DoubleBoard:
    """In the shape of the Python `Board`, and as late as an `EmulatedBoard`."""

    def __init__(self, wiring):
        self.wiring, self.flags, self.resets = wiring, HOST_READS, 0
        self._pins = [pin for _, pin in wiring.uses()]
        self._answer = struct.Struct(f"<{len(_WORDS) * len(self._pins) + 1}iH")
        drivers = list(enumerate(joint.driver for joint in wiring.joints))
        self._encoders = {
            j: tuple(map(_number, d.pins.values())) for j, d in drivers if "b" in d.pins
        }
        self._readings = [
            next((j for j, d in drivers if d.name == name), None)
            for name in ("as5600", "potentiometer")
        ]
        self._sonars = {j: d.pins for j, d in drivers if "echo" in d.pins}
        self.sonar, self._imu = Echoes(), ImuSample()
        self._heard, self._said = b"", b""
        self._positions, self._inputs = [(0, 0)] * len(drivers), 0
        self._boot()

    def _boot(self):
        # It frees nothing, and the leak checker does not start in every container.
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([program_for(self.wiring)], **pipes, env=environment)
        weakref.finalize(self, self._process.communicate)
        self._words = self._words_before = ()
        self._exchange(self._switch_edges(self._inputs, -1), [2048, 2048])

    def _switch_edges(self, inputs, changed):
        switches = (each for each in self.wiring.switches() if changed & each[0])
        return [(500, _number(pin), bool(inputs & bit) == high) for bit, pin, high in switches]

    def _exchange(self, edges, readings):
        data = struct.pack("<5H", len(edges), len(self._heard), self.flags, *readings)
        data += struct.pack("<7h", *self._imu.values, self._imu.identity)
        data += b"".join(struct.pack("<HBB", *edge) for edge in sorted(edges))
        self._process.stdin.write(data + self._heard)
        self._process.stdin.flush()
        self._heard = b""
        if not (answer := self._process.stdout.read(self._answer.size)):
            assert self._process.wait() == RESET_STATUS, "the double has stopped; see its stderr"
            self.resets, self.flags = self.resets + 1, HOST_READS
            return self._boot()
        *words, count = self._answer.unpack(answer)
        self._words_before, self._words = self._words or words, words
        self._said += self._process.stdout.read(count)
        return None

    def step(self, sample):
        changed = sample.inputs ^ self._inputs
        edges = self._switch_edges(sample.inputs, changed) if changed else []
        positions = list(zip(sample.counts, sample.encoder_errors, strict=True))
        for j, pins in self._encoders.items():
            for cycle, pin, level, _ in encoder_edges(pins, self._positions[j], positions[j]):
                edges.append((1000 * cycle // CYCLES_PER_MS, pin, level))
        self._positions, self._inputs = positions, sample.inputs
        for j, pins in self._sonars.items():
            levels = self.sonar.levels(sample.counts[j], self.word(pins["trigger"], PULSES))
            edges += [(us, _number(pins["echo"]), high) for us, high in levels]
        on_bus, wiper = (0 if j is None else sample.counts[j] for j in self._readings)
        self._imu = sample.imu or self._imu
        if self._imu.fault:
            on_bus = getattr(angles, f"READING_{self._imu.fault.name}")
        self._exchange(edges, [on_bus, wiper])

    def receive(self, data):
        self._heard += data

    def transmit(self):
        said, self._said = self._said, b""
        return said

    def signal(self, pin):
        high, hz = self.word(pin, HIGH), self.word(pin, HZ)
        return None if high < 0 else Signal(high / 1000, hz)

    def word(self, pin, which, words=None):
        return (words or self._words)[len(_WORDS) * self._pins.index(pin) + which]

    def _steps(self, driver, words):
        return self.word(driver.pins["step"], STEPS, words)

    @property
    def bridges(self):
        return [bridge_of(driver, self.signal) for driver in every_driver(self.wiring)]

    @property
    def drivers(self):
        steppers = {
            m: each.driver for m, each in enumerate(self.wiring.motors) if each.driver.steps
        }
        return {m: SimpleNamespace(steps=self._steps(d, self._words)) for m, d in steppers.items()}

    @property
    def outputs(self):
        return [self._output(motor.driver) for motor in self.wiring.motors]

    def _output(self, driver):
        if driver.steps:
            made = self._steps(driver, self._words) - self._steps(driver, self._words_before)
            return made << RATE_SHIFT
        if driver.servo:
            return self.word(driver.pins["pin"], PULSE_US)
        if driver.pwm:
            return bridge_of(driver, self.signal).duty
        return self._words[-1] * all(self.signal(pin).high for pin in driver.pins.values())

    @property
    def holding(self):
        drivers = (motor.driver for motor in self.wiring.motors)
        return [d.steps and self.signal(d.pins["enable"]).high == d.options[0] for d in drivers]
