"""Slow moves of one joint, in the board's creep mode, with a motor whose dead band is unknown."""

import math
from collections.abc import Callable

from firmware_protocol.integers import FULL_DUTY
from firmware_protocol.messages import Fault, Mode
from runtime.control.braking import brake
from runtime.control.machine import Machine, Tick
from runtime.control.swing import REST_S, SETTLE_TIMEOUT_S
from runtime.faults import RigFault
from runtime.rig.board_setup import creep_speed, motor_configs, stop_time_s

RAMP_PER_S = 1.0  # how fast the duty rises while the joint stands still
SMOOTHING_S = 0.04
BACKWARDS_S = 0.1  # moving the wrong way for this long at creep speed is no mere wobble
LEAN_S, EASING_DUTY = 0.7, 0.15
CALM_PACE, THROWN_PACE = 1.5, 4.0  # times the creep speed
LIFT_PER_S, LIFT_RAD = 0.4, 0.5  # so slowly that it hardly swings
STOPPING_SHARE = 0.6  # of the stop time: a move ends this early, and brakes the rest of the way


def creep(
    machine: Machine,
    joint: int,
    direction: int,
    arrived: Callable[[Tick], bool],
    until_stall: bool = False,
    pace: float = 1.0,
) -> Tick:
    """Moves at `pace` times creep speed until it has `arrived` or, if asked, stalls.

    Leaves the motor off, and returns the last tick under power.
    """
    settings, name = machine.settings, machine.names[joint]
    motor = settings.driven_joints.index(name)
    counts_per_s = creep_speed(machine.joints[joint]) * machine.joints[joint].counts_per_unit
    config = motor_configs(settings)[motor]
    most, sure = config.creep_duty / FULL_DUTY, min(config.breakaway_duty, config.creep_duty)
    duties = [0] * len(settings.motors)
    effort = speed_share = backwards_s = 0.0
    last = tick = machine.arm(Mode.CREEP)
    while not arrived(tick):
        # The duty integrates the speed's error, which finds its way through any dead band.
        elapsed_s = tick.time_s - last.time_s
        moved = direction * (tick.counts[joint] - last.counts[joint]) / counts_per_s
        speed_share += (moved - speed_share * elapsed_s) / max(SMOOTHING_S, elapsed_s)
        effort = min(max(effort + RAMP_PER_S * (pace - speed_share) * elapsed_s, 0.0), most)
        # Only under power: a light joint may still coast, or be swung back by its pole.
        if moved > 0 or direction * tick.state.duties[motor] >= sure:
            backwards_s = max(backwards_s - moved, 0.0)
        if backwards_s > BACKWARDS_S:
            raise RigFault(
                "homing",
                name,
                "its encoder counts against its motor. Find the directions with `poise calibrate`",
            )
        duties[motor] = round(direction * effort * FULL_DUTY)
        machine.drive(tuple(duties))
        last, tick = tick, machine.read(tolerate=[Fault.STALL] if until_stall else [])
        if tick.state.fault == Fault.STALL:
            machine.clear()
            break
        if machine.joints[joint].reverse_brake and _pace(machine, joint) > THROWN_PACE:
            machine.disarm()
            wait_until_calm(machine, joint)
            effort = speed_share = backwards_s = 0.0
            last = tick = machine.arm(Mode.CREEP)
    brake(machine, tolerate=())
    return last


def wait_until_calm(machine: Machine, joint: int) -> None:
    """A swinging pole throws a light joint about, and would hammer it on a stop."""
    start_s = lively_s = machine.tick.time_s
    while (time_s := machine.read().time_s) < lively_s + REST_S:
        if _pace(machine, joint) > CALM_PACE:
            lively_s = time_s
        if time_s > start_s + SETTLE_TIMEOUT_S:
            problem = "it keeps moving. Steady it, and anything that swings from it"
            raise RigFault("homing", machine.names[joint], problem)


def _pace(machine: Machine, joint: int) -> float:
    return abs(machine.speed(joint)) / creep_speed(machine.joints[joint])


def lean(machine: Machine, joint: int, direction: int) -> Tick:
    """Presses on a stop ever more lightly, so that a belt is neither stretched nor thrown back."""
    motor = machine.settings.driven_joints.index(machine.names[joint])
    most = motor_configs(machine.settings)[motor].breakaway_duty - 1
    duties = [0] * len(machine.settings.motors)
    start = tick = machine.arm(Mode.CREEP)
    while (share := (tick.time_s - start.time_s) / LEAN_S) < 1:
        eased = min(EASING_DUTY * FULL_DUTY, most) * max(2 * share - 1, 0)
        duties[motor] = round(direction * (most - eased))
        machine.drive(tuple(duties))
        tick = machine.read()
    machine.disarm()
    return tick


def lift(machine: Machine, joint: int, direction: int) -> None:
    """Raises a hanging joint a little with its motor, and lowers it until friction holds it."""
    motor = machine.settings.driven_joints.index(machine.names[joint])
    config = motor_configs(machine.settings)[motor]
    most = (min(config.breakaway_duty, config.creep_duty) - 1) / FULL_DUTY  # it may stand still
    duties = [0] * len(machine.settings.motors)
    start = tick = machine.arm(Mode.CREEP)
    while (ramp := LIFT_PER_S * (tick.time_s - start.time_s)) <= 2 * most:
        lifted = direction * (tick.counts[joint] - start.counts[joint])
        if lifted >= LIFT_RAD * machine.joints[joint].counts_per_unit:
            most = min(most, ramp)
        resting = ramp > most and tick.number % 2  # pulses keep it from sticking, and then slipping
        duties[motor] = 0 if resting else round(direction * min(ramp, 2 * most - ramp) * FULL_DUTY)
        machine.drive(tuple(duties))
        tick = machine.read()
    machine.disarm()


def go_to(machine: Machine, joint: int, position: float = 0.0) -> None:
    direction = int(math.copysign(1, position - machine.position(joint)))
    braking_s = STOPPING_SHARE * stop_time_s(machine.settings, machine.names[joint])
    short = braking_s * creep_speed(machine.joints[joint])

    def arrived(tick: Tick) -> bool:
        return direction * (position - machine.position(joint)) <= short

    if not arrived(machine.tick):
        creep(machine, joint, direction, arrived)


def recentre(machine: Machine) -> None:
    for j, joint in enumerate(machine.joints):
        if joint.travel and machine.names[j] in machine.settings.driven_joints:
            go_to(machine, j)
