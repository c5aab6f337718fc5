"""The real firmware image on an emulated chip, in the shape of the Python `Board`."""

import functools
import pickle
import struct
from dataclasses import replace

from benchmarks.harness.emulator import peripherals
from benchmarks.harness.emulator.bridges import BridgeReader, is_driven_high, is_enabled, signal_at
from benchmarks.harness.emulator.chip import CYCLES_PER_MS, Chip, edge, flash_of
from firmware_protocol.protocol.integers import wrap
from firmware_protocol.protocol.wiring import CUSTOM
from firmware_protocol.reference import angles
from firmware_protocol.reference.stepping import RATE_SHIFT
from firmware_protocol.targets.avr.chips import CHIPS
from firmware_protocol.targets.build import build_image
from firmware_protocol.targets.registry import target_of

_LEVELS = ((0, 0), (1, 0), (1, 1), (0, 1))  # of A and B; counts rise while A leads
SUPPLY_MV, STATUS_REGISTER = 5000, 0x0B
SHIELD_ADDRESS, SHIELD_M1 = 0x60, (8, 10, 9)  # its channels for PWM, IN1 and IN2
SPI_TURN, SPI_ERROR = 1 << 14, 1 << 14
_images = {}


def image_for(wiring, program=None, standalone=None):
    """What `build_image` gives, built only once."""
    embedded = pickle.dumps((program, standalone))
    code = tuple(target_of(wiring).own_files().items())
    key = (wiring.board, wiring.fqbn, wiring.baud, wiring.fingerprint, wiring.start, embedded, code)
    if key not in _images:
        _images[key] = build_image(wiring, program, standalone)
    return _images[key]


def on_port(wiring):
    """The same board and pins, with the Arduino port for firmware."""
    return replace(wiring, board="arduino", fqbn=f"arduino:avr:{wiring.board}")


def chip_name(wiring):
    return wiring.fqbn.split(":")[2] if wiring.fqbn else wiring.board


class EmulatedBoard:
    """A `step` ends as the firmware's tick takes its sample.

    So the firmware acts on a sample early in the next step, and `outputs` shows the result one
    step later than the Python board does. Bytes take their time on the wire, both ways.

    A custom sensor is an AS5048A on SPI, and a custom motor is M1 of an Adafruit Motor Shield V2.
    """

    def __init__(self, wiring, chip=None):
        self.wiring, self._name = wiring, chip_name(wiring)
        self.chip = chip or Chip(CHIPS[self._name].mcu, flash_of(image_for(wiring).intel_hex))
        pins = CHIPS[self._name].pins
        self._encoders, self._wipers, self._magnetic, self._on_spi = {}, {}, None, None
        self.imu = wiring.imu and peripherals.Mpu6050(self.chip, wiring.imu.i2c_address)
        self.sonar, self.servos = None, {}
        for m, driver in wiring.servos.items():
            pin = driver.pins["pin"]
            signal = functools.partial(signal_at, self.chip.registers, CHIPS[self._name], pin)
            self.servos[m] = peripherals.Servo(self.chip, m, pins[pin], not wiring.fqbn and signal)
        for j, driver in enumerate(joint.driver for joint in wiring.joints):
            if not driver.fills_sample:
                continue
            if "echo" in driver.pins:
                self.sonar = peripherals.HcSr04(self.chip, *map(pins.get, driver.pins.values()))
                self._echoed = j
            elif driver.i2c_address:
                self._magnetic, self.as5600 = j, self.chip.add_i2c(driver.i2c_address)
                self.as5600.answers = False  # until it has an angle to give
            elif driver.name == CUSTOM:
                self._on_spi, self._spi = j, self.chip.add_spi()
            elif driver.analog:
                self._wipers[j] = int(driver.pins["pin"][1:])
            elif driver.pins:
                self._encoders[j] = tuple(map(pins.get, driver.pins.values()))
        self.drivers = {
            m: self.chip.add_driver(m, *(pins[motor.driver.pins[role]] for role in ("step", "dir")))
            for m, motor in enumerate(wiring.motors)
            if motor.driver.steps
        }
        self._steps_before = dict.fromkeys(self.drivers, 0)
        self._on_shield = [m for m, each in enumerate(wiring.motors) if each in wiring.custom]
        self.shield = self.chip.add_i2c(SHIELD_ADDRESS) if self._on_shield else None
        # Each one's bit, its pin, and its level while idle
        self._switches = [(bit, pins[name], not high) for bit, name, high in wiring.switches()]
        self._bridges = BridgeReader(self.chip.registers, replace(wiring, board=self._name))
        self._positions = [(0, 0)] * len(wiring.joints)  # each encoder's count and errors
        self._inputs = 0
        levels = [edge(0, pin, False) for encoder in self._encoders.values() for pin in encoder]
        levels += [edge(0, pin, idle) for _, pin, idle in self._switches]
        self.chip.run(0, b"".join(levels))
        self.chip.run_to_tick(bool(wiring.fqbn))

    @property
    def bridges(self):
        return self._bridges.read()

    @property
    def outputs(self):
        """A stepper's rate is that of its pulses in the last step."""
        outputs = [bridge.duty for bridge in self._bridges.read()[: len(self.wiring.motors)]]
        for m, driver in self.drivers.items():
            outputs[m] = driver.steps - self._steps_before[m] << RATE_SHIFT
        for m, servo in self.servos.items():
            outputs[m] = servo.pulse_us
        for m in self._on_shield:
            pwm, in1, in2 = map(self._shield_output, SHIELD_M1)
            outputs[m] = round(1000 * pwm * (in1 - in2)) * self._is_enabled(m)
        return outputs

    def _shield_output(self, channel):
        on, off = struct.unpack_from("<HH", self.shield.registers, 6 + 4 * channel)
        return 0 if off >= 4096 else 1 if on >= 4096 else (off - on) % 4096 / 4096

    def _is_enabled(self, m):
        pin = self.wiring.motors[m].driver.pins.get("enable")
        return not pin or is_driven_high(self.chip.registers, CHIPS[self._name].pins[pin])

    @property
    def holding(self):
        board, drivers = self._name, (motor.driver for motor in self.wiring.motors)
        return [each.steps and is_enabled(self.chip.registers, board, each) for each in drivers]

    def receive(self, data):
        self.chip.write(data)

    def transmit(self):
        return self.chip.read()

    def step(self, sample):
        edges = self._switch_edges(sample.inputs) if sample.inputs != self._inputs else b""
        positions = list(zip(sample.counts, sample.encoder_errors, strict=True))
        for j, pins in self._encoders.items():
            if (now := positions[j]) != (last := self._positions[j]):
                edges += _packed_edges(pins, *_move(last, now))
        self._positions, self._inputs = positions, sample.inputs
        for j, channel in self._wipers.items():  # simavr takes 1023 for the supply, not 1024
            self.chip.set_analog(channel, -(-(sample.counts[j] // 4) * SUPPLY_MV // 1023))
        if self.sonar:
            edges += self.sonar.edges(sample.counts[self._echoed])
        if sample.imu:
            self.imu.show(sample.imu)
        if self._magnetic is not None:
            self._set_as5600(sample.counts[self._magnetic])
        if (j := self._on_spi) is not None:  # mounted at any angle, and failing with an encoder
            word = (sample.counts[j] + 5000) % SPI_TURN | SPI_ERROR * (sample.encoder_errors[j] > 0)
            self._spi.value = word | word.bit_count() % 2 << 15
        for m, driver in self.drivers.items():
            self._steps_before[m] = driver.steps
        self.chip.run(CYCLES_PER_MS, edges)

    def _set_as5600(self, reading):
        sensor = self.as5600
        sensor.answers = reading != angles.READING_NO_SENSOR
        sensor.stuck = reading == angles.READING_STUCK_BUS
        found = reading != angles.READING_NO_MAGNET
        sensor.registers[STATUS_REGISTER] = 0x67 if found else 0x13  # with bits that mean nothing
        sensor.registers[STATUS_REGISTER + 1 : STATUS_REGISTER + 3] = (reading % 4096).to_bytes(2)

    def reset(self):
        self.chip.reset()
        self.chip.run_to_tick(bool(self.wiring.fqbn))

    def _switch_edges(self, inputs):
        return b"".join(
            edge(CYCLES_PER_MS // 2, pin, bool(inputs & bit) != idle)
            for bit, pin, idle in self._switches
            if (inputs ^ self._inputs) & bit
        )


def encoder_edges(pins, last, now):
    """Each one's cycle, pin, level and whether it is a glitch, between two counts and errors."""
    return _encoder_edges(pins, *_move(last, now))


def _move(last, now):
    return (last[0] + 2 * last[1]) % 4, now[0] - last[0], now[1] - last[1]


@functools.cache
def _packed_edges(*move):
    return b"".join(edge(*each) for each in _encoder_edges(*move))


@functools.cache
def _encoder_edges(pins, phase, counts, errors):
    """Spread evenly over the millisecond. An error is both lines changing at once."""
    counts, edges = wrap(int(counts), 16), []
    shifts = [2] * (errors & 0xFF) + [1 if counts > 0 else -1] * abs(counts)
    for i, shift in enumerate(shifts):
        cycle = (2 * i + 1) * CYCLES_PER_MS // (2 * len(shifts))
        before, phase = _LEVELS[phase], (phase + shift) % 4
        for pin, old, new in zip(pins, before, _LEVELS[phase], strict=True):
            if old != new:
                edges.append((cycle, pin, new, shift == 2))
    return edges
