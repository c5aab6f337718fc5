"""What a bridge would do, given the chip's port and timer registers.

Addresses and truth tables are the data sheets'. simavr makes no usable edges in the phase-correct
modes, so PWM is read from the registers.
"""

from functools import partial
from operator import itemgetter
from typing import NamedTuple

from firmware_protocol.targets.avr.chips import CHIPS, CLOCK_HZ

_PIN_REGISTERS = {port: 0x20 + 3 * i for i, port in enumerate("ABCDEFG")}
_PIN_REGISTERS |= {port: 0x100 + 3 * i for i, port in enumerate("HJKL")}
_CONTROL_REGISTERS = {0: 0x44, 1: 0x80, 2: 0xB0, 3: 0x90, 4: 0xA0, 5: 0x120}
_TIMER_BYTES = 14  # from a timer's control register to its last compare register


class Signal(NamedTuple):
    high: float  # the part of the time
    rate_hz: float = 0


class Bridge(NamedTuple):
    duty: int
    between_pulses: str  # "brake" or "coast"; "floating" while the chip does not drive its pins
    rate_hz: float = 0


class BridgeReader:
    """Reads a wiring's bridges, and decodes each state of their registers only once."""

    def __init__(self, registers, wiring):
        self._registers, self._wiring, self._decoded = registers, wiring, {}
        chip, addresses = CHIPS[wiring.board], {_PIN_REGISTERS["B"] + 1}  # as there must be one
        self._drivers = every_driver(wiring)
        for name in (name for driver in self._drivers for name in driver.pins.values()):
            port = _PIN_REGISTERS[chip.pins[name].port]
            addresses |= {port + 1, port + 2}
            if name in chip.channels:
                base = _CONTROL_REGISTERS[chip.channels[name].timer]
                addresses |= set(range(base, base + _TIMER_BYTES))
        self._state_of = itemgetter(*addresses)

    def read(self):
        state = self._state_of(self._registers)
        if state not in self._decoded:
            signal = partial(signal_at, self._registers, CHIPS[self._wiring.board])
            self._decoded[state] = [bridge_of(driver, signal) for driver in self._drivers]
        return self._decoded[state]


def every_driver(wiring):
    """Each motor's own, and then those that follow them."""
    return [m.driver for m in wiring.motors] + [d for m in wiring.motors for d in m.followers]


def pulled_up(registers, pin):
    direction, output = _port_bits(registers, pin)
    return bool(output and not direction)


def is_driven_high(registers, pin):
    return all(_port_bits(registers, pin))


def is_enabled(registers, board, driver):
    """Of a stepper's driver. One whose enable is not driven is on."""
    if "enable" not in driver.pins:
        return True
    direction, output = _port_bits(registers, CHIPS[board].pins[driver.pins["enable"]])
    return not direction or output == driver.options[0]


def bridge_of(driver, signal_of):
    """`signal_of` gives a pin's Signal, or None while it floats."""
    if not driver.pwm or driver.servo:
        return Bridge(0, "brake")
    signals = {role: signal_of(pin) for role, pin in driver.pins.items()}
    if None in signals.values():
        return Bridge(0, "floating")
    high = {role: signal.high for role, signal in signals.items()}
    high |= {role: 1 - high[role] for role in driver.pwm if driver.inverted}
    if driver.name == "pwm_dir":
        duty, brakes = high["pwm"] * (2 * high["dir"] - 1), True
    elif driver.name == "two_pwm":
        duty, brakes = high["in1"] - high["in2"], 1 in high.values()
    else:
        duty = high["pwm"] * (high["in1"] - high["in2"])
        if driver.name == "tb6612":
            brakes = high["in1"] or high["in2"]
        else:
            brakes = high["pwm"] == 1 and high["in1"] == high["in2"]
    rate_hz = max(signal.rate_hz for signal in signals.values())
    return Bridge(round(1000 * duty), "brake" if brakes else "coast", rate_hz)


def _port_bits(registers, pin):
    address = _PIN_REGISTERS[pin.port]
    return registers[address + 1] >> pin.bit & 1, registers[address + 2] >> pin.bit & 1


def signal_at(registers, chip, name):
    direction, output = _port_bits(registers, chip.pins[name])
    if not direction:
        return None
    if name in chip.channels:
        timer, index = chip.channels[name].timer, "ABC".index(chip.channels[name].letter)
        connection = registers[_CONTROL_REGISTERS[timer]] >> (6 - 2 * index) & 3
        if connection:
            assert connection == 2, "only non-inverting PWM is decoded"
            return _pwm(registers, timer, index)
    return Signal(output)


def _pwm(registers, timer, index):
    base = _CONTROL_REGISTERS[timer]
    mode = registers[base] & 3 | registers[base + 1] >> 1 & 12
    prescalers = (0, 1, 8, 32, 64, 128, 256, 1024) if timer == 2 else (0, 1, 8, 64, 256, 1024)
    if (timer, mode) == (0, 3):  # fast PWM, as the Arduino core leaves it for millis()
        return Signal((registers[base + 3 + index] + 1) / 256, CLOCK_HZ / 64 / 256)
    if timer in (0, 2):
        assert mode == 1, "only phase-correct PWM is decoded"
        top, compare = 255, registers[base + 3 + index]
    else:
        assert mode == 10, "only phase-correct PWM up to ICR is decoded"
        top, compare = (
            registers[a] | registers[a + 1] << 8 for a in (base + 6, base + 8 + 2 * index)
        )
    return Signal(min(compare / top, 1), CLOCK_HZ / (2 * top * prescalers[registers[base + 1] & 7]))
