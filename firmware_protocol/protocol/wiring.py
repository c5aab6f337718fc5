"""What is connected to which pin: all that is compiled into a board's firmware."""

import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from firmware_protocol.protocol.messages import (
    ESTOP_BIT,
    MAX_JOINTS,
    MAX_MOTORS,
    START_BIT,
    switch_bit,
)

MAX_BRIDGES = 8  # of all the motors together
CUSTOM = "custom"  # the name of a driver whose functions are the user's own


class PrintedPin(str):
    """One that was given as "D7", and not as 7. On some boards those are different pins."""


class WiringError(ValueError):
    """The board cannot be wired this way."""


class Reading(IntEnum):
    """What a sensor's driver gives the core."""

    COUNTS = 0
    ANGLE = 1  # absolute, over a whole turn
    WIPER = 2  # absolute, over all of a turn but a gap


class Estimate(IntEnum):
    """What the core makes a joint's counts from, if not from counts or from an angle."""

    NONE = 0
    PITCH = 1  # an IMU, with gravity
    HEADING = 2  # an IMU's gyro
    RANGE = 3  # a distance sensor
    DUTY = 4  # the sum of its motor's duties


@dataclass(frozen=True)
class Driver:
    """A device's C driver, with its pins. They are named as on the board: "D2", "A0"."""

    name: str  # its functions' names begin with this
    header: str  # in the `drivers` folder of a target's port; empty if the port itself serves
    pins: dict[str, str]  # by role, in the order in which its functions take them
    edges: tuple[str, ...] = ()  # the roles on which no edge may be missed
    pwm: tuple[str, ...] = ()  # the roles that need a timer
    pwm_hz: int = 0
    rising_edge: str | None = None  # a role that needs an interrupt of its own
    analog: tuple[str, ...] = ()  # the roles that need the analogue converter
    i2c_address: int | None = None  # it is on the board's I2C pins
    steps: bool = False  # the board makes step pulses for it or, if it is a sensor, counts them
    reading: Reading = Reading.COUNTS
    options: tuple[int, ...] = ()  # which its functions take after the pins
    inverted: bool = False  # its PWM pins are low for on
    estimate: Estimate = Estimate.NONE
    servo: bool = False  # it takes the length of a pulse, and not a duty

    @property
    def input_pins(self) -> list[str]:
        """Of a sensor: all but an ultrasonic one's trigger."""
        return [pin for role, pin in self.pins.items() if role != "trigger"]

    @property
    def fills_sample(self) -> bool:
        """Whether a port reads it for its joint. An IMU is read apart, as it serves two."""
        return self.estimate in (Estimate.NONE, Estimate.RANGE)


@dataclass(frozen=True)
class JointWiring:
    name: str
    driver: Driver
    min_switch: str | None = None
    max_switch: str | None = None
    normally_closed: bool = False


@dataclass(frozen=True)
class MotorWiring:
    name: str
    joint: int  # an index into Wiring.joints
    driver: Driver
    followers: tuple[Driver, ...] = ()  # of further motors on the joint, which get the same duty

    @property
    def drivers(self) -> tuple[Driver, ...]:
        return self.driver, *self.followers


@dataclass(frozen=True)
class Wiring:
    board: str
    baud: int
    joints: tuple[JointWiring, ...]
    motors: tuple[MotorWiring, ...]
    estop: str | None = None
    start: str | None = None  # a button, which no host needs to know of
    fqbn: str = ""  # the Arduino IDE's name for the board, if it runs the Arduino port
    libraries: tuple[str, ...] = ()  # that the user's own code needs
    folder: Path | None = None  # which holds that code

    @property
    def fingerprint(self) -> int:
        """What the Hello reports. Names are left out, because renaming needs no reflash."""
        joints = [
            [*j.driver.pins.values(), j.min_switch, j.max_switch, j.normally_closed]
            + [j.driver.name] * (j.driver.name != "encoder")  # which released firmware left out
            + [f"{j.driver.estimate.name} {j.driver.i2c_address}"] * bool(j.driver.estimate)
            for j in self.joints
        ]
        motors = [
            [m.joint, m.driver.name, sorted(m.driver.pins.items()), *m.driver.options]
            + ["inverted"] * m.driver.inverted
            + [sorted(follower.pins.items()) for follower in m.followers]
            for m in self.motors
        ]
        port = [[isinstance(pin, PrintedPin) for _, pin in self.uses()]] if self.fqbn else []
        return zlib.crc32(json.dumps([joints, motors, self.estop, *port]).encode())

    @property
    def title(self) -> str:
        """The board, for people to read."""
        return ":".join(self.fqbn.split(":")[:3]) or self.board

    @property
    def custom(self) -> list[JointWiring | MotorWiring]:
        """The devices that the user's own code drives."""
        devices: tuple[JointWiring | MotorWiring, ...] = (*self.joints, *self.motors)
        return [device for device in devices if device.driver.name == CUSTOM]

    @property
    def bridges(self) -> list[tuple[int, Driver]]:
        """The drivers that Poise gives a duty, each with its motor's index."""
        drivers = ((m, driver) for m, motor in enumerate(self.motors) for driver in motor.drivers)
        return [(m, d) for m, d in drivers if not (d.steps or d.servo or d.name == CUSTOM)]

    @property
    def servos(self) -> dict[int, Driver]:
        return {m: motor.driver for m, motor in enumerate(self.motors) if motor.driver.servo}

    def estimated(self, estimate: Estimate) -> list[int]:
        """The joints whose counts are made so."""
        return [j for j, joint in enumerate(self.joints) if joint.driver.estimate == estimate]

    @property
    def imu(self) -> Driver | None:
        return next((self.joints[j].driver for j in self.estimated(Estimate.PITCH)), None)

    @property
    def step_counted(self) -> dict[int, int]:
        """The joints that have no sensor but their stepper's pulses, each with that motor."""
        return {m.joint: i for i, m in enumerate(self.motors) if self.joints[m.joint].driver.steps}

    @property
    def edge_pins(self) -> list[str]:
        return [j.driver.pins[role] for j in self.joints for role in j.driver.edges]

    def switches(self) -> Iterator[tuple[int, str, bool]]:
        """Each one's bit in State.inputs, its pin, and whether it reads high when active."""
        for j, joint in enumerate(self.joints):
            for direction, pin in ((-1, joint.min_switch), (1, joint.max_switch)):
                if pin:
                    yield switch_bit(j, direction), pin, joint.normally_closed
        if self.estop:
            yield ESTOP_BIT, self.estop, True
        if self.start:
            yield START_BIT, self.start, False

    def uses(self) -> Iterator[tuple[str, str]]:
        """Each signal in words, with its pin."""
        for j in self.joints:
            sensor = {f"{j.driver.name} {role}": pin for role, pin in j.driver.pins.items()}
            roles = {**sensor, "min switch": j.min_switch, "max switch": j.max_switch}
            yield from ((f"joint {j.name}'s {role}", pin) for role, pin in roles.items() if pin)
        for m in self.motors:
            for n, driver in enumerate(m.drivers, 1):
                which = f" (bridge {n})" * bool(m.followers)
                for role, pin in driver.pins.items():
                    yield f"motor {m.name}'s {role}{which}", pin
        buttons = {"the e-stop": self.estop, "the start button": self.start}
        yield from ((name, pin) for name, pin in buttons.items() if pin)

    def check(self) -> None:
        """Raises WiringError if no board could be wired so."""
        for kind, count, most in (
            ("joints", len(self.joints), MAX_JOINTS),
            ("motors", len(self.motors), MAX_MOTORS),
        ):
            if not 1 <= count <= most:
                raise WiringError(f"the rig has {count} {kind}; give it from 1 to {most}")
        if len(self.bridges) > MAX_BRIDGES:
            raise WiringError(f"the rig has {len(self.bridges)} bridges; use at most {MAX_BRIDGES}")
        pitches, headings = map(self.estimated, (Estimate.PITCH, Estimate.HEADING))
        if not len(headings) <= len(pitches) <= 1:
            raise WiringError("an IMU measures one joint's pitch, and may measure one's heading")
        if self.imu and any(joint.driver.reading == Reading.ANGLE for joint in self.joints):
            raise WiringError(
                "the board has no time to read an AS5600 beside an IMU; use an encoder"
            )
        if sum("echo" in joint.driver.pins for joint in self.joints) > 1:
            raise WiringError("two ultrasonic sensors would hear each other; use one")
        for device in self.custom:
            if not self.fqbn:
                raise WiringError(
                    f'{device.name} is custom, which needs board.type = "arduino" and a '
                    'board.fqbn, such as "arduino:avr:uno"'
                )
            if not re.fullmatch(r"[A-Za-z]\w*", device.name, re.ASCII):
                raise WiringError(f"{device.name!r} cannot begin a function's name; rename it")
        users: dict[str, str] = {}
        for user, pin in self.uses():
            if pin in users:
                raise WiringError(
                    f"pin {pin} is used twice, for {users[pin]} and {user}; "
                    "give each signal a pin of its own"
                )
            users[pin] = user
