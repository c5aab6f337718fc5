"""The steps for a robot that balances on two wheels. Its front is where its first motor is left."""

import math

import numpy as np
from msgspec.structs import replace

from calibration.measurements import wobbling
from calibration.measurements.breakaway import MAX_BREAKAWAY, breakaway_for, set_breakaway
from calibration.procedure import by_hand
from calibration.procedure.calibrator import Calibrator, StepResult, once
from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.messages import Fault, Mode
from firmware_protocol.reference.attitude import ONE_G
from runtime.config.values import MAX_DEAD_BAND
from runtime.devices.imu import KNOWN_IDENTITIES, RATE_PER_RAD_S, Mpu6050
from runtime.faults import RigFault
from runtime.motion import homing
from runtime.rig.estimate_setup import imu_config
from runtime.robot.robot import Robot
from runtime.util.arrays import Floats

MEASURING_S, MOST_TRIES, SETTLING_S = 1.0, 10, 1.2
STILL_RAD_S, HELD_RAD_S = 0.02, 0.3  # standard deviations of the rate
WEIGHTS_G = (0.8, 1.2)
LEAST_TURN = 0.5  # the distance between two of gravity's directions, in g
RAMP_PER_S, STIRRED_RAD, TURNED_RAD, LEANED_RAD = 0.25, 0.025, 0.14, 0.008
JERKS, JERK_S, JERK_DUTY = (1, -1, -1, 1), 0.09, 0.25
BAND_SHARE = 0.6  # of the duty at which it stirs. The rest goes to friction, and to the hand
SPINS, SPIN_S = (0.3, 0.6, -0.3, -0.6), 0.6
OVERSPEED = 1.3  # times a wheel's free speed
STANDING_S = 4.0
PAIRED_RATIO = 1.2  # two scales that differ by less are of like motors, turned by an unsure hand


def imu(calibrator: Calibrator) -> StepResult:
    _front(calibrator)
    sensor, identity = _imu(calibrator.robot), calibrator.robot.inertia.identity
    if identity not in KNOWN_IDENTITIES:
        calibrator.warn(
            f"The IMU calls itself {identity:#04x}, as no MPU6050 does, but it feels 1 g."
        )
    names = [
        f"{'-+'[int(axis[i] > 0)]}{'xyz'[i]}"
        for axis in (sensor.forward, sensor.up)
        for i in [np.abs(axis).argmax()]
    ]
    bias_deg_s = np.degrees(np.abs(sensor.gyro_bias_rad_s).max())
    text = (
        f"its {names[0]} is forward and its {names[1]} is up; its gyro's bias is up to "
        f"{bias_deg_s:.1f} degrees a second"
    )
    return StepResult({"forward": names[0], "up": names[1], "identity": identity}, text)


def direction(calibrator: Calibrator) -> StepResult:
    _front(calibrator)
    settings = calibrator.robot.settings
    values = {
        n: settings.joints[n].sensor.reversed
        for n in settings.driven_joints
        if _has_encoder(calibrator, n)
    }
    values |= {name: each.reversed for name, each in settings.motors.items()}
    texts = (f"{name} {'reversed' if turned else 'as wired'}" for name, turned in values.items())
    return StepResult({"reversed": values}, ", ".join(texts))


def scale(calibrator: Calibrator) -> StepResult:
    robot = calibrator.robot
    wheels = [j for j in robot.driven if _has_encoder(calibrator, robot.names[j])]
    for j in wheels:
        by_hand.turn(calibrator, j)
    found = [robot.joints[j].sensor.scale for j in wheels]
    if found and max(found) / min(found) < PAIRED_RATIO:
        for j in wheels:
            by_hand.adopt_scale(calibrator, j, sum(found) / 2, math.tau, by_hand.HAND_TOLERANCE / 2)
    values = {robot.names[j]: {"counts_per_turn": robot.joints[j].sensor.scale} for j in wheels}
    texts = (
        f"{name} {each['counts_per_turn']:,.0f} counts a turn" for name, each in values.items()
    )
    return StepResult(values, "; ".join(texts) or "the wheels have no encoders")


def motor(calibrator: Calibrator) -> StepResult:
    """In the air, where a wheel's speed shows its motor's dead band and its free speed."""
    robot = calibrator.robot
    _front(calibrator)
    if robot.settings.steppers or not _has_encoder(calibrator, robot.settings.driven_joints[0]):
        return StepResult({}, "there is nothing to measure in the air")
    calibrator.ask("lift", _pitch(robot))
    speeds, values, texts = _spin(calibrator), {}, []
    for m, (name, j) in enumerate(zip(robot.settings.motors, robot.driven, strict=True)):
        slopes, offsets = np.transpose(
            [np.polyfit(SPINS[n : n + 2], speeds[n : n + 2, m], 1) for n in (2, 0)]
        )
        if slopes.min() <= 0:
            raise RigFault(
                "calibration", name, "its wheel did not speed up. Hold it with both wheels free"
            )
        bands = np.round(np.clip([1, -1] * offsets / slopes, 0, MAX_DEAD_BAND), 3).tolist()
        if robot.motors[m].coasts_between_pulses:  # a wheel in the air is then fast at any duty
            bands = list(robot.motors[m].dead_bands)
        free_rad_s = round(float(np.mean(slopes + np.maximum([-1, 1] * offsets, 0))), 1)
        calibrator.learn_motor(m, dead_band_duty=bands, free_speed_rad_s=free_rad_s)
        calibrator.learn_joint(j, max_speed_rad_s=round(OVERSPEED * free_rad_s, 1))
        values[name] = {"dead_band_duty": bands, "free_speed_rad_s": free_rad_s}
        texts.append(
            f"{name} dead band {bands[0]:.2f} and {bands[1]:.2f}, {free_rad_s:g} rad/s at full duty"
        )
    return StepResult(values, "; ".join(texts))


def balance(calibrator: Calibrator) -> StepResult:
    """Its first seconds on its own. A robot that goes nowhere has its balance angle for a mean."""
    robot, operator, tried = calibrator.robot, calibrator.session.operator, []
    _front(calibrator)
    calibrator.session.confirm()
    homing.home(robot, operator)
    for gain in wobbling.OTHER_GAINS:
        agent, reason = wobbling.wobble(robot, operator, gain, 0.0, STANDING_S)
        tried.append(round(agent.free_s, 1))
        if not reason:
            pitches = np.array(agent.pitches_rad)
            found_rad = _imu(robot).balance_rad + np.average(
                pitches, weights=np.hanning(len(pitches))
            )
            calibrator.learn_sensor(
                _pitch(robot), balance_rad=round(float(found_rad), 4), wobble_gain=gain
            )
            text = f"it balances {math.degrees(found_rad):+.1f} degrees from where it was held"
            return StepResult({"balance_rad": _imu(robot).balance_rad, "stood_s": tried}, text)
        calibrator.session.sink.on_message(f"It stood for {agent.free_s:.1f} s. Stand it up again.")
    problem = (
        f"it fell on each of {len(tried)} tries. Check wheel_diameter_m, the microsteps of a "
        "stepper, the battery, and that its tyres grip"
    )
    raise RigFault("calibration", robot.names[_pitch(robot)], problem)


STEPS = imu, direction, scale, motor, balance


def _pitch(robot: Robot) -> int:
    assert robot.settings.pitch is not None
    return robot.settings.pitch


def _imu(robot: Robot) -> Mpu6050:
    assert robot.settings.imu
    return robot.settings.imu


def _has_encoder(calibrator: Calibrator, name: str) -> bool:
    joint = calibrator.robot.settings.joints[name]
    return not (joint.steps or joint.duty)


@once
def _mounting(calibrator: Calibrator) -> None:
    """The axle is level in all three poses, so it is square to the differences between their
    gravities, in which the accelerometer's offsets cancel.
    """
    robot, j = calibrator.robot, _pitch(calibrator.robot)
    calibrator.ask("lay_down", j, side="either")
    first, bias_rad_s = _felt(robot, STILL_RAD_S)
    calibrator.ask("lay_down", j, side="other")
    second = _felt(robot, STILL_RAD_S)[0]
    calibrator.ask("stand", j)
    upright = _felt(robot, HELD_RAD_S)[0]
    if min(map(np.linalg.norm, (first - second, first - upright, second - upright))) < LEAST_TURN:
        problem = (
            "it felt the same in two poses. Lay it on its front and its back, then stand it up"
        )
        raise RigFault("calibration", robot.names[j], problem)
    left = _unit(np.cross(first - upright, second - upright))
    forward = _unit(np.cross(left, upright))
    found = {"forward": forward, "up": np.cross(forward, left), "gyro_bias_rad_s": bias_rad_s}
    calibrator.learn_sensor(
        j, balance_rad=0.0, **{k: v.round(4).tolist() for k, v in found.items()}
    )
    robot.wait(SETTLING_S)


def _unit(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)


def _felt(robot: Robot, still_rad_s: float) -> tuple[Floats, Floats]:
    """The mean specific force in g, and the mean rate, once it is as still as this."""
    name = robot.names[_pitch(robot)]
    for _ in range(MOST_TRIES):
        end_s, readings = robot.tick.time_s + MEASURING_S, []
        while robot.read().time_s < end_s:
            readings.append(robot.inertia)
        force = np.mean([each.force for each in readings], axis=0) / ONE_G
        rates = np.array([each.rate for each in readings]) / RATE_PER_RAD_S
        if rates.std(axis=0).max() > still_rad_s:
            continue
        if not WEIGHTS_G[0] < (weight_g := np.linalg.norm(force)) < WEIGHTS_G[1]:
            problem = f"at rest it feels {weight_g:.2f} g, so it is damaged or no MPU6050"
            raise RigFault("calibration", name, problem)
        return force, rates.mean(axis=0)
    raise RigFault("calibration", name, "it does not keep still. Let nothing shake it, or the desk")


@once
def _front(calibrator: Calibrator) -> None:
    """A left wheel that rolls forwards turns the robot to the right, which gives each motor's
    direction. Both together lean it back, which shows which way is forward.
    """
    robot = calibrator.robot
    calibrator.session.confirm()  # not once a hand holds it, as that says to stand clear
    _mounting(calibrator)
    for m, side in enumerate((-1, 1)):
        name, stated = list(calibrator.rig.settings.motors.items())[m]
        j, was_reversed = robot.driven[m], robot.motors[m].reversed
        set_breakaway(robot, name, stated.breakaway_duty or MAX_BREAKAWAY)
        (there, start), (back, start_back) = _roll(robot, m, 1), _roll(robot, m, -1)
        moved = there - back
        way = side * int(np.sign(moved[robot.settings.heading]))
        calibrator.learn_motor(m, reversed=was_reversed != (way < 0))
        if _has_encoder(calibrator, stated.joint):
            sensor = robot.joints[j].sensor
            if problem := sensor.diagnose(round(abs(moved[j]) * sensor.counts_per_unit)):
                raise RigFault(
                    "dead_channel", stated.joint, f"{problem}, or whether the two are swapped"
                )
            calibrator.learn_sensor(j, reversed=sensor.reversed != bool(way * moved[j] < 0))
        if m not in robot.settings.steppers:
            calibrator.learn_motor(m, breakaway_duty=breakaway_for((start, start_back)))
        if stated.coasts_between_pulses:  # its band will not show in the air
            band = min(BAND_SHARE * (start + start_back) / 2, MAX_DEAD_BAND)
            calibrator.learn_motor(m, dead_band_duty=round(band, 3))
    if abs(lean_rad := _jerk(robot)) < LEANED_RAD:
        problem = (
            "it did not lean as its wheels rolled. Hold it only by its top, with both on the desk"
        )
        raise RigFault("calibration", robot.names[_pitch(robot)], problem)
    if lean_rad > 0:
        calibrator.learn_sensor(_pitch(robot), forward=[-each for each in _imu(robot).forward])
        robot.wait(SETTLING_S)


def _roll(robot: Robot, m: int, way: int) -> tuple[Floats, float]:
    """Raises a duty until the robot has turned. Gives each joint's move, and where it stirred."""
    per_count = 1 / np.array([joint.counts_per_unit for joint in robot.joints])
    start = tick = robot.arm(Mode.CREEP)
    moved, stirred_at = 0 * per_count, 0.0
    while abs(moved[robot.settings.heading]) < TURNED_RAD and tick.state.fault != Fault.STALL:
        if (effort := RAMP_PER_S * (tick.time_s - start.time_s)) > MAX_BREAKAWAY:
            break
        robot.drive_motor(m, way * effort)
        tick = robot.read(tolerate=[Fault.STALL])
        moved = np.subtract(tick.counts, start.counts) * per_count
        stirred_at = effort if abs(moved[robot.settings.heading]) < STIRRED_RAD else stirred_at
    robot.disarm()
    robot.clear()
    if abs(moved[robot.settings.heading]) < TURNED_RAD / 2:
        problem = (
            "it did not turn the robot. Check its supply and wires, that its wheel is on the desk, "
            "and that the hand is loose"
        )
        raise RigFault("no_motor_power", list(robot.settings.motors)[m], problem)
    robot.wait(SETTLING_S / 3)
    return moved, stirred_at


def _jerk(robot: Robot) -> float:
    """The mean change of pitch as both wheels start forwards, too briefly for a hand to follow."""
    leans_rad, j = [], _pitch(robot)
    for way in JERKS:
        start = tick = robot.arm(Mode.CREEP)
        while tick.time_s < start.time_s + JERK_S:
            robot.drive(
                [round(FULL_DUTY * way * max(m.breakaway, JERK_DUTY)) for m in robot.motors]
            )
            tick = robot.read(tolerate=[Fault.STALL])
        robot.disarm()
        robot.clear()
        leans_rad.append(way * (tick.counts[j] - start.counts[j]) / robot.joints[j].counts_per_unit)
        robot.wait(2 * JERK_S)
    return float(np.mean(leans_rad))


def _spin(calibrator: Calibrator) -> Floats:
    """The wheels' steady speeds, for each of SPINS. Here they are meant to race."""
    robot, speeds = calibrator.robot, []
    guarded = imu_config(robot.settings)
    assert guarded
    robot.configure_estimate(replace(guarded, racing_speed=0))
    homing.home(robot, calibrator.session.operator)
    robot.arm(Mode.RUN)
    for duty in SPINS:
        with robot.tracing() as ticks:
            while robot.tick.time_s < ticks[0].time_s + SPIN_S:
                robot.drive([round(FULL_DUTY * duty)] * 2)
                robot.read()
        first, last = ticks[len(ticks) // 2], ticks[-1]
        moves = [
            (last.counts[j] - first.counts[j]) / robot.joints[j].counts_per_unit
            for j in robot.driven
        ]
        speeds.append(np.divide(moves, last.time_s - first.time_s))
    robot.disarm()
    robot.configure_estimate(guarded)
    return np.array(speeds)
