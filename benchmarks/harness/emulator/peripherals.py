"""An MPU6050, an HC-SR04 and a hobby servo on an emulated chip's pins."""

import struct

from benchmarks.harness.emulator.chip import CYCLES_PER_MS, edge
from firmware_protocol.protocol.messages import Fault
from firmware_protocol.reference import angles, ranging

CYCLES_PER_US = CYCLES_PER_MS // 1000
POWER, ASLEEP, RANGES, DATA, WHO_AM_I = 0x6B, 0x40, 0x1B, 0x3B, 0x75
SPARE_WATCHER = 3  # of the chip's four watchers of pulses
BURST_US, NO_ECHO_US = 460, 38_000


class Mpu6050:
    """It reads zeros until it is woken, and in the ranges that it has been given."""

    def __init__(self, chip, address):
        self.device = chip.add_i2c(address)
        self.device.registers[POWER] = ASLEEP

    def show(self, sample):
        device, registers = self.device, self.device.registers
        device.answers, device.stuck = (
            sample.fault != Fault.NO_SENSOR,
            sample.fault == Fault.STUCK_BUS,
        )
        registers[WHO_AM_I], awake = sample.identity, not registers[POWER] & ASLEEP
        rate, force = (2 ** (1 - (registers[RANGES + n] >> 3 & 3)) * awake for n in range(2))
        scaled = (
            [force * each for each in sample.values[:3]],
            [rate * each for each in sample.values[3:]],
        )
        words = (
            min(max(round(each), -32768), 32767) for each in (*scaled[0], -521 * awake, *scaled[1])
        )
        registers[DATA : DATA + 14] = struct.pack(">7h", *words)


class Echoes:
    """An HC-SR04's echo line. It stays low for READING_NO_SENSOR, as it does with no power."""

    def __init__(self):
        self.unplugged = False  # which leaves the line to the board's pull-up
        self.no_echo_us = NO_ECHO_US  # clones take longer
        self._heard, self._reading, self._due = 0, ranging.READING_NO_ECHO, []
        self._was_unplugged = False

    def levels(self, reading, triggers):
        """Each change in the next millisecond. The echo is of the last reading not pending."""
        self._reading = self._reading if reading == angles.READING_PENDING else reading
        answers = not (self._due or self.unplugged or self._reading == angles.READING_NO_SENSOR)
        if self.unplugged != self._was_unplugged:
            self._due, self._was_unplugged = [(0, self.unplugged)], self.unplugged
        elif triggers != self._heard and answers:
            is_heard = self._reading < angles.FULL_SCALE
            long_us = self._reading * ranging.ECHO_US if is_heard else self.no_echo_us
            self._due = [(BURST_US, True), (BURST_US + long_us, False)]
        self._heard, now = triggers, [each for each in self._due if each[0] < 1000]
        self._due = [(at_us - 1000, high) for at_us, high in self._due if at_us >= 1000]
        return now


class HcSr04(Echoes):
    def __init__(self, chip, trigger, echo):
        super().__init__()
        self.triggers, self._echo = chip.add_driver(SPARE_WATCHER, trigger, echo), echo
        chip.run(0, edge(0, echo, False))

    def edges(self, reading):
        levels = self.levels(reading, self.triggers.steps)
        return b"".join(edge(at_us * CYCLES_PER_US, self._echo, high) for at_us, high in levels)


class Servo:
    """simavr makes no PWM here, so a timer's pulse is read from its registers."""

    def __init__(self, chip, m, pin, signal):
        self.pulses, self._signal = chip.add_driver(m, pin, pin), signal

    @property
    def pulse_us(self):
        if not self._signal:
            return round(self.pulses.last_pulse_cycles / CYCLES_PER_US)
        signal = self._signal()
        return round(1e6 * signal.high / signal.rate_hz) if signal and signal.rate_hz else 0
