"""A wiring as the AVR layer sees it: ports, timers and interrupts.

Every word comes from Poise's own tables, and none from the user's files.
"""

from collections import defaultdict

from firmware_protocol.codegen.core_headers import defines, each, header
from firmware_protocol.protocol.wiring import Driver, Wiring
from firmware_protocol.targets.avr.chips import CHIPS, CLOCK_HZ, Chip
from firmware_protocol.targets.avr.timers import Timer, TimerPlan, plan_timers, uart_divisor


def pins_header(wiring: Wiring) -> str:
    chip, timers = CHIPS[wiring.board], plan_timers(wiring)
    if timers.poll:
        vectors, edge_setup = [_vector(timers.poll)], _periodic(timers.poll)
    else:
        vectors, edge_setup = _edge_interrupts(wiring, chip)
    sensors = {
        j: _device(j, joint.driver, chip, timers)
        for j, joint in enumerate(wiring.joints)
        if joint.driver.fills_sample
    }
    actuators = [
        f"{n}, {_device(m, driver, chip, timers)}" for n, (m, driver) in enumerate(wiring.bridges)
    ]
    edge_sensors = [sensors[j] for j, joint in enumerate(wiring.joints) if joint.driver.edges]
    outputs = [_pin(chip, pin) for _, driver in wiring.bridges for pin in driver.pins.values()]
    counted = [j.driver for j in wiring.joints if j.driver.edges or j.driver.rising_edge]
    own_vectors = [
        f"INT{chip.external_interrupts[joint.driver.pins[role]]}_vect, {sensors[j]}"
        for j, joint in enumerate(wiring.joints)
        if (role := joint.driver.rising_edge)
    ]
    tick = timers.tick.number
    lines = [
        f"#if !defined(__AVR_ATmega{chip.mcu.removeprefix('atmega').upper()}__) "
        f"|| F_CPU != {CLOCK_HZ}",
        f'#error "This sketch was written for a 16 MHz {wiring.board}; choose that board."',
        "#endif",
        f"#define UART_DIVISOR {uart_divisor(wiring.baud)}",
        f"#define BRIDGES {len(actuators)}",
        f"#define LED {_pin(chip, 'D13')}",
        f"#define TICK_VECTOR {_vector(timers.tick)}",
        f"#define TICK_COUNTER TCNT{tick}",
        f"#define TICK_IS_PENDING (TIFR{tick} & 1 << OCF{tick}A)",
        *(_imu(wiring.imu, chip) if wiring.imu else ()),
        *(f"#define EDGE_VECTOR {vector}" for vector in vectors[:1]),
        each("OTHER_EDGE_VECTOR", vectors[1:]),
        each("SENSOR", sensors.values()),
        each("EDGE_SENSOR", edge_sensors),
        each("OWN_VECTOR", own_vectors),
        each("PULLED_UP_PIN", (_pin(chip, pin) for d in counted for pin in d.input_pins)),
        each("SWITCH", (f"{b}, {_pin(chip, pin)}, {high:d}" for b, pin, high in wiring.switches())),
        each("ACTUATOR", actuators),
        each("SERVO", (_device(m, driver, chip, timers) for m, driver in wiring.servos.items())),
        each("OUTPUT_PIN", outputs),
        _start("TICK_TIMER", _periodic(timers.tick)),
        _start("PWM_TIMERS", [write for timer in timers.pwm.values() for write in _pwm(timer)]),
        _start("EDGE_INTERRUPTS", edge_setup),
        *(_steppers(wiring, chip, timers.step) if timers.step else ()),
    ]
    return header("pins", lines)


def _start(name: str, writes: list[str]) -> str:
    return f"#define START_{name}() ({', '.join(writes) or '(void)0'})"


def _pin(chip: Chip, name: str) -> str:
    return f"PIN({chip.pins[name].port}, {chip.pins[name].bit})"


def _device(index: int, driver: Driver, chip: Chip, timers: TimerPlan) -> str:
    """Its index, its driver's name, and the timers, pins and options that the driver takes."""
    channels = [chip.channels[driver.pins[role]] for role in driver.pwm]
    arguments = [
        f"CHANNEL({n}, {letter}, {timers.pwm[n].top}, {driver.inverted:d})"
        for n, letter in channels
    ]
    if driver.rising_edge:
        number = chip.external_interrupts[driver.pins[driver.rising_edge]]
        arguments += [f"INTERRUPT(EICR{'AB'[number // 4]}, {number})"]
    for role, pin in (driver.pins | (chip.i2c_pins if driver.i2c_address else {})).items():
        arguments += [pin.removeprefix("A") if role in driver.analog else _pin(chip, pin)]
    return ", ".join([str(index), driver.name, *arguments, *map(str, driver.options)])


def _imu(driver: Driver, chip: Chip) -> list[str]:
    pins = ", ".join(_pin(chip, pin) for pin in chip.i2c_pins.values())
    return defines({"IMU_ADDRESS": driver.i2c_address, "IMU_PINS": pins})


def _steppers(wiring: Wiring, chip: Chip, timer: Timer) -> list[str]:
    n, rows, pulses_us = timer.number, [], []
    for m, motor in enumerate(wiring.motors):
        if motor.driver.steps:
            pins, (enable_high, pulse_us) = motor.driver.pins, motor.driver.options
            names = pins["step"], pins["dir"], pins.get("enable", pins["dir"])
            row = m, motor.joint, *(_pin(chip, name) for name in names), int("enable" in pins)
            rows.append(", ".join(map(str, (*row, enable_high))))
            pulses_us.append(pulse_us)
    names_in_c = {"VECTOR": _vector(timer), "TOP": f"OCR{n}A", "COUNTER": f"TCNT{n}"}
    names_in_c |= {"FLAGS": f"TIFR{n}", "INTERRUPTS": f"TIMSK{n}", "INTERRUPT": f"(1 << OCIE{n}A)"}
    return [
        *defines({f"STEP_{name}": value for name, value in names_in_c.items()}),
        f"#define LONGEST_PULSE_US {max(pulses_us)}",
        each("STEPPER", rows),
        _start("STEP_TIMER", _periodic(timer)),
    ]


def _edge_interrupts(wiring: Wiring, chip: Chip) -> tuple[list[str], list[str]]:
    """The vectors that the encoders' edges raise, and the writes that enable them."""
    vectors: set[str] = set()
    registers: dict[str, int] = defaultdict(int)
    for name in wiring.edge_pins:
        if chip.pins[name].port not in chip.pin_change_groups:
            number = chip.external_interrupts[name]
            vectors.add(f"INT{number}_vect")
            registers["EICR" + "AB"[number // 4]] |= 1 << 2 * (number % 4)  # on either edge
            registers["EIMSK"] |= 1 << number
        else:
            group = chip.pin_change_groups[chip.pins[name].port]
            vectors.add(f"PCINT{group}_vect")
            registers[f"PCMSK{group}"] |= 1 << chip.pins[name].bit
            registers["PCICR"] |= 1 << group
    return sorted(vectors), [f"{name} = {value:#04x}" for name, value in sorted(registers.items())]


def _vector(timer: Timer) -> str:
    return f"TIMER{timer.number}_COMPA_vect"


def _periodic(timer: Timer) -> list[str]:
    """Counts to the top, interrupts, and starts again."""
    n = timer.number
    mode_a, mode_b = ("0", f"1 << WGM{n}2") if timer.is_wide else (f"1 << WGM{n}1", "0")
    return [
        f"TCCR{n}A = {mode_a}",
        f"OCR{n}A = {timer.top}",
        f"TCNT{n} = 0",
        f"TIMSK{n} = 1 << OCIE{n}A",
        f"TCCR{n}B = {mode_b} | {timer.clock_select}",
    ]


def _pwm(timer: Timer) -> list[str]:
    """Phase-correct, the only mode that reaches both no pulse at all and no gap at all."""
    n = timer.number
    if not timer.is_wide:
        return [f"TCCR{n}A = 1 << WGM{n}0", f"TCCR{n}B = {timer.clock_select}"]
    return [
        f"TCCR{n}A = 1 << WGM{n}1",
        f"TCCR{n}B = 1 << WGM{n}3",  # the top can be written only in a mode that uses it
        f"ICR{n} = {timer.top}",
        f"TCCR{n}B |= {timer.clock_select}",
    ]
