"""What a person's moves tell, with the motors off: that each encoder works, and its rough scale.

They come first, because the board's limits on speed mean nothing until the scale is roughly right.
"""

import math

import numpy as np

from calibration.measurements.diagnosis import check_gap, check_hand_move
from calibration.procedure.calibrator import Calibrator, once
from runtime.devices.absolute import Potentiometer, is_direct
from runtime.motion.homing import resting_count
from runtime.robot.robot import Robot, Tick

# How far a measurement may be from the truth
HAND_TOLERANCE = 0.05
GRAVITY_TOLERANCE = 0.002
STAYED_SHARE = 0.95  # of the range of a move, between its first count and its last
SWITCH_EVIDENCE = 0.25  # of the travel, from its middle
SWING_S = 1.2


def adopt_scale(
    calibrator: Calibrator, j: int, counts: float, distance: float, tolerance: float
) -> None:
    """From the counts over a distance in the joint's unit."""
    stated = list(calibrator.rig.settings.joints.values())[j].sensor
    measured = abs(counts) / distance * (1.0 if stated.counts_per_m else math.tau)
    error = tolerance * measured + 0.5 / max(distance / math.tau, 1)  # turns share the rounding
    calibrator.learn_sensor(j, **{stated.scale_key: stated.rounded_scale(measured, error)})


@once
def slide(calibrator: Calibrator, j: int) -> None:
    """Finds the direction and rough scale of a joint with ends, and leaves it in the middle."""
    robot, joint = calibrator.robot, calibrator.robot.joints[j]
    if joint.steps:  # nothing would count a hand's moves
        calibrator.ask("slide", j, to="centre")
    else:
        _slide_to_ends(calibrator, j)
    if joint.home == "here":
        robot.set_zero(j, robot.tick.counts[j])


def _slide_to_ends(calibrator: Calibrator, j: int) -> None:
    robot, name, joint = calibrator.robot, calibrator.robot.names[j], calibrator.robot.joints[j]
    with robot.tracing() as first:
        calibrator.ask("slide", j, to="min")
    with robot.tracing() as ticks:
        calibrator.ask("slide", j, to="max")
    check_hand_move(robot.settings, name, [tick.counts for tick in ticks])
    at_min, at_max = ends_reached(*([tick.counts[j] for tick in part] for part in (first, ticks)))
    counts = at_max - at_min
    rising = counts > 0
    if _switches_disagree(ticks, j, at_min, at_max):  # the board knows the ends by their switches
        rising = not rising
        calibrator.warn(f"{name} met its max switch at the min end; the switches set directions.")
    calibrator.ask("slide", j, to="centre")
    to_middle = (at_min + at_max) / 2 - robot.tick.counts[j]
    calibrator.learn_sensor(j, reversed=joint.sensor.reversed == rising)
    turned = robot.joints[j].sensor.reversed != joint.sensor.reversed
    calibrator.rough_middles[j] = robot.tick.counts[j] + (-to_middle if turned else to_middle)
    adopt_scale(calibrator, j, counts, joint.travel, HAND_TOLERANCE)


def ends_reached(to_min: list[int], to_max: list[int]) -> tuple[int, int]:
    """The counts at a joint's ends, from those that it passed on the way to each."""
    if abs(to_max[-1] - to_max[0]) >= STAYED_SHARE * (max(to_max) - min(to_max)):
        return to_max[0], to_max[-1]
    # It sprang back once the hand let go, and never as far as the other end.
    lowest, highest = min(to_min + to_max), max(to_min + to_max)
    rising = max(to_max) + min(to_max) > max(to_min) + min(to_min)
    return (lowest, highest) if rising else (highest, lowest)


def _switches_disagree(ticks: list[Tick], j: int, at_min: int, at_max: int) -> bool:
    places = (np.array([tick.counts[j] for tick in ticks]) - at_min) / (at_max - at_min) - 0.5
    evidence = 0.0
    for direction in (-1, 1):
        pressed = [tick.pressed(j, direction) for tick in ticks]
        if any(pressed) and not all(pressed):
            evidence += direction * places[pressed].mean()
    return evidence < -SWITCH_EVIDENCE


@once
def let_hang(calibrator: Calibrator, j: int) -> None:
    calibrator.ask("let_hang", j)


@once
def turn(calibrator: Calibrator, j: int) -> None:
    """Finds the counts in a turn. For a hanging joint gravity marks it, however rough the hand."""
    robot, hangs = calibrator.robot, calibrator.robot.joints[j].hangs
    if robot.joints[j].steps:
        return
    if hangs:
        for each in robot.settings.links or [j]:
            let_hang(calibrator, each)
        _check_gap(robot, j)
    start = resting_count(robot, j) if hangs else robot.tick.counts[j]
    with robot.tracing() as ticks:
        calibrator.ask("turn", j, degrees=360)
    if hangs:
        _check_gap(robot, j)
    check_hand_move(robot.settings, robot.names[j], [tick.counts for tick in ticks])
    if hangs and is_direct(sensor := robot.joints[j].sensor):  # whose turn its board supposes
        calibrator.learn_sensor(j, counts_per_turn=sensor.scale)
        return
    # A rough scale first, by which the search for a swing's centre tells a swing from a spin.
    adopt_scale(calibrator, j, robot.tick.counts[j] - start, math.tau, HAND_TOLERANCE)
    if hangs:
        adopt_scale(calibrator, j, resting_count(robot, j) - start, math.tau, GRAVITY_TOLERANCE)


def _check_gap(robot: Robot, j: int) -> None:
    """Before any wait for rest, which a wiper that floats would never come to."""
    if isinstance(sensor := robot.joints[j].sensor, Potentiometer):
        with robot.tracing() as ticks:
            robot.wait(SWING_S)
        check_gap(robot.names[j], sensor, float(np.median([tick.counts[j] for tick in ticks])))
