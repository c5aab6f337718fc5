"""The guards that watch motion: travel, speed, stall, frozen encoder, sustained duty and lifting.

The same functions serve the board, every millisecond, and training, which compiles them and asks
once a tick.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from firmware_protocol.protocol.integers import FULL_DUTY, SPEED_SHIFT, wrap
from firmware_protocol.protocol.messages import (
    ConfigureGuards,
    ConfigureJoint,
    ConfigureMotor,
    Fault,
)

STALL_REST_MS = 20  # a joint that has been still for longer is at rest
STALL_SUSPECT_MS = 10  # at breakaway for this long, a joint at rest should move
STALL_MS = 220  # at rest, once the duty has passed breakaway
STALL_HASTE = 5  # a hard push trips up to this many times sooner
FROZEN_PUSH = 120 * FULL_DUTY  # duty times milliseconds, one way, with a coupled joint still
PUSH_LEAK_SHIFT = 10  # pushes are forgotten in about a second
DEAD_STOP_MS = 60  # a swinging joint that halts in an instant and stays so long is not measured
DEAD_STOP_SHIFT = 4  # "swinging" is a sixteenth of its speed limit...
DEAD_STOP_MIN_SPEED = 128  # ...and more than the blip that one count makes in the speed filter
LIFTED_MS = 500  # at a racing speed: longer than it takes to catch up after a shove

HEAT_SHIFT = 13  # squared duty is averaged over about eight seconds
SQUARE_SHIFT = 4  # keeps that average within 32 bits


@dataclass(slots=True)
class JointGuard:
    is_pitch: bool  # of a rig on wheels
    racing_speed: int = 0  # of that rig's wheels together; 0 for any other joint
    anchor: int = 0  # where it last moved to
    last_speed: int = 0  # its speed then
    still_ms: int = 0
    cruise: int = 0  # the driven joints' speed then
    jolted: bool = False  # whether that has changed since
    push: int = 0
    racing_ms: int = 0


@dataclass(slots=True)
class MotorGuard:
    joint: int
    stalls: bool  # not if its duty is no effort, or if nothing senses it
    strain: int = 0
    heat: int = 0


def new_guards(
    joints: int, driven: Sequence[int], unstalling: Container[int], pitch: int | None
) -> tuple[list[JointGuard], list[MotorGuard]]:
    """`driven` is each motor's joint."""
    motors = [MotorGuard(j, m not in unstalling) for m, j in enumerate(driven)]
    return [JointGuard(j == pitch) for j in range(joints)], motors


def restart(
    joints: Sequence[JointGuard], motors: Sequence[MotorGuard], counts: Sequence[int]
) -> None:
    """Forgets all but the heat, as a motor stays warm when it is rearmed."""
    for j, joint in enumerate(joints):
        excuse(joint, counts[j])
        joint.racing_ms = 0
    for motor in motors:
        motor.strain = 0


def excuse(joint: JointGuard, count: int) -> None:
    """It cannot be measured just now, so its stillness means nothing."""
    joint.anchor, joint.jolted = count, False
    joint.last_speed = joint.still_ms = joint.cruise = joint.push = 0


def warm(motors: Sequence[MotorGuard], duties: Sequence[int], elapsed_ms: int) -> None:
    """Follows the motors' heat. Call it whether they are armed or not."""
    for m, motor in enumerate(motors):
        motor.heat += (_square(duties[m]) - (motor.heat >> HEAT_SHIFT)) * elapsed_ms


def check(
    joints: Sequence[JointGuard],
    motors: Sequence[MotorGuard],
    configs: tuple[Sequence[ConfigureJoint], Sequence[ConfigureMotor], Sequence[ConfigureGuards]],
    counts: Sequence[int],
    speeds: Sequence[int],
    duties: Sequence[int],
    elapsed_ms: int,
    running: bool,
) -> tuple[Fault, int]:
    """The first fault and its culprit, or else Fault.NONE. `running` is false in creep mode."""
    of_joints, of_motors, of_guards = configs
    push = cruise = jolt = pace = 0
    for m, motor in enumerate(motors):
        push += duties[m] if abs(duties[m]) >= of_motors[m].breakaway_duty else 0
        cruise, pace = cruise + speeds[motor.joint], pace + abs(speeds[motor.joint])
        jolt = max(jolt, of_guards[m].jolt_speed)
    for j, joint in enumerate(joints):
        config = of_joints[j]
        _follow(joint, config, counts[j], speeds[j], elapsed_ms)
        if running and config.coupled:
            _follow_jolts(joint, cruise, jolt)
            if _frozen(joint, config, push, elapsed_ms):
                return Fault.FROZEN_ENCODER, j
        if running and config.reach:
            stopping = (speeds[j] * config.stop_ms) >> SPEED_SHIFT
            if abs(wrap(counts[j] - config.centre + stopping, 32)) > config.reach:
                return (Fault.FALLEN if joint.is_pitch else Fault.TRAVEL), j
        if abs(speeds[j]) > config.max_speed:
            return Fault.SPEED, j
    for m, motor in enumerate(motors):
        resting = joints[motor.joint].still_ms > STALL_REST_MS
        if motor.stalls and _stalled(motor, of_motors[m], abs(duties[m]), resting, elapsed_ms):
            return Fault.STALL, m
        if motor.heat >> HEAT_SHIFT > _square(of_motors[m].rms_duty):
            return Fault.OVERLOAD, m
    for j, joint in enumerate(joints):
        if running and joint.racing_speed and _raced(joint, pace, elapsed_ms):
            return Fault.LIFTED, j
    return Fault.NONE, 0


def _follow(
    joint: JointGuard, config: ConfigureJoint, count: int, speed: int, elapsed_ms: int
) -> None:
    # A band, not equality: an encoder with one dead channel still flickers by a count.
    if abs(wrap(count - joint.anchor, 32)) > config.still_counts:
        joint.anchor, joint.last_speed, joint.still_ms = count, abs(speed), 0
    else:
        joint.still_ms = min(joint.still_ms + elapsed_ms, DEAD_STOP_MS)


def _follow_jolts(joint: JointGuard, cruise: int, jolt: int) -> None:
    # A push that only holds a speed against friction leaves a sound pole still.
    if not joint.still_ms:
        joint.cruise, joint.jolted = cruise, False
    elif abs(cruise - joint.cruise) >= jolt:
        joint.jolted = True


def _frozen(joint: JointGuard, config: ConfigureJoint, push: int, elapsed_ms: int) -> bool:
    # The sum is signed, so that the dither of balancing cancels out.
    leak = joint.push >> PUSH_LEAK_SHIFT
    joint.push = joint.push + (push - leak) * elapsed_ms if joint.still_ms else 0
    swinging = max(config.max_speed >> DEAD_STOP_SHIFT, DEAD_STOP_MIN_SPEED)
    dead_stop = joint.still_ms == DEAD_STOP_MS and joint.last_speed > swinging
    return dead_stop or (abs(joint.push) > FROZEN_PUSH and joint.jolted)


def _raced(pitch: JointGuard, pace: int, elapsed_ms: int) -> bool:
    # With no floor to push on, whatever balances the rig drives its wheels ever faster.
    change_ms = elapsed_ms if pace >= pitch.racing_speed else -elapsed_ms
    pitch.racing_ms = min(max(pitch.racing_ms + change_ms, 0), LIFTED_MS)
    return pitch.racing_ms == LIFTED_MS


def _stalled(
    motor: MotorGuard, config: ConfigureMotor, effort: int, resting: bool, elapsed_ms: int
) -> bool:
    # A pulse on a moving joint may only have braked it. After one on a resting joint, strain
    # grows until the joint moves, so that a wavering duty cannot hide a jam.
    breakaway = config.breakaway_duty
    if not resting:
        motor.strain = 0
    elif effort >= breakaway or (effort > 0 and motor.strain >= STALL_SUSPECT_MS * breakaway):
        rate = min(max(2 * effort - breakaway, breakaway), STALL_HASTE * breakaway)
        motor.strain += rate * elapsed_ms
    return motor.strain >= STALL_MS * breakaway


def _square(duty: int) -> int:
    return (duty * duty) >> SQUARE_SHIFT
