"""The messages and their layouts. A payload is a message's code, then its fields, little-endian."""

from enum import IntEnum
from typing import Annotated, ClassVar

from msgspec import Struct

PROTOCOL_VERSION = 2
OLDEST_VERSION = 1  # which can configure only joints and motors
MAX_JOINTS = 4
MAX_MOTORS = 4
ESTOP_BIT = 1 << 2 * MAX_JOINTS
START_BIT = ESTOP_BIT << 1
BRAKING_BIT = START_BIT << 1
CARRIED_BIT = BRAKING_BIT << 1  # it was lifted, and has not been set down or tipped over since
NO_REPLY = 255
BEND_POINTS = 17
AXES = 3

# The annotation is the `struct` code and, for an array, what it has one element for.
U8 = Annotated[int, "B"]
U16 = Annotated[int, "H"]
I16 = Annotated[int, "h"]
U32 = Annotated[int, "I"]
I32 = Annotated[int, "i"]
U8PerJoint = Annotated[tuple[int, ...], "B", "joints"]
I32PerJoint = Annotated[tuple[int, ...], "i", "joints"]
I16PerMotor = Annotated[tuple[int, ...], "h", "motors"]
I16PerAxis = Annotated[tuple[int, ...], "h", "axes"]
I8PerPoint = Annotated[tuple[int, ...], "b", "bend_points"]


class Status(IntEnum):
    UNCONFIGURED = 0
    DISARMED = 1
    ARMED = 2
    FAULT = 3


class Mode(IntEnum):
    CREEP = 1  # homing and calibration: limited in duty, speed and time
    RUN = 2
    POLICY = 3  # as RUN, but the board's own policy sets the duties


class Fault(IntEnum):
    NONE = 0
    ESTOP = 1
    COMMAND_TIMEOUT = 2
    LIMIT_SWITCH = 3
    TRAVEL = 4
    SPEED = 5
    STALL = 6
    FROZEN_ENCODER = 7
    ENCODER_ERRORS = 8
    OVERLOAD = 9
    CREEP_TIMEOUT = 10
    WATCHDOG = 11
    # Only a board that runs with no host finds these.
    HOMING = 12
    ZERO_DRIFT = 13
    TOO_MANY_RESETS = 14
    SELF_CHECK = 15
    # Of steppers and absolute sensors.
    LOST_STEPS = 16
    NO_SENSOR = 17
    STUCK_BUS = 18
    NO_MAGNET = 19
    SENSOR_JUMP = 20
    # Only the Arduino port finds these. The culprit is a joint, or for the last a pin.
    DEVICE_FAILED = 21
    SLOW_DEVICE = 22
    BAD_PIN = 23
    # Of IMUs and distance sensors.
    FROZEN_SENSOR = 24
    OUT_OF_RANGE = 25
    # Of a rig that stands on its wheels.
    FALLEN = 26
    LIFTED = 27


class Result(IntEnum):
    OK = 0
    WRONG_STATUS = 1
    BAD_VALUE = 2
    INCOMPLETE = 3  # a joint or motor is not configured, or a joint not homed
    STALE = 4  # the request names another boot, or an old tick
    ESTOP_OPEN = 5


def switch_bit(joint: int, direction: int) -> int:
    """The bit of `State.inputs` for the limit switch that a joint meets going this way."""
    return 1 << (2 * joint + (direction > 0))


class Message(Struct, frozen=True):
    CODE: ClassVar[int]


class Hello(Message, frozen=True):
    """The same in every protocol version, so that any host can tell what it is talking to."""

    CODE = 0x01
    protocol: U8
    wiring: U32
    boot: U16


class Identify(Message, frozen=True):
    """Asks for a Hello. Also the same in every version."""

    CODE = 0x02


class Request(Message, frozen=True, kw_only=True):
    """Answered by an Ack with the same serial number, and safe to repeat."""

    serial: U8 = 0


class ConfigureJoint(Request, frozen=True, kw_only=True):
    CODE = 0x10
    index: U8
    reversed: U8
    coupled: U8  # no motor drives it, but a push by any motor must move it
    homed: U8
    centre: I32  # counts
    reach: I32  # counts either side of the centre; 0 for a joint that turns freely
    max_speed: I32
    creep_speed: I32
    stop_ms: U16  # stopping distance divided by speed
    still_counts: U16  # a joint that stays this close to where it was has not moved


class ConfigureMotor(Request, frozen=True, kw_only=True):
    CODE = 0x11
    index: U8
    reversed: U8
    max_duty: U16
    creep_duty: U16
    breakaway_duty: U16  # the joint surely moves at this duty
    rms_duty: U16
    slew: U16  # duty per millisecond


class ConfigureGuards(Request, frozen=True, kw_only=True):
    """Of one motor. All that it turns on is off until it is sent."""

    CODE = 0x17
    index: U8
    dithers: U8
    brake_counts: U16  # the way in BRAKE_WINDOW_MS that is opposed with full duty; 0 for none
    backwards_band: U16
    forwards_band: U16
    jolt_speed: U16  # a change of speed by this much surely swings a coupled joint


class ConfigureSensor(Request, frozen=True, kw_only=True):
    """Of a joint with an absolute sensor, whose count then starts again from its reading."""

    CODE = 0x18
    index: U8
    turn: U16  # counts, with any gap
    bend: I8PerPoint  # added to readings, from the least to the greatest


class ConfigureStepper(Request, frozen=True, kw_only=True):
    """A pace is a speed, in units of what a thousandth of duty adds in a millisecond."""

    CODE = 0x19
    index: U8
    holds: U8  # its driver is enabled, as arming also makes it
    max_pace: I32
    creep_gain: U16  # the pace for each thousandth of duty, while jogging
    step_gain: I32  # from a pace to a rate of steps
    count_gain: I32  # and to one of its joint's counts; 0 if those are the steps themselves
    most_lag: U16  # counts


class ConfigureImu(Request, frozen=True, kw_only=True):
    """The body's axes in the sensor's, each of the length AXIS_ONE."""

    CODE = 0x1A
    forward: I16PerAxis
    left: I16PerAxis
    up: I16PerAxis
    pitch_bias: I16  # of the gyro, about those axes, until the board has measured it at rest
    yaw_bias: I16
    racing_speed: U32  # of the wheels together, which they never keep up on the floor; 0 for none


class ConfigureRange(Request, frozen=True, kw_only=True):
    """Of a joint with a distance sensor. `ranging.counts_of` gives the curve."""

    CODE = 0x1B
    index: U8
    middle: U16  # the reading at the joint's zero
    gain: I32
    bend: I16
    low: U16  # a reading beyond these two is of something else
    high: U16
    jump: U16  # counts: a reading that is further from the last one must be confirmed
    smoothing: U8  # over two to this power of readings
    lost_ms: U16  # the longest that it may run with no reading
    carrier: U8  # the joint whose tilt rolls it
    steep: U16  # in the carrier's counts: it surely rolls; 0 if that is not known
    end: U16  # counts: beyond this it may be resting on a stop


class ConfigureServo(Request, frozen=True, kw_only=True):
    """A change of level or gain sends the servo to its joint's zero."""

    CODE = 0x1C
    index: U8
    level_us: U16  # the pulse at its joint's zero
    gain: U16  # from its joint's counts to microseconds
    low: I16  # counts
    high: I16


class Start(Request, frozen=True, kw_only=True):
    CODE = 0x12
    period_ms: U8
    timeout_ms: U8


class Arm(Request, frozen=True, kw_only=True):
    """Names the boot and a recent tick, so that neither junk nor a replay can arm."""

    CODE = 0x13
    mode: U8
    boot: U16
    tick: U16


class Disarm(Request, frozen=True, kw_only=True):
    CODE = 0x14


class Clear(Request, frozen=True, kw_only=True):
    CODE = 0x15


class HasPolicy(Request, frozen=True, kw_only=True):
    CODE = 0x16
    fingerprint: U32


class Aim(Message, frozen=True):
    """Where a goal of the board's policy is wanted. Like a Drive, it is never answered."""

    CODE = 0x21
    goal: U8
    place: I32


class Drive(Message, frozen=True):
    CODE = 0x20
    tick: U16  # of the State that this answers
    duties: I16PerMotor


class SelfTest(Message, frozen=True):
    """Asks for a Timing. Only the Arduino port knows it."""

    CODE = 0x22
    hang: U8  # the main loop first stands still, until the timer has stopped the motors


class Timing(Message, frozen=True):
    CODE = 0x32
    ticks: U16  # milliseconds that the guards have seen since boot
    passes: U16  # of the main loop, in which they ran. One that is late serves several ticks
    longest_gap_ms: U8  # between two of those, since the last Timing
    cut_ms: U8  # from the start of a hang until the motors were stopped; NO_REPLY if they were not


class Inertia(Message, frozen=True):
    """An IMU's last reading, in its own axes. One follows each State, except during a run."""

    CODE = 0x33
    identity: U8  # its WHO_AM_I
    force: I16PerAxis  # specific force
    rate: I16PerAxis


class Ack(Message, frozen=True):
    CODE = 0x30
    serial: U8
    result: U8


class State(Message, frozen=True):
    CODE = 0x31
    tick: U16
    status: U8
    fault: U8
    culprit: U8  # the fault's joint; its motor for STALL and OVERLOAD
    inputs: U16  # pressed limit switches, and the bits from ESTOP_BIT on
    reply_ms: U8  # how old the last Drive's tick was on arrival; NO_REPLY if none came this tick
    bad_frames: U8
    counts: I32PerJoint
    encoder_errors: U8PerJoint
    duties: I16PerMotor  # in force up to this sample


_CONFIGURES = (ConfigureJoint, ConfigureMotor, ConfigureGuards, ConfigureSensor, ConfigureStepper)
_CONFIGURES_OF_ESTIMATES = (ConfigureImu, ConfigureRange, ConfigureServo)
REQUESTS = (*_CONFIGURES, *_CONFIGURES_OF_ESTIMATES, Start, Arm, Disarm, Clear, HasPolicy)
TO_BOARD = (Identify, *REQUESTS, Drive, Aim)
TO_HOST = (Hello, Ack, State, Inertia)
EVERY_KIND = (*TO_BOARD, *TO_HOST, SelfTest, Timing)
