"""Finding each joint's zero, on every connection, because opening the port resets the board."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from firmware_protocol.onboard import motion
from runtime.faults import STEPPER_STALL, RigFault
from runtime.motion.jog import go_to, jog, lean, lift, wait_until_calm
from runtime.motion.swing import LinkCentre, SwingCentre, centre_under_way
from runtime.rig.board_setup import jog_speed, joint_configs
from runtime.robot.operator import Operator
from runtime.robot.robot import Robot, Tick

SPRINGINESS = 0.03  # of the travel: the most that a belt or a stop gives
PRECISE_PACE = 0.25
# A switch is found to within a tick's way. This makes up for meeting the first one briskly.
EXPECTED_SWITCH_PACE = 0.6
# A brisk move slows down this far from an end: a time at jog speed, and a share of the travel.
SLOWING_S, DOUBT_SHARE = 0.15, 0.015
# At jog speed, the way that shows that each encoder counts. A cart's also shows its pole's zero.
PROVING_S = {"m": 1.0, "rad": 0.3}
SETTLING_S = 0.1
ALOFT_SINE = 0.1  # no bearing that lets a pole be balanced is so stiff
MOST_TRAVELS = 1.5
SPINNING_TURNS, SPINNING_TIMEOUT_S = 10, 300.0  # a heavy pole on a good bearing spins for minutes
TUMBLING_RAD = 2.0  # from side to side: links that swing wider have no steady centre
TUMBLING_S = 1.0  # for which they are watched: most of a swing
LINKS_S = 20.0  # by when the centre of any narrower swing is found
NO_SWITCH = (
    "its stepper was sent further than its travel, and it met no limit switch. Check motor power, "
    "the STEP, DIR and ENABLE wires, the driver's microsteps, and the switches"
)


def home(robot: Robot, operator: Operator, by_hand: bool = False) -> None:
    """Homes each joint that has no zero, and centres it. `by_hand` never drives a motor."""
    robot.phase, afresh = "homing", set(robot.zeros) == {None}
    homes = {j: joint.home for j, joint in enumerate(robot.joints) if robot.zeros[j] is None}
    for j in [j for j, how in homes.items() if how in ("none", "absolute")]:
        robot.set_zero(j, robot.tick.counts[j] * (homes[j] == "none"))
        del homes[j]
    if set(robot.settings.links) & homes.keys():  # first, or they would trip the speed guard
        robot.forget_spans()
        robot.wait(TUMBLING_S)
        steady_links(robot, operator)
    placed = [j for j, how in homes.items() if how == "here" or (by_hand and how != "gravity")]
    for j in placed:
        centre_by_hand(robot, operator, j)
    swept = [j for j, how in homes.items() if how in ("switch", "stop") and j not in placed]
    if afresh:
        robot.forget_spans()
    with robot.tracing() as ticks:
        for j in swept:
            if robot.joints[j].reverse_brake:
                wait_until_calm(robot, j)
            (resume_between_ends if j in robot.inherited_ends else home_between_ends)(robot, j)
    if swept:
        check_shaken(robot)
        zero_under_way(robot, ticks)
    hung = any(robot.joints[j].steps for j in placed)  # the operator has seen to that
    for j, how in homes.items():
        if how == "gravity" and robot.zeros[j] is None:
            lifted = j in robot.driven and not by_hand
            if not (lifted or hung) and _only_flickered(robot, j):  # it might be stuck upright
                robot.ask(operator, "let_hang", joint=robot.names[j])
            robot.set_zero(j, zero_from_gravity(robot, j, by_hand))


def centre_by_hand(robot: Robot, operator: Operator, j: int) -> None:
    # It is free and unmeasured meanwhile, so a pole that swung or fell would drag it away unseen.
    # One that is still may be stuck upright.
    if robot.joints[j].steps:
        robot.hold(True)
        for name, pole in robot.settings.joints.items():
            if pole.hangs:
                robot.ask(operator, "let_hang", joint=name)
    robot.ask(operator, "slide", joint=robot.names[j], to="centre")
    robot.set_zero(j, robot.tick.counts[j])


def steady_links(robot: Robot, operator: Operator) -> None:
    """Links that have tumbled since `forget_spans` would go on for minutes without a hand."""
    links = robot.settings.links
    if any(robot.span(j) > TUMBLING_RAD * robot.joints[j].counts_per_unit for j in links):
        for j in links:
            robot.ask(operator, "let_hang", joint=robot.names[j])


def _only_flickered(robot: Robot, j: int) -> bool:
    return robot.span(j) <= robot.joints[j].sensor.FLICKER_COUNTS


def check_shaken(robot: Robot) -> None:
    """After a driven joint has moved, a coupled one that showed no motion is not being measured."""
    for config in joint_configs(robot.settings):
        if config.coupled and _only_flickered(robot, config.index):
            raise RigFault("frozen_encoder", robot.names[config.index])


def check_falling(robot: Robot, ticks: list[Tick]) -> None:
    """A coupled joint that stayed well out of the vertical for these ticks is not measured."""
    for config in joint_configs(robot.settings):
        j, counts = config.index, [tick.counts[config.index] for tick in ticks]
        still = max(counts) - min(counts) <= robot.joints[j].sensor.FLICKER_COUNTS
        aloft = abs(math.sin(robot.position(j) - robot.joints[j].hangs_at_rad)) > ALOFT_SINE
        if config.coupled and still and aloft:
            raise RigFault("frozen_encoder", robot.names[j])


def check_zeros(robot: Robot) -> None:
    """Finds each hanging joint's zero again, and adopts it unless it has moved far."""
    for j, joint in enumerate(robot.joints):
        if joint.hangs:
            zero = zero_from_gravity(robot, j)
            turned_rad = (zero - (robot.zeros[j] or 0)) / joint.counts_per_unit
            if abs(math.remainder(turned_rad, math.tau)) > motion.MAX_DRIFT_RAD:
                raise RigFault("zero_drift", robot.names[j])
            robot.set_zero(j, zero)


def check_ends(robot: Robot) -> None:
    """Visits each homed joint's nearer end, and follows a belt that has slipped a little."""
    for j, (half_counts, reach_counts) in robot.ends.items():
        joint, zero, direction = robot.joints[j], robot.zeros[j], 1 if robot.position(j) > 0 else -1
        assert zero is not None
        robot.forget_zero(j)
        expected = zero + direction * half_counts
        found = find_end(robot, j, direction, expected=expected) - direction * half_counts
        slip = abs(found - zero) / joint.counts_per_unit
        if slip > motion.TRAVEL_TOLERANCE_SHARE * joint.travel and not joint.steps:
            problem = (
                f"its end is {slip:.3g} {joint.unit} from where homing found it. "
                "Tighten its belt or coupling, and clear anything from its way"
            )
            raise RigFault("zero_drift", robot.names[j], problem)
        robot.set_zero(j, found, reach_counts)


def find_ends(
    robot: Robot, j: int, precisely: bool = False, middle: float | None = None
) -> dict[int, float]:
    """The count at each end of a joint's travel, by direction, in the order visited.

    `middle` is the count midway between them, if that is roughly known.
    """
    if robot.tick.pressed(j, -1) and robot.tick.pressed(j, 1):
        problem = "both limit switches read as pressed. Check their wires, and normally_closed"
        raise RigFault("homing", robot.names[j], problem)
    # A switch that is pressed already doesn't show where it closes, so it is visited last.
    first = 1 if robot.tick.pressed(j, -1) else -1
    across = first * robot.joints[j].travel * robot.joints[j].counts_per_unit
    end = find_end(robot, j, first, precisely, None if middle is None else middle + across / 2)
    return {first: end, -first: find_end(robot, j, -first, precisely, end - across)}


def find_end(
    robot: Robot, j: int, direction: int, precisely: bool = False, expected: float | None = None
) -> float:
    """It goes briskly until it is near the count at which the end is `expected`, if one is."""
    joint = robot.joints[j]
    brisk_way = 0.0 if joint.home == "stop" else math.inf  # a switch has room behind it
    if expected is not None:
        way = direction * (expected - robot.tick.counts[j]) / joint.counts_per_unit
        brisk_way = way - SLOWING_S * jog_speed(joint) - DOUBT_SHARE * joint.travel
    if joint.home == "stop":
        stalled = jog(robot, j, direction, lambda _: False, until_stall=True, brisk_way=brisk_way)
        leans = precisely and robot.driven.index(j) not in robot.settings.steppers
        count = stalled.counts[j]
        return _leaning_count(robot, j, direction, count) if leans else count
    end = _meet_switch(robot, j, direction, 1.0 if precisely else EXPECTED_SWITCH_PACE, brisk_way)
    if precisely:  # a second time, so slowly that a tick is a short way
        jog(robot, j, -direction, lambda tick: not tick.pressed(j, direction))
        robot.wait(SETTLING_S)
        end = _meet_switch(robot, j, direction, PRECISE_PACE)
    return end


def _leaning_count(robot: Robot, j: int, direction: int, stalled_at: int) -> int:
    """A load may pull the joint off its stop while the motor is off. Then the stall must serve."""
    with robot.tracing() as ticks:
        count = lean(robot, j, direction).counts[j]
    strayed = max(abs(tick.counts[j] - stalled_at) for tick in ticks)
    joint = robot.joints[j]
    return count if strayed <= SPRINGINESS * joint.travel * joint.counts_per_unit else stalled_at


def home_between_ends(robot: Robot, j: int) -> None:
    """Visiting both ends costs seconds, and proves the scale on which the travel guard relies."""
    if robot.joints[j].steps:  # the board may still have a zero, from before steps were lost
        robot.forget_zero(j)
    joint, name, ends = robot.joints[j], robot.names[j], find_ends(robot, j)
    travel = (ends[1] - ends[-1]) / joint.counts_per_unit
    if travel < motion.TRAVEL_TOLERANCE_SHARE * joint.travel and joint.home == "stop":
        stepped = robot.driven.index(j) in robot.settings.steppers
        raise RigFault("stall", name, STEPPER_STALL if stepped else "")
    if abs(travel / joint.travel - 1) > motion.TRAVEL_TOLERANCE_SHARE:
        problem = (
            f"its ends are {travel:.3g} {joint.unit} apart by the encoder, but travel_{joint.unit} "
            f"is {joint.travel:g}. Check it, and find the scale with `poise calibrate`"
        )
        raise RigFault("homing", name, problem)
    adopt_ends(robot, j, ends)
    go_to(robot, j)


def resume_between_ends(robot: Robot, j: int) -> None:
    """The ends are known from an earlier connection, so a short move to and fro is enough."""
    adopt_ends(robot, j, robot.inherited_ends.pop(j))
    joint, start = robot.joints[j], robot.position(j)
    way = min(PROVING_S[joint.unit] * jog_speed(joint), joint.reach / 2)
    inwards = -1 if start > 0 else 1
    jog(robot, j, inwards, lambda _: inwards * (robot.position(j) - start) >= way, brisk_way=way)
    go_to(robot, j)


def adopt_ends(robot: Robot, j: int, ends: dict[int, float]) -> None:
    joint, half_counts = robot.joints[j], (ends[1] - ends[-1]) / 2
    reach_counts = half_counts - (joint.travel / 2 - joint.reach) * joint.counts_per_unit
    robot.set_zero(j, (ends[1] + ends[-1]) / 2, reach_counts)
    robot.ends[j] = half_counts, reach_counts


def _meet_switch(robot: Robot, j: int, direction: int, pace: float, brisk_way: float = 0) -> float:
    joint, name = robot.joints[j], robot.names[j]
    start = before = robot.tick.counts[j]
    end: float = start
    leaving = robot.tick.pressed(j, -direction)

    def arrived(tick: Tick) -> bool:
        nonlocal before, end, leaving
        count = tick.counts[j]
        gone = direction * (count - start) / joint.counts_per_unit / joint.travel
        leaving = leaving and gone < motion.TRAVEL_TOLERANCE_SHARE  # a switch bounces as it opens
        if tick.pressed(j, -direction) and not leaving:
            problem = (
                "it met the wrong limit switch, or that one is stuck. "
                f"Check the switches{' and the DIR wire' * bool(joint.steps)}, "
                "and find the directions with `poise calibrate`"
            )
            raise RigFault("homing", name, problem)
        if joint.steps and gone > MOST_TRAVELS:  # no stall will end it
            raise RigFault("homing", name, NO_SWITCH)
        before, end = count, (before + count) / 2  # the switch closed between two samples
        return tick.pressed(j, direction)

    jog(robot, j, direction, arrived, pace=pace, brisk_way=brisk_way)
    return end


def zero_from_gravity(robot: Robot, j: int, by_hand: bool = False) -> float:
    joint, find = robot.joints[j], resting_count if by_hand else hanging_count
    return find(robot, j) - joint.hangs_at_rad * joint.counts_per_unit


def zero_under_way(robot: Robot, ticks: Sequence[Tick]) -> None:
    """Homes a pole that has no zero, if its swing during these moves shows where it hangs."""
    for j, joint in enumerate(robot.joints):
        if robot.zeros[j] is None and (hangs := _centre_on_a_cart(robot, j, ticks)) is not None:
            robot.set_zero(j, hangs - joint.hangs_at_rad * joint.counts_per_unit)


def hanging_count(robot: Robot, j: int, ticks: Sequence[Tick] = ()) -> float:
    """A motor's friction holds its joint short of the vertical, so it is lowered from each side.

    `ticks` are of the latest slow moves, which may show where a pole hangs with no more waiting.
    """
    if (centre := _centre_on_a_cart(robot, j, ticks)) is not None:
        return centre
    before = resting_count(robot, j)
    if j not in robot.driven:
        return before
    with robot.tracing() as lifts:
        first = _lowered(robot, j, 1)
        if abs(first - before) > robot.joints[j].sensor.scale / 4:  # it was stuck upright, and fell
            first = _lowered(robot, j, 1)
        second = _lowered(robot, j, -1)
    furthest = max(abs(tick.counts[j] - lifts[0].counts[j]) for tick in lifts)
    if furthest <= robot.joints[j].sensor.FLICKER_COUNTS:
        raise RigFault("stall", robot.names[j])
    return (first + second) / 2


def _centre_on_a_cart(robot: Robot, j: int, ticks: Sequence[Tick]) -> float | None:
    """Only there: on a base that is not level, a pole hangs differently at each angle of an arm."""
    carts = [d for d in robot.driven if robot.joints[d].slides]
    if len(robot.joints) != 2 or len(carts) != 1 or not (robot.joints[j].hangs and ticks):
        return None
    numbers = [tick.number for tick in ticks]
    every = np.arange(numbers[0], numbers[-1] + 1)  # the lost ones too
    cart, pole = (np.interp(every, numbers, [t.counts[k] for t in ticks]) for k in (carts[0], j))
    counts_per_rad = robot.joints[j].counts_per_unit
    centre_rad = centre_under_way(cart, pole / counts_per_rad, robot.settings.board.rate_hz)
    return None if centre_rad is None else centre_rad * counts_per_rad


def _lowered(robot: Robot, j: int, direction: int) -> float:
    lift(robot, j, direction)
    return resting_count(robot, j)


def resting_count(robot: Robot, j: int) -> float:
    """Where a hanging joint rests, or else the centre of its swing. No motor moves."""
    joint, start = robot.joints[j], robot.tick
    flicker = joint.sensor.FLICKER_COUNTS
    is_link = j in robot.settings.links
    finder = LinkCentre if is_link else SwingCentre
    swing = finder(joint.counts_per_unit, start.counts[j], start.time_s, flicker)
    patience_s, spinning = motion.SETTLE_TIMEOUT_S, False
    while (tick := robot.read()).time_s < start.time_s + patience_s:
        if (centre := swing.update(tick.counts[j], tick.time_s)) is not None:
            return centre
        turns = abs(tick.counts[j] - start.counts[j]) / joint.sensor.scale
        tumbles = is_link and tick.time_s > start.time_s + LINKS_S
        if (turns > SPINNING_TURNS or tumbles) and not spinning:
            patience_s, spinning = SPINNING_TIMEOUT_S, True
            message = "The %s is spinning. Steady it by hand, or wait for it to slow down."
            logging.getLogger(__name__).warning(message, robot.names[j])
    problem = "it neither rests nor swings evenly. Let it hang, with nothing touching it"
    raise RigFault("homing", robot.names[j], problem)
