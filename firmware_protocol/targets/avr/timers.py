"""Shares a chip's timers among the bridges' PWM, step pulses, the tick and polled encoders."""

from typing import NamedTuple

from firmware_protocol.protocol.wiring import MotorWiring, Wiring, WiringError
from firmware_protocol.targets.avr.chips import CHIPS, CLOCK_HZ

TICK_HZ = 1000
_EIGHT_BIT_TIMERS = (0, 2)


class Timer(NamedTuple):
    number: int
    prescaler: int
    top: int

    @property
    def is_wide(self) -> bool:
        return self.number not in _EIGHT_BIT_TIMERS

    @property
    def clock_select(self) -> int:
        return _prescalers(self.number).index(self.prescaler) + 1


class TimerPlan(NamedTuple):
    pwm: dict[int, Timer]  # by number
    tick: Timer
    poll: Timer | None  # only where an encoder's pin has no interrupt
    step: Timer | None


def poll_hz(wiring: Wiring) -> int | None:
    """How often the encoders are read, unless all their pins have interrupts."""
    chip = CHIPS[wiring.board]
    if all(chip.interrupts_on(pin) for pin in wiring.edge_pins):
        return None
    return 80_000 if len(wiring.joints) <= 2 else 50_000  # leaves the main loop half the time


def plan_timers(wiring: Wiring) -> TimerPlan:
    pwm = _pwm_timers(wiring)
    free = [number for number in CHIPS[wiring.board].timers if number not in pwm]
    polls_hz = poll_hz(wiring)
    steps = any(motor.driver.steps for motor in wiring.motors)
    if len(free) < 1 + bool(polls_hz) + steps:
        raise WiringError(
            f"the motors' PWM pins take timers that the {wiring.board} needs for its own clock; "
            f"move them onto pins that share a timer: {_pins_by_timer(wiring.board)}"
        )
    poll = Timer(free.pop(0), 8, CLOCK_HZ // 8 // polls_hz - 1) if polls_hz else None
    step = Timer(free.pop(0), 8, 255) if steps else None
    return TimerPlan(pwm, Timer(free[0], 64, CLOCK_HZ // 64 // TICK_HZ - 1), poll, step)


def _pwm_timers(wiring: Wiring) -> dict[int, Timer]:
    timers: dict[int, Timer] = {}
    owners: dict[int, MotorWiring] = {}
    channels = CHIPS[wiring.board].channels
    for m, driver in (*wiring.bridges, *wiring.servos.items()):
        motor = wiring.motors[m]
        for role in driver.pwm:
            if (pin := driver.pins[role]) not in channels:
                raise WiringError(
                    f"motor {motor.name}'s {role} is on {pin}, which has no PWM on the "
                    f"{wiring.board}; use one of {', '.join(channels)}"
                )
            number = channels[pin].timer
            if driver.servo and number in _EIGHT_BIT_TIMERS:
                fine = (
                    name for name, each in channels.items() if each.timer not in _EIGHT_BIT_TIMERS
                )
                raise WiringError(
                    f"motor {motor.name}'s {role} is on {pin}, whose timer is too coarse for a "
                    f"servo; use one of {', '.join(fine)}"
                )
            timer = _phase_correct(number, motor.driver.pwm_hz)
            owner = owners.setdefault(number, motor)
            if timers.setdefault(number, timer) != timer:
                raise WiringError(
                    f"motor {motor.name}'s {role} ({pin}) shares a timer with motor {owner.name}, "
                    f"but {motor.driver.name} and {owner.driver.name} need different PWM rates; "
                    f"move it to another of these groups: {_pins_by_timer(wiring.board)}"
                )
    return timers


def _phase_correct(number: int, pwm_hz: int) -> Timer:
    """A period counts up and down. An 8-bit timer gets as near the rate as it can, from below."""
    half_period = CLOCK_HZ // (2 * pwm_hz)
    if number not in _EIGHT_BIT_TIMERS:
        prescaler = 1 if half_period < 1 << 16 else 8  # with which a servo's counts in microseconds
        return Timer(number, prescaler, half_period // prescaler)
    return Timer(number, min(p for p in _prescalers(number) if p * 255 >= half_period), 255)


def _prescalers(number: int) -> tuple[int, ...]:
    return (1, 8, 32, 64, 128, 256, 1024) if number == 2 else (1, 8, 64, 256, 1024)


def _pins_by_timer(board: str) -> str:
    groups: dict[int, list[str]] = {}
    for pin, channel in CHIPS[board].channels.items():
        groups.setdefault(channel.timer, []).append(pin)
    return ", ".join("/".join(pins) for pins in groups.values())


def uart_divisor(baud: int) -> int:
    """A bit lasts eight times this many clock cycles."""
    if baud == 57_600:  # for which a genuine Uno's or Mega's USB chip makes 58,824
        return 34
    return round(CLOCK_HZ / (8 * baud))
