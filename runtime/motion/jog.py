"""Slow moves of one joint, in the board's creep mode, with a motor whose dead band is unknown."""

import math
from collections.abc import Callable

from firmware_protocol.onboard import motion
from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.messages import Fault, Mode
from runtime.faults import RigFault
from runtime.motion.braking import brake
from runtime.rig.board_setup import LONGEST_JOG_S, jog_speed, motor_configs, stop_time_s
from runtime.robot.robot import Robot, Tick

SMOOTHING_S, MEAN_DUTY_S = 0.04, 0.2
SERVO_S = 0.06  # a time constant that the link's delay leaves stable
LEAN_S, EASING_DUTY = 0.7, 0.15
BACKWARDS = "its encoder counts against its motor. Find the directions with `poise calibrate`"
SWINGING_RAD_S = 1.0
CALM_PACE, SLOWING_PACE = 1.5, 0.25  # times the jog speed
BRISK_PACE = 1.25  # just under the board's limit, so even an end in the wrong place is met gently


class _SignCheck:
    """A joint that coasts the wrong way slows down under power. A miswired one does not."""

    def __init__(self, name: str) -> None:
        self._name, self._backwards_s, self._slowest = name, 0.0, -math.inf

    def update(self, moved_s: float, speed_share: float, powered: bool) -> None:
        """`moved_s` is the way gone, as a time at jog speed."""
        if moved_s > 0:
            self._backwards_s, self._slowest = max(self._backwards_s - moved_s, 0.0), -math.inf
        elif powered and speed_share > self._slowest + SLOWING_PACE:
            self._backwards_s, self._slowest = 0.0, speed_share
        elif powered:
            self._backwards_s -= moved_s
        if self._backwards_s > motion.BACKWARDS_S:
            raise RigFault("homing", self._name, BACKWARDS)


def jog(
    robot: Robot,
    joint: int,
    direction: int,
    arrived: Callable[[Tick], bool],
    until_stall: bool = False,
    pace: float = 1.0,
    brisk_way: float = 0.0,
) -> Tick:
    """Moves at `pace` times jog speed until it has `arrived` or, if asked, stalls.

    It covers the first `brisk_way`, in the joint's unit, at the brisk pace. Leaves the motor off,
    and returns the last tick under power.
    """
    motor, own = robot.driven.index(joint), robot.joints[joint]
    counts_per_s = jog_speed(own) * own.counts_per_unit
    config = motor_configs(robot.settings)[motor]
    most, sure = config.creep_duty / FULL_DUTY, min(config.breakaway_duty, config.creep_duty)
    # A light joint must also be held back, against a springy cable or a swinging pole.
    least, damping = (-most, jog_speed(own) / own.reverse_brake) if own.reverse_brake else (0, 0)
    duty_per_pace = jog_speed(own) / (robot.motors[motor].free_speed or math.inf)
    brisk, speed_share = brisk_way > 0, 0.0
    # A brisk move has room ahead, so it need not feel its way up to its speed.
    effort = robot.motors[motor].dead_bands[direction > 0] + brisk * BRISK_PACE * duty_per_pace
    mean_duty = effort
    sign_check = _SignCheck(robot.names[joint])
    poles = [j for j, each in enumerate(robot.joints) if each.hangs and until_stall]
    wary_pace = max(1 - motion.SWINGING_SHARE, own.travel / LONGEST_JOG_S / jog_speed(own))
    start = last = tick = robot.arm(Mode.CREEP)
    while not arrived(tick):
        if any(abs(robot.speed(j)) > SWINGING_RAD_S for j in poles):
            pace = min(pace, wary_pace)
        gone = abs(tick.counts[joint] - start.counts[joint]) / own.counts_per_unit
        if brisk and gone >= brisk_way:
            # While the board limits the speed, the effort winds up beyond the duty that is applied.
            brisk, effort = False, min(effort, mean_duty) - (BRISK_PACE - pace) * duty_per_pace
        wanted = BRISK_PACE if brisk else pace
        # The duty integrates the speed's error, which finds its way through any dead band.
        elapsed_s = tick.time_s - last.time_s
        moved = direction * (tick.counts[joint] - last.counts[joint]) / counts_per_s
        speed_share += (moved - speed_share * elapsed_s) / max(SMOOTHING_S, elapsed_s)
        effort += motion.JOG_RAMP_DUTY_PER_S * (wanted - speed_share) * elapsed_s
        effort = min(max(effort, least), most)
        applied = direction * tick.state.duties[motor]
        mean_duty += (applied / FULL_DUTY - mean_duty) * min(elapsed_s / MEAN_DUTY_S, 1.0)
        sign_check.update(moved, speed_share, applied >= sure)
        damped = effort + damping * (wanted - direction * robot.speed(joint) / jog_speed(own))
        robot.drive_motor(motor, direction * damped)
        last, tick = tick, robot.read(tolerate=[Fault.STALL] if until_stall else [])
        if tick.state.fault == Fault.STALL:
            robot.clear()
            break
    brake(robot, tolerate=())
    return last


def wait_until_calm(robot: Robot, joint: int) -> None:
    """A swinging pole throws a light joint about, and would hammer it on a stop."""
    start_s = lively_s = robot.tick.time_s
    while (time_s := robot.read().time_s) < lively_s + motion.REST_S:
        if abs(robot.speed(joint)) > CALM_PACE * jog_speed(robot.joints[joint]):
            lively_s = time_s
        if time_s > start_s + motion.SETTLE_TIMEOUT_S:
            problem = "it keeps moving. Steady it, and anything that swings from it"
            raise RigFault("homing", robot.names[joint], problem)


def lean(robot: Robot, joint: int, direction: int) -> Tick:
    """Presses on a stop ever more lightly, so that a belt is neither stretched nor thrown back."""
    motor = robot.driven.index(joint)
    most = motor_configs(robot.settings)[motor].breakaway_duty - 1
    start = tick = robot.arm(Mode.CREEP)
    while (share := (tick.time_s - start.time_s) / LEAN_S) < 1:
        eased = min(EASING_DUTY * FULL_DUTY, most) * max(2 * share - 1, 0)
        robot.drive_motor(motor, round(direction * (most - eased)) / FULL_DUTY)
        tick = robot.read()
    robot.disarm()
    return tick


def lift(robot: Robot, joint: int, direction: int) -> None:
    """Raises a hanging joint a little with its motor, and lowers it until friction holds it."""
    motor = robot.driven.index(joint)
    config = motor_configs(robot.settings)[motor]
    most = (min(config.breakaway_duty, config.creep_duty) - 1) / FULL_DUTY  # it may stand still
    start = tick = robot.arm(Mode.CREEP)
    while (ramp := motion.LIFT_DUTY_PER_S * (tick.time_s - start.time_s)) <= 2 * most:
        lifted = direction * (tick.counts[joint] - start.counts[joint])
        if lifted >= motion.LIFT_RAD * robot.joints[joint].counts_per_unit:
            most = min(most, ramp)
        resting = ramp > most and tick.number % 2  # pulses keep it from sticking, and then slipping
        robot.drive_motor(motor, 0 if resting else direction * min(ramp, 2 * most - ramp))
        tick = robot.read()
    robot.disarm()


def go_to(robot: Robot, joint: int, position: float = 0.0) -> None:
    direction = int(math.copysign(1, position - robot.position(joint)))
    braking_s = motion.STOPPING_SHARE * stop_time_s(robot.settings, robot.names[joint])
    short = braking_s * BRISK_PACE * jog_speed(robot.joints[joint])

    def arrived(tick: Tick) -> bool:
        return direction * (position - robot.position(joint)) <= short

    if not arrived(robot.tick):
        jog(robot, joint, direction, arrived, brisk_way=math.inf)


def servo_duty(robot: Robot, joint: int, position: float, following_s: float = SERVO_S) -> float:
    """That which takes a servo's joint there. Its count is where it has been sent."""
    fastest = robot.settings.servos[robot.driven.index(joint)].max_speed
    lag_s = max(following_s, 2 / robot.settings.board.rate_hz)
    return min(max((position - robot.position(joint)) / fastest / lag_s, -1.0), 1.0)


def tilt(robot: Robot, joint: int, position: float, seconds: float = 8 * SERVO_S) -> None:
    """Sends a servo's joint there, and keeps the board armed for this long."""
    end_s = robot.arm(Mode.CREEP).time_s + seconds
    while robot.tick.time_s < end_s:
        robot.drive_motor(robot.driven.index(joint), servo_duty(robot, joint, position))
        robot.read()
    robot.disarm()


def recentre(robot: Robot) -> None:
    for j, joint in enumerate(robot.joints):
        if joint.duty and joint.travel:
            tilt(robot, j, 0.0)
        elif joint.travel and j in robot.driven:
            go_to(robot, j)
