"""A rig's settings in the board's terms: pins, counts, milliseconds and thousandths of duty."""

import math
from pathlib import Path

from firmware_protocol.protocol import messages
from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.integers import FULL_DUTY, SPEED_SHIFT, SpeedFilter
from firmware_protocol.protocol.messages import (
    Ack,
    ConfigureGuards,
    ConfigureJoint,
    ConfigureMotor,
    ConfigureSensor,
    ConfigureStepper,
    Start,
    State,
)
from firmware_protocol.protocol.wiring import JointWiring, MotorWiring, Wiring, WiringError
from firmware_protocol.reference.board import MAX_CREEP_DUTY
from firmware_protocol.reference.braking import BRAKE_WINDOW_MS
from firmware_protocol.reference.stepping import RATE_SHIFT
from firmware_protocol.targets.registry import check_wiring, target_of
from runtime.devices.absolute import AbsoluteSensor
from runtime.devices.pins import pin_name
from runtime.devices.stepper import Stepper
from runtime.rig.schema.hardware import Joint
from runtime.rig.schema.settings import Settings

UNDRIVEN_STOP_S = 0.08  # stopping distance over speed
JOG_SPEED = {"m": 0.2, "rad": 1.0}
BUMP_SHARE, LONGEST_JOG_S = 0.8, 15.0
WHEEL_JOG_SHARE = 0.1  # of its speed limit
CREEP_HEADROOM_DUTY = 0.2  # above breakaway
MAX_CREEP = MAX_CREEP_DUTY / FULL_DUTY
CREEP_OVERSPEED = 1.3  # the board brakes a jogging joint at this multiple of its speed
STILL = {"m": 0.0001, "rad": 0.004}
STEPPER_SPEED_SHARE = 0.8  # of its joint's speed limit
RACING_SHARE, STEPPER_RACING_SHARE = 0.65, 0.85  # of a wheel's top speed; the first allows for sag
STEPPER_JOG_DUTY = 0.25  # gives the jog speed
MOST_LAG = {"m": 0.008, "rad": 0.15}  # of a joint behind its stepper: more than any belt's stretch
BITS_PER_BYTE, MAX_U16 = 10, 0xFFFF


def wiring_of(settings: Settings, folder: str | None = None) -> Wiring:
    """The rig's folder is needed only to build firmware."""
    joints = []
    for name, joint in settings.joints.items():
        wired = JointWiring(name, joint.sensor.driver)
        if switches := joint.limit_switches:
            pins = pin_name(switches.min), pin_name(switches.max)
            wired = JointWiring(name, wired.driver, *pins, switches.normally_closed)
        joints.append(wired)
    motors = [
        MotorWiring(name, list(settings.joints).index(motor.joint), motor.driver, motor.followers)
        for name, motor in settings.motors.items()
    ]
    board, safety = settings.board, settings.safety
    estop, start = (
        None if p is None else pin_name(p) for p in (safety.estop_pin, safety.start_pin)
    )
    port = board.fqbn or "", tuple(board.libraries or ()), Path(folder) if folder else None
    return Wiring(board.type, board.baud, tuple(joints), tuple(motors), estop, start, *port)


def check_board(settings: Settings) -> None:
    """Raises WiringError unless the board can serve this rig."""
    check_wiring(wiring := wiring_of(settings))
    target = target_of(wiring)
    if settings.board.rate_hz > target.max_rate_hz:
        raise WiringError(
            f"board.rate_hz can be at most {target.max_rate_hz} on the {wiring.title}"
        )
    codec = Codec(len(settings.joints), len(settings.motors), messages.TO_HOST)
    baud = (codec.frame_bytes(State) + codec.frame_bytes(Ack)) * BITS_PER_BYTE
    baud *= round(settings.board.rate_hz)
    if baud > settings.board.baud and not target.native_usb:
        raise WiringError(f"board.rate_hz needs {baud} baud or more; raise baud or lower the rate")
    for m, motor in settings.steppers.items():
        if problem := step_rate_problem(settings, motor):
            raise WiringError(f"motors.{list(settings.motors)[m]}: {problem}")


def top_speed(settings: Settings, motor: Stepper) -> float:
    return min(motor.max_speed, STEPPER_SPEED_SHARE * settings.joints[motor.joint].max_speed)


def steps_per_s(settings: Settings) -> float:
    """Of the fastest stepper, at its top speed."""
    rates = (top_speed(settings, m) * m.steps_per_unit for m in settings.steppers.values())
    return max(rates, default=0.0)


def reachable_speed(settings: Settings, motor: Stepper) -> float:
    """The highest for which the board can make the pulses."""
    return target_of(wiring_of(settings)).step_ceiling_per_s() / motor.steps_per_unit


def step_rate_problem(settings: Settings, motor: Stepper) -> str | None:
    wanted, reachable = top_speed(settings, motor), reachable_speed(settings, motor)
    if wanted <= reachable:
        return None
    coarser = 2 ** math.ceil(math.log2(wanted / reachable))
    return (
        f"{wanted:g} {motor.unit}/s needs {wanted * motor.steps_per_unit:,.0f} steps a second, and "
        f"the board makes {reachable * motor.steps_per_unit:,.0f}. Set the driver to microsteps "
        f"{coarser} times as large (1/{max(16 // coarser, 1)} in place of "
        f"1/{max(16, coarser)}, say), and {motor.scale_key} to {motor.scale / coarser:g}"
    )


def edges_per_s(settings: Settings) -> float:
    """Those that interrupt the board, of all the encoders at their speed limits."""
    return sum(_edges_per_s(settings, name) for name in settings.joints)


def _edges_per_s(settings: Settings, name: str) -> float:
    joint, steppers = settings.joints[name], settings.steppers.values()
    speed = next((top_speed(settings, m) for m in steppers if m.joint == name), joint.max_speed)
    share = joint.sensor.interrupts_per_count
    return speed * joint.counts_per_unit * (share and max(share, _least_decoding(settings) / 4))


def _least_decoding(settings: Settings) -> int:
    return 2 if settings.board.fqbn else 1  # the Arduino port decodes x1 as x2


def encoder_warnings(settings: Settings) -> list[str]:
    most_per_s = edges_per_s(settings)
    ceiling_per_s = target_of(wiring_of(settings)).edge_ceiling_per_s()
    if most_per_s <= ceiling_per_s:
        return []
    rates = {name: _edges_per_s(settings, name) for name in settings.joints}
    name = max(rates, key=rates.__getitem__)
    spare_share = (ceiling_per_s - most_per_s + rates[name]) / rates[name]
    needed = 4 * settings.joints[name].sensor.interrupts_per_count * spare_share
    decoding = f'give the encoder of {name} decoding = "x{2 if needed >= 2 else 1}", or '
    helps = needed >= _least_decoding(settings)
    return [
        f"At their speed limits the encoders make {most_per_s:,.0f} edges a second, and the board "
        f"counts {ceiling_per_s:,}. To mend that, {decoding * helps}lower the joints' "
        "max_speed keys, or use coarser encoders."
    ]


def jog_speed(joint: Joint) -> float:
    """Slow enough to meet a stop gently, in the joint's unit a second."""
    if joint.home == "none":  # it has no stop to meet, and any slower would not shake a pole
        return WHEEL_JOG_SHARE * joint.max_speed
    speed = JOG_SPEED[joint.unit]
    if joint.home == "stop":  # backlash or a long arm adds to the bump
        speed = min(max(BUMP_SHARE * speed, joint.travel / LONGEST_JOG_S), speed)
    return min(speed, joint.max_speed / 2, joint.travel / 2 or joint.max_speed)


def stop_time_s(settings: Settings, joint: str) -> float:
    if (stated_s := settings.joints[joint].stop_time_s) is not None:
        return max(
            [stated_s, *(m.stop_time_s for m in settings.steppers.values() if m.joint == joint)]
        )
    stops_s = (motor.stop_time_s for motor in settings.motors.values() if motor.joint == joint)
    return next(stops_s, UNDRIVEN_STOP_S)


def joint_configs(settings: Settings) -> list[ConfigureJoint]:
    """As for joints that are not yet homed."""
    configs = []
    for index, (name, joint) in enumerate(settings.joints.items()):
        driven, noise = name in settings.driven_joints, joint.sensor.FLICKER_COUNTS
        # A ball's count leaps at each reading, and a reckoned one is only what was asked for.
        unguarded = joint.distance_sensor or joint.duty
        max_speed = _speed(joint, math.inf if unguarded else joint.max_speed)
        reach = joint.guarded_reach
        creep_speed = _speed(joint, CREEP_OVERSPEED * jog_speed(joint))
        config = ConfigureJoint(
            index=index,
            reversed=joint.sensor.reversed,
            coupled=joint.coupled and joint.hangs and not driven,
            homed=False,
            centre=0,
            reach=max(1, round(reach * joint.counts_per_unit)) if reach else 0,
            max_speed=max_speed,
            creep_speed=max_speed if joint.duty else min(creep_speed, max_speed),
            stop_ms=0 if joint.is_pitch else round(1000 * stop_time_s(settings, name)),
            still_counts=max(
                noise if driven else 1, round(STILL[joint.unit] * joint.counts_per_unit)
            ),
        )
        configs.append(config)
    return configs


def _speed(joint: Joint, units_per_s: float) -> int:
    counts_per_ms = min(units_per_s * joint.counts_per_unit / 1000, SpeedFilter.MAX_STEP - 1)
    # A single count makes a blip of a quarter in the filter, which must pass every limit.
    return round(max(counts_per_ms, 0.5) * (1 << SPEED_SHIFT))


def motor_configs(settings: Settings) -> list[ConfigureMotor]:
    return [
        ConfigureMotor(
            index=index,
            reversed=motor.reversed,
            max_duty=_duty(motor.max_duty),
            creep_duty=_duty(min(motor.max_duty, motor.breakaway + CREEP_HEADROOM_DUTY, MAX_CREEP)),
            # A motor held below its breakaway must still be guarded against a stall.
            breakaway_duty=_duty(min(motor.breakaway, motor.max_duty)),
            rms_duty=_duty(motor.max_rms_duty),
            slew=_duty(motor.max_slew_per_s / 1000),
        )
        for index, motor in enumerate(settings.motors.values())
    ]


def guard_configs(settings: Settings) -> list[ConfigureGuards]:
    configs = []
    for index, motor in enumerate(settings.motors.values()):
        joint = settings.joints[motor.joint]
        way = joint.reverse_brake * joint.counts_per_unit * BRAKE_WINDOW_MS / 1000
        config = ConfigureGuards(
            index=index,
            dithers=joint.coupled and index not in unstalling(settings),
            brake_counts=min(math.ceil(way), MAX_U16),
            backwards_band=_duty(motor.dead_bands[0]),
            forwards_band=_duty(motor.dead_bands[1]),
            jolt_speed=min(_speed(joint, jog_speed(joint)), MAX_U16),
        )
        configs.append(config)
    return configs


def unstalling(settings: Settings) -> list[int]:
    """The motors whose duty is no effort, or whose joint nothing senses."""
    motors = enumerate(settings.motors.values())
    return [m for m, each in motors if each.imposes_motion or settings.joints[each.joint].duty]


def racing_speed(settings: Settings) -> int:
    """In the board's unit: the sum of its wheels' speeds at which a rig must be off the floor."""
    speeds = []
    for m, motor in enumerate(settings.motors.values()):
        joint = settings.joints[motor.joint]
        fastest = motor.max_duty * (motor.free_speed or joint.max_speed) * RACING_SHARE
        if stepper := settings.steppers.get(m):
            fastest = top_speed(settings, stepper) * STEPPER_RACING_SHARE
        speeds.append(_speed(joint, fastest) if joint.wheel_diameter_m else 0)
    return sum(speeds)


def sensor_configs(settings: Settings) -> list[ConfigureSensor]:
    """Only a joint that hangs has had its sensor's own turn measured."""
    return [
        ConfigureSensor(index=j, turn=s.turn if joint.hangs else s.USUAL_TURN, bend=s.bend_counts)
        for j, joint in enumerate(settings.joints.values())
        if isinstance(s := joint.sensor, AbsoluteSensor)
    ]


def stepper_configs(settings: Settings, holds: bool = False) -> list[ConfigureStepper]:
    configs = []
    for index, motor in settings.steppers.items():
        joint = settings.joints[motor.joint]
        pace = motor.max_acceleration / FULL_DUTY / 1000  # the speed of a pace of one
        gain = pace / 1000 * (1 << RATE_SHIFT)
        config = ConfigureStepper(
            index=index,
            holds=holds,
            max_pace=round(top_speed(settings, motor) / pace),
            creep_gain=min(math.ceil(jog_speed(joint) / pace / _duty(STEPPER_JOG_DUTY)), MAX_U16),
            step_gain=max(1, round(gain * motor.steps_per_unit)),
            count_gain=0 if joint.steps else max(1, round(gain * joint.counts_per_unit)),
            most_lag=min(math.ceil(MOST_LAG[joint.unit] * joint.counts_per_unit), MAX_U16),
        )
        configs.append(config)
    return configs


def _duty(share: float) -> int:
    return round(share * FULL_DUTY)


def start_request(settings: Settings) -> Start:
    timeout_ms = round(1000 * settings.safety.command_timeout_s)
    return Start(period_ms=settings.board.period_ms, timeout_ms=timeout_ms)
