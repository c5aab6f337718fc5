"""A wiring as the Arduino port sees it. The only words of the user's are checked names."""

from firmware_protocol.codegen.core_headers import defines, each, header
from firmware_protocol.protocol.wiring import CUSTOM, Driver, JointWiring, PrintedPin, Wiring
from firmware_protocol.targets.arduino.cores import AVR, ESP32, RP2040, UNKNOWN, core_of

SLOTS_PER_MS = (50, 40, 25, 20, 10, 5)  # each a whole number of microseconds long
PULSES_PER_SLOT = 4  # the timer's handler waits out a pulse
# An AVR with more joints and motors than this, counting twice those it waits for, is crowded.
AVR_ROOMY_LOAD = 5


def slots_per_ms(wiring: Wiring) -> int:
    if not (pulse_us := _longest_pulse_us(wiring)):
        return 1
    most = min(core_of(wiring.fqbn).slots_per_ms, 1000 // (PULSES_PER_SLOT * pulse_us))
    waits = len(wiring.custom) + sum(bool(joint.driver.reading) for joint in wiring.joints)
    load = len(wiring.joints) + len(wiring.motors) + waits
    if core_of(wiring.fqbn) == AVR and load > AVR_ROOMY_LOAD:
        return SLOTS_PER_MS[-1]
    return next(slots for slots in SLOTS_PER_MS if slots <= most)


def pins_header(wiring: Wiring, own_core: bool, has_service: bool) -> str:
    def pin(name: str) -> str:
        labelled = isinstance(name, PrintedPin) and core_of(wiring.fqbn) in (ESP32, RP2040, UNKNOWN)
        return name if labelled else name.removeprefix("D")

    def row(*values: object, driver: Driver) -> str:
        return ", ".join(map(str, (*values, *map(pin, driver.pins.values()))))

    def enable(driver: Driver) -> str:
        return f"{pin(driver.pins['enable'])}, 1" if "enable" in driver.pins else "0, 0"

    joints, motors = list(enumerate(wiring.joints)), list(enumerate(wiring.motors))
    sensors = {
        j: joint.driver
        for j, joint in joints
        if joint.driver.name != CUSTOM and joint.driver.fills_sample
    }
    rows = {j: row(j, driver.name, driver=driver) for j, driver in sensors.items()}
    encoders = {j: driver for j, driver in sensors.items() if driver.edges or driver.rising_edge}
    edge_pins = [
        d.pins[role] for d in encoders.values() for role in d.edges or [d.rising_edge or ""]
    ]
    bridges = [
        row(m, d.name, f"(Pwm{{{d.pwm_hz}, {d.inverted:d}}})", driver=d) for m, d in wiring.bridges
    ]
    steppers = [
        f"{m}, {motor.joint}, {pin(d.pins['step'])}, {pin(d.pins['dir'])}, {enable(d)}, "
        f"{d.options[0]}"
        for m, motor in motors
        if (d := motor.driver).steps
    ]
    custom_motors = [
        f"{m}, {motor.joint}, {motor.name}, {enable(motor.driver)}"
        for m, motor in motors
        if motor in wiring.custom
    ]
    served = [
        wiring.joints.index(d) if isinstance(d, JointWiring) else d.joint for d in wiring.custom
    ]
    slow = [j for j, driver in sensors.items() if driver.reading or driver.estimate]
    values = {
        "BAUD": wiring.baud,
        "SLOTS_PER_MS": slots_per_ms(wiring),
        "LONGEST_PULSE_US": _longest_pulse_us(wiring),
        "IMU_ADDRESS": wiring.imu.i2c_address if wiring.imu else 0,
        "OWN_CORE": int(own_core),
        "HAS_CUSTOM": int(bool(served)),
        "HAS_SERVICE": int(has_service),
        "SERVED_JOINT": served[-1] if served else 0,
    }
    lines = [
        *defines({f"POISE_{name}": value for name, value in values.items()}),
        each("PIN", (pin(name) for _, name in wiring.uses())),
        each("PULLED_UP_PIN", (pin(name) for d in encoders.values() for name in d.input_pins)),
        each("EDGE_PIN", map(pin, edge_pins)),
        each("SWITCH", (f"{bit}, {pin(name)}, {high:d}" for bit, name, high in wiring.switches())),
        each("COUNTER", (rows[j] for j in sensors if j not in slow)),
        each("EDGE_SENSOR", (rows[j] for j in encoders)),
        each("ABSOLUTE_SENSOR", map(rows.__getitem__, slow)),
        each(
            "CUSTOM_SENSOR", (f"{j}, {joint.name}" for j, joint in joints if joint in wiring.custom)
        ),
        each("BRIDGE", bridges),
        each("SERVO", (row(m, driver=driver) for m, driver in wiring.servos.items())),
        each("STEPPER", steppers),
        each("CUSTOM_MOTOR", custom_motors),
    ]
    return header("pins", lines)


def _longest_pulse_us(wiring: Wiring) -> int:
    return max((m.driver.options[1] for m in wiring.motors if m.driver.steps), default=0)
