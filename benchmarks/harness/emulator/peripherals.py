"""An MPU6050, an HC-SR04 and a hobby servo on an emulated chip's pins."""

import struct

from benchmarks.harness.emulator.chip import CYCLES_PER_MS, edge
from firmware_protocol.protocol.messages import Fault
from firmware_protocol.reference import angles, ranging

CYCLES_PER_US = CYCLES_PER_MS // 1000
POWER, ASLEEP, RANGES, DATA, WHO_AM_I = 0x6B, 0x40, 0x1B, 0x3B, 0x75
SPARE_WATCHER = 3  # of the chip's four watchers of pulses
BURST_US, NO_ECHO_US = 460, 38_000
# Timer 1's control register, and for each of its pins the bit that connects it and its compare
TCCR1A, CHANNELS = 0x80, {"A": (0x80, 0x88), "B": (0x20, 0x8A)}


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


class HcSr04:
    def __init__(self, chip, trigger, echo):
        self._triggers, self._echo = chip.add_driver(SPARE_WATCHER, trigger, echo), echo
        self._heard, self._reading, self._due = 0, ranging.READING_NO_ECHO, []
        chip.run(0, edge(0, echo, False))

    def edges(self, reading):
        """Those of the next millisecond. The echo is of the last reading that was not pending."""
        self._reading = self._reading if reading == angles.READING_PENDING else reading
        if self._triggers.steps != self._heard and self._reading != angles.READING_NO_SENSOR:
            long_us = (
                NO_ECHO_US
                if self._reading >= angles.FULL_SCALE
                else self._reading * ranging.ECHO_US
            )
            self._due = [(BURST_US, True), (BURST_US + long_us, False)]
        self._heard, now = self._triggers.steps, [each for each in self._due if each[0] < 1000]
        self._due = [(at_us - 1000, high) for at_us, high in self._due if at_us >= 1000]
        return b"".join(edge(at_us * CYCLES_PER_US, self._echo, high) for at_us, high in now)


class Servo:
    """simavr makes no PWM here, so a timer's pulse is read from its registers."""

    def __init__(self, chip, m, pin, channel):
        self._registers, self._channel = chip.registers, channel
        self._pulses = chip.add_driver(m, pin, pin)

    @property
    def pulse_us(self):
        if not self._channel:
            return round(self._pulses.last_pulse_cycles / CYCLES_PER_US)
        connected, compare = CHANNELS[self._channel.letter]
        is_on = self._registers[TCCR1A] & connected
        return struct.unpack_from("<H", self._registers, compare)[0] if is_on else 0
