"""The AVR boards as a target, and the check of a wiring against what they can do."""

from pathlib import Path

from firmware_protocol.protocol.wiring import Wiring, WiringError
from firmware_protocol.targets.avr.budget import AvrBudget, slot_cycles
from firmware_protocol.targets.avr.chips import CHIPS, CLOCK_HZ
from firmware_protocol.targets.avr.pins_header import pins_header
from firmware_protocol.targets.avr.timers import plan_timers, poll_hz, uart_divisor
from firmware_protocol.targets.avr.toolchain import compile_sources, upload
from firmware_protocol.targets.target import Image, Target

MIN_BAUD, MAX_BAUD = 9600, 1_000_000
MAX_BAUD_ERROR = 0.025  # admits 115200, which is 2.1% off and what the bootloaders use
# Edges a second for one to four encoders, each with a motor: a margin below what
# benchmarks/firmware/edges.py measures. On the fastest links, edges that come together cost bytes.
_EDGE_CEILINGS = (120_000, 120_000, 100_000, 75_000)
_FAST_LINK_EDGE_CEILINGS = (110_000, 80_000, 25_000, 8000)
_FAST_LINK_BAUD = 500_000
_EDGES_PER_POLL = 0.7  # other interrupts delay some polls
# Of the processor's time, with no joints or motors to guard, and what each of those takes from it
_STEPPING_SHARE, _SHARE_PER_DEVICE = 0.68, 0.06
_MAX_ANALOG = 2  # that are converted within a millisecond, with time to spare
_RESERVED = {
    "D0": "carries the USB link",
    "D1": "carries the USB link",
    "D13": "is driven by the bootloader to blink the LED",
}


class AvrTarget(Target):
    BOARDS, PORT = tuple(CHIPS), "avr"
    # Arduino, Arduino.org, WCH (CH340), FTDI, Silicon Labs (CP210x), Prolific
    USB_VENDORS = (0x2341, 0x2A03, 0x1A86, 0x0403, 0x10C4, 0x067B)

    def check(self) -> None:
        _check_baud(self.wiring.baud)
        _check_pins(self.wiring)
        _check_sensors(self.wiring)
        plan_timers(self.wiring)

    def edge_ceiling_per_s(self) -> int:
        fast_link, polls_hz = self.wiring.baud > _FAST_LINK_BAUD, poll_hz(self.wiring)
        ceilings = _FAST_LINK_EDGE_CEILINGS if fast_link else _EDGE_CEILINGS
        steps = any(motor.driver.steps for motor in self.wiring.motors)
        ceiling = ceilings[len(self.wiring.joints) - 1] // (3 if steps else 1)
        return min(ceiling, round(_EDGES_PER_POLL * polls_hz)) if polls_hz else ceiling

    def step_ceiling_per_s(self) -> int:
        pulses_us = [motor.driver.options[1] for motor in self.wiring.motors if motor.driver.steps]
        devices = len(self.wiring.joints) + len(self.wiring.motors)
        share = (_STEPPING_SHARE - _SHARE_PER_DEVICE * devices) / (2 if poll_hz(self.wiring) else 1)
        return 1000 * int(share * CLOCK_HZ / slot_cycles(pulses_us) / 1000)

    def budget(self, period_ms: int, edges_per_s: float, steps_per_s: float) -> AvrBudget:
        return AvrBudget(self.wiring, period_ms, edges_per_s, steps_per_s)

    def pins_header(self) -> str:
        return pins_header(self.wiring)

    def compile(self, sources: Path) -> Image:
        return compile_sources(sources, self.wiring.board)

    def upload(self, image: Image, port: str) -> None:
        upload(image, self.wiring.board, port)


def _check_baud(baud: int) -> None:
    remedy = "use 57600, 115200, 250000, 500000 or 1000000"
    if not MIN_BAUD <= baud <= MAX_BAUD:
        raise WiringError(f"{baud} baud is outside {MIN_BAUD} to {MAX_BAUD}; {remedy}")
    error = abs(CLOCK_HZ / (8 * uart_divisor(baud)) / baud - 1)
    if error > MAX_BAUD_ERROR:
        raise WiringError(f"the board's clock would miss {baud} baud by {error:.1%}; {remedy}")


def check_addresses(wiring: Wiring) -> None:
    on_bus = [j for j in wiring.joints if j.driver.i2c_address and j.driver.fills_sample]
    if len({joint.driver.i2c_address for joint in on_bus}) < len(on_bus):
        raise WiringError(
            f"{' and '.join(joint.name for joint in on_bus)} have the same I2C address, and the "
            "board has one bus; give all but one another kind of sensor"
        )


def _check_sensors(wiring: Wiring) -> None:
    chip, users = CHIPS[wiring.board], {pin: user for user, pin in wiring.uses()}
    on_bus = [joint for joint in wiring.joints if joint.driver.i2c_address]
    check_addresses(wiring)
    for line, pin in chip.i2c_pins.items() if on_bus else ():
        if pin in users:
            raise WiringError(
                f"{users[pin]} is on {pin}, which is the {line} of joint {on_bus[0].name}'s "
                f"{on_bus[0].driver.name}; move it to another pin"
            )
    analog = [j.driver.pins[role] for j in wiring.joints for role in j.driver.analog]
    if len(analog) > _MAX_ANALOG:
        raise WiringError(f"the {wiring.board} reads at most {_MAX_ANALOG} analogue sensors")
    for pin in (pin for pin in analog if not pin.startswith("A")):
        raise WiringError(f'{users[pin]} is on {pin}, which is not analogue; use one such as "A1"')
    for driver in (joint.driver for joint in wiring.joints):
        pin = driver.pins.get(driver.rising_edge or "", "")
        if pin and pin not in chip.external_interrupts:
            raise WiringError(
                f"{users[pin]} is on {pin}, which has no interrupt of its own; "
                f"use {' or '.join(chip.external_interrupts)}, or x2 decoding"
            )


def _check_pins(wiring: Wiring) -> None:
    pins = CHIPS[wiring.board].pins
    for user, pin in wiring.uses():
        if pin not in pins:
            last = {name[0]: name for name in pins if name not in _RESERVED}
            raise WiringError(
                f"{user} is on {pin}, which is not a digital pin of the {wiring.board}; "
                f"use D2 to {last['D']} or A0 to {last['A']}"
            )
        if pin in _RESERVED:
            raise WiringError(f"{user} is on {pin}, which {_RESERVED[pin]}; move it to another pin")
