"""The steps of a calibration. Each makes the moves that it needs, and says what it found."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from calibration.measurements import estimates, hanging
from calibration.measurements.breakaway import wait_for_rest
from calibration.procedure import absolute, beam, by_hand, directions, wheels
from calibration.procedure.calibrator import Calibrator, StepResult, once
from calibration.procedure.speed_curve import Points, measure_curve
from calibration.procedure.steppers import limits, wiring
from runtime.config.values import MAX_DEAD_BAND
from runtime.devices.absolute import is_direct
from runtime.devices.actuator import COASTING_STOP_S
from runtime.devices.sensor import RULER_SHARE
from runtime.faults import RigFault
from runtime.motion import homing
from runtime.motion.jog import go_to, recentre
from runtime.rig import Settings
from runtime.rig.board_setup import stop_time_s
from runtime.robot.robot import Tick
from runtime.robot.round_trip import SLOW_BRIDGE_REMEDY, RoundTrip, measure_round_trip

LINK_S = 1.5
SLOW_BRIDGE_MS = 12  # an Uno's own takes about 8 in all, and an FTDI's up to 16 more
LOSSY_SHARE = 0.05
SWEEP_TOLERANCE = {"m": 0.001, "rad": 0.03}  # an angle between stops is hard to measure by hand
SCALE_DOUBT = 2 * by_hand.GRAVITY_TOLERANCE
MAX_DRIFT_SHARE = 0.01  # of the travel
MAX_DRIFT_RAD = math.radians(1.5)


def board(calibrator: Calibrator) -> StepResult:
    if not calibrator.rig.settings.board.fqbn:
        return StepResult({}, "its firmware is Poise's own throughout, and needs no proof")
    proof = calibrator.session.proof
    return StepResult(asdict(proof), str(proof))


def link(calibrator: Calibrator) -> StepResult:
    trip, settings = _round_trip(calibrator), calibrator.rig.settings
    text = (
        f"round trip {trip.median_ms:g} ms, at worst {trip.worst_ms:g}, "
        f"jitter {trip.jitter_ms:g} ms, {trip.lost_share:.0%} of ticks lost"
    )
    if trip.median_ms >= SLOW_BRIDGE_MS:
        after_a_loss_ms = trip.median_ms + 2 * settings.board.period_ms
        if after_a_loss_ms >= 1000 * settings.safety.command_timeout_s:
            raise RigFault("slow_link", detail=f"{text}. {SLOW_BRIDGE_REMEDY}")
        calibrator.warn(f"The link takes {trip.median_ms:g} ms. {SLOW_BRIDGE_REMEDY}.")
    if trip.lost_share > LOSSY_SHARE:
        calibrator.warn(f"The link loses {trip.lost_share:.0%} of ticks; try a shielded cable.")
    return StepResult(asdict(trip), text)


def scale(calibrator: Calibrator) -> StepResult:
    robot, values, texts = calibrator.robot, {}, []
    # Hanging joints come last, as moving any other sets them swinging.
    for j, joint in sorted(enumerate(robot.joints), key=lambda pair: pair[1].hangs):
        (by_hand.slide if joint.travel else by_hand.turn)(calibrator, j)
    _directions(calibrator)
    hung = [j for j, joint in enumerate(robot.joints) if joint.hangs and is_direct(joint.sensor)]
    bends = {robot.names[j]: absolute.straighten(calibrator, j) for j in hung}
    for m in _hanging_motors(calibrator):  # friction blurred the marks of the hand's single turn
        _home(calibrator)
        hanging.whirl(robot, m)
        _gravity_drift_rad(calibrator, calibrator.robot.driven[m], by_hand.HAND_TOLERANCE)
    for name, joint in robot.settings.joints.items():
        mix_up = calibrator.rig.settings.joints[name].sensor.explain_scale(joint.sensor.scale)
        values[name] = {joint.sensor.scale_key: joint.sensor.scale, "mix_up": mix_up}
        per = "metre" if joint.slides else "turn"
        remark = f" ({note})" if (note := mix_up or bends.get(name)) else ""
        things = "steps" if joint.steps else "counts"
        texts.append(f"{name} {joint.sensor.scale:,.0f} {things} a {per}{remark}")
    return StepResult(values, "; ".join(texts))


def direction(calibrator: Calibrator) -> StepResult:
    _directions(calibrator)
    settings = calibrator.robot.settings
    values = {name: joint.sensor.reversed for name, joint in settings.joints.items()}
    values |= {name: motor.reversed for name, motor in settings.motors.items()}
    texts = (f"{name} {'reversed' if turned else 'as wired'}" for name, turned in values.items())
    return StepResult({"reversed": values}, ", ".join(texts))


def ends(calibrator: Calibrator) -> StepResult:
    values, texts = {}, []
    for j in _swept(calibrator):
        name, counts = calibrator.robot.names[j], _sweep(calibrator, j)
        joint, apart = calibrator.robot.joints[j], abs(counts[1] - counts[-1])
        values[name] = {"counts_apart": apart}
        texts.append(f"{name} {apart:,.0f} counts in {joint.travel:g} {joint.unit}")
    return StepResult(values, "; ".join(texts) or "no joint is driven to its ends")


def zero(calibrator: Calibrator) -> StepResult:
    """Zeros are never stored, so this shows that they can be found, and found alike twice."""
    robot, values, texts = calibrator.robot, {}, []
    _home(calibrator)
    for j, (name, joint) in enumerate(robot.settings.joints.items()):
        values[name], text = dict[str, Any](home=joint.home), f"{name} by {joint.home}"
        if joint.hangs:
            error_deg = round(math.degrees(abs(_gravity_drift_rad(calibrator, j))), 2)
            values[name] |= {"repeats_within_deg": error_deg}
            text += f", repeats within {error_deg:g} degrees"
        texts.append(text)
    return StepResult(values, "; ".join(texts))


def motor(calibrator: Calibrator) -> StepResult:
    values, texts = {}, []
    for m, (name, stated) in enumerate(calibrator.rig.settings.motors.items()):
        joint = calibrator.rig.settings.joints[stated.joint]
        if m in calibrator.rig.settings.steppers:
            values[name], text = _stepper_limits(calibrator, m)
            texts.append(f"{name} {text}")
            continue
        starts, curve = directions.motor_direction(calibrator, m), _curve(calibrator, m)
        if m in _hanging_motors(calibrator):  # gravity helped or hindered the nudges
            starts = _lifting_duties(calibrator, m)
        bands = starts
        if curve:
            with suppress(ValueError):  # no run settled; the nudge has shown that it moves
                bands = estimates.dead_bands(*zip(*curve, strict=True))
        backwards, forwards = (min(b, s, MAX_DEAD_BAND) for b, s in zip(bands, starts, strict=True))
        bands = round(backwards, 3), round(forwards, 3)
        calibrator.learn_motor(m, dead_band_duty=bands)
        values[name] = {"dead_band_duty": bands, f"duty_and_speed_{joint.unit}_s": curve}
        text = f"{name} dead band {bands[0]:.2f} backwards and {bands[1]:.2f} forwards"
        if curve:
            duty, speed = max(curve, key=lambda point: abs(point[1]))
            text += f", {abs(speed):.2f} {joint.unit}/s at a duty of {abs(duty):.2f}"
        texts.append(text)
        stop_s = stop_time_s(calibrator.robot.settings, stated.joint)
        if joint.travel and not joint.reverse_brake and stop_s > COASTING_STOP_S:
            calibrator.warn(
                f"{stated.joint} takes {stop_s:.2f} s to stop, so the travel guard keeps it slow. "
                f"With reverse_brake_{joint.unit}_s in rig.toml, the board would stop it sooner."
            )
    return StepResult(values, "; ".join(texts))


def lost_counts(calibrator: Calibrator) -> StepResult:
    """Compares the zeros from before and after the motors' fastest runs."""
    robot, values = calibrator.robot, {}
    for m in range(len(robot.motors)):
        (_stepper_limits if m in robot.settings.steppers else _curve)(calibrator, m)
    for m in _hanging_motors(calibrator):
        hanging.whirl(robot, m)
    for j, (name, joint) in enumerate(robot.settings.joints.items()):
        if joint.hangs:
            with robot.tracing() as ticks:
                recentre(robot)
            drift, allowed = _gravity_drift_rad(calibrator, j, ticks=ticks), MAX_DRIFT_RAD
        elif j in _swept(calibrator) and not joint.steps:  # each of its runs was checked
            drift, allowed = _end_drift(calibrator, j), MAX_DRIFT_SHARE * joint.travel
        else:
            continue
        values[name] = lost = round(abs(drift) * joint.counts_per_unit)
        if abs(drift) > allowed and lost > 3:
            problem = (
                f"it lost {lost:,} counts ({abs(drift):.3g} {joint.unit}) in a few fast runs. "
                "Tighten its belt or coupling, keep its cable from the motor's, and add pull-ups"
            )
            raise RigFault("lost_counts", name, problem)
    recentre(robot)
    text = ", ".join(f"{name} repeats to {lost} counts" for name, lost in values.items())
    return StepResult(values, text or "no joint has a mark to check against")


_USUAL = scale, direction, ends, zero, motor, lost_counts
_EVERY = link, *_USUAL, board, *wheels.STEPS, *beam.STEPS
STEP_NAMES = tuple(dict.fromkeys(step.__name__ for step in _EVERY))


def steps_for(settings: Settings) -> dict[str, Callable[[Calibrator], StepResult]]:
    """By name, and in order. A rig on wheels has no ends or zeros, and a ball no encoder."""
    own = wheels.STEPS if settings.imu else beam.STEPS if settings.balls else _USUAL
    return {step.__name__: step for step in (link, *own, board)}


@once
def _round_trip(calibrator: Calibrator) -> RoundTrip:
    return measure_round_trip(calibrator.robot, LINK_S)


@once
def _directions(calibrator: Calibrator) -> None:
    robot = calibrator.robot
    for j, joint in enumerate(robot.joints):  # all that needs hands, before any motor moves
        if joint.travel:
            by_hand.slide(calibrator, j)
    for j, joint in enumerate(robot.joints):
        if joint.hangs:
            by_hand.let_hang(calibrator, j)
    for m in range(len(robot.motors)):
        directions.motor_direction(calibrator, m)
    for j, joint in enumerate(robot.joints):
        if joint.travel or joint.steps:
            continue
        if j in robot.driven:  # it looks the same either way round
            calibrator.learn_sensor(j, reversed=joint.sensor.reversed)
        else:
            directions.hanging_direction(calibrator, j)
    with robot.tracing() as ticks:
        for j in _swept(calibrator):  # the slide has left a rough scale, which must not be stored
            _sweep(calibrator, j)
    homing.zero_under_way(robot, ticks)


def _swept(calibrator: Calibrator) -> list[int]:
    return [j for j, joint in enumerate(calibrator.robot.joints) if joint.swept]


def _hanging_motors(calibrator: Calibrator) -> list[int]:
    return [m for m, j in enumerate(calibrator.robot.driven) if calibrator.robot.joints[j].hangs]


@once
def _sweep(calibrator: Calibrator, j: int) -> dict[int, float]:
    """Jogs to both ends, which gives the exact scale and the zero. Returns their counts."""
    robot, joint = calibrator.robot, calibrator.robot.joints[j]
    calibrator.session.confirm()
    counts = homing.find_ends(robot, j, precisely=True, middle=calibrator.rough_middles.get(j))
    apart = counts[1] - counts[-1]
    if not 0.7 < (found := apart / joint.counts_per_unit / joint.travel) < 1.4:
        problem = (
            f"the motor found {found:.0%} of the travel that was expected. "
            "Clear the rail, check the switches, and calibrate all steps, sliding to the very ends"
        )
        raise RigFault("calibration", robot.names[j], problem)
    m = robot.driven.index(j)
    if joint.steps:
        wiring.adopt_steps(calibrator, m, found, RULER_SHARE)
    else:
        by_hand.adopt_scale(calibrator, j, apart, joint.travel, SWEEP_TOLERANCE[joint.unit])
    homing.adopt_ends(robot, j, counts)
    go_to(robot, j)
    if m in robot.settings.steppers and not joint.steps:  # its scale rested on the rough one
        wiring.match_sensor(calibrator, m)
    return counts


def _home(calibrator: Calibrator) -> None:
    for j in _swept(calibrator):
        _sweep(calibrator, j)
    for m in _hanging_motors(calibrator):
        _lifting_duties(calibrator, m)
    homing.home(calibrator.robot, calibrator.session.operator)
    calibrator.robot.phase = "calibrate"


@once
def _curve(calibrator: Calibrator, m: int) -> Points:
    starts = directions.motor_direction(calibrator, m)
    _home(calibrator)
    if m in _hanging_motors(calibrator):  # against gravity, no duty has a steady speed
        return []
    return measure_curve(calibrator, m, starts, _round_trip(calibrator).median_ms / 1000)


@once
def _stepper_limits(calibrator: Calibrator, m: int) -> StepResult:
    directions.motor_direction(calibrator, m)
    _home(calibrator)
    found, judges = limits.find_limits(calibrator, m)
    motor = calibrator.robot.settings.steppers[m]
    values = dict[str, Any](zip(motor.limit_keys, found, strict=True), judged_by=judges or None)
    text = f"up to {found.speed:.3g} {motor.unit}/s and {found.acceleration:.3g} {motor.unit}/s^2"
    how = f"with no lost steps by {judges}" if judges else "unchecked, as nothing senses it"
    return StepResult(values | {motor.scale_key: motor.scale}, f"{text}, {how}")


@once
def _lifting_duties(calibrator: Calibrator, m: int) -> tuple[float, float]:
    """Backwards, then forwards. The lifts are those that find the zero, so it is kept."""
    robot, j = calibrator.robot, calibrator.robot.driven[m]
    directions.motor_direction(calibrator, m)
    wait_for_rest(robot, j)
    with robot.tracing() as ticks:
        hangs = homing.hanging_count(robot, j)
    joint = robot.joints[j]
    robot.set_zero(j, hangs - joint.hangs_at_rad * joint.counts_per_unit)
    angles_rad = (np.array([tick.counts[j] for tick in ticks]) - hangs) / joint.counts_per_unit
    backwards, forwards = (hanging.lifting_duty(ticks, m, way, angles_rad) for way in (-1, 1))
    return backwards, forwards


def _gravity_drift_rad(
    calibrator: Calibrator, j: int, scale_doubt: float = SCALE_DOUBT, ticks: Sequence[Tick] = ()
) -> float:
    """Whole turns since the zero was found multiply any error of the scale, and so correct it."""
    robot, joint = calibrator.robot, calibrator.robot.joints[j]
    hung = (robot.zeros[j] or 0) + joint.hangs_at_rad * joint.counts_per_unit
    hangs = homing.hanging_count(robot, j, ticks)
    turns = abs(round((hangs - hung) / joint.sensor.scale))
    doubt = 0.0 if is_direct(joint.sensor) else scale_doubt  # its board counts whole turns exactly
    if turns > 1 and abs(abs(hangs - hung) / turns / joint.sensor.scale - 1) < doubt:
        tolerance = by_hand.GRAVITY_TOLERANCE / turns
        by_hand.adopt_scale(calibrator, j, hangs - hung, turns * math.tau, tolerance)
        joint = robot.joints[j]
        robot.set_zero(j, hangs - joint.hangs_at_rad * joint.counts_per_unit)
    return math.remainder((hangs - hung) / joint.counts_per_unit, math.tau)


def _end_drift(calibrator: Calibrator, j: int) -> float:
    robot, before = calibrator.robot, _sweep(calibrator, j)
    direction = 1 if robot.position(j) > 0 else -1
    robot.forget_zero(j)
    expected = before[direction]
    counts = homing.find_end(robot, j, direction, precisely=True, expected=expected) - expected
    robot.set_zero(j, (before[1] + before[-1]) / 2 + counts)
    return counts / robot.joints[j].counts_per_unit
