"""How a joint stops: how hard the host may brake it, and how far it then goes."""

from calibration.room import Room
from firmware_protocol.board import RECOVERABLE
from firmware_protocol.integers import FULL_DUTY
from firmware_protocol.messages import Mode
from runtime.control.braking import CALM_SHARE, brake
from runtime.control.machine import Machine
from runtime.rig.board_setup import creep_speed

JOLT_DUTY, JOLT_S = 0.2, 0.06  # above the duty that starts it
BRAKE_SHARE = 0.6  # of its speed, lost in one tick and one round trip; much more would overshoot
BRAKING_S, FALLING_S = 3.0, 0.2
BRAKED = 0.05  # times the creep speed


def reverse_brake(machine: Machine, m: int, starts: dict[int, float], delay_s: float) -> float:
    """The speed to oppose with full duty. `starts` sets the joint moving, by direction."""
    j = machine.names.index(machine.settings.driven_joints[m])
    acceleration = max(_jolt(machine, m, j, *side) for side in starts.items())
    speed = acceleration * (1 / machine.settings.board.rate_hz + delay_s) / BRAKE_SHARE
    return max(speed, creep_speed(machine.joints[j]))


def _jolt(machine: Machine, m: int, j: int, direction: int, start: float) -> float:
    """To and fro, which leaves it almost at rest. Gives the acceleration of full duty."""
    motors, rate_hz = list(machine.settings.motors.values()), machine.settings.board.rate_hz
    effort, ticks = min(start + JOLT_DUTY, motors[m].max_duty), max(2, round(JOLT_S * rate_hz))
    duties, speeds = [0] * len(motors), []
    machine.arm(Mode.RUN)
    for push in [direction] * ticks + [-direction] * ticks + [0] * ticks:
        speeds.append(direction * machine.speed(j))
        duties[m] = round(push * effort * FULL_DUTY)
        machine.drive(tuple(duties))
        machine.read()
    machine.disarm()
    # A speed is a tick's mean, so the peak is missed by half a tick.
    acceleration = (max(speeds) - speeds[0]) * rate_hz / (ticks - 0.5)
    return acceleration / max(effort - start, JOLT_DUTY / 4)


def stopping_distance(machine: Machine, room: Room, j: int) -> float:
    """Brakes, and gives how far the joint went before it first all but stood still."""
    joint, start, start_s = machine.joints[j], machine.position(j), machine.tick.time_s
    direction = 1 if room.speeds[j] > 0 else -1
    slow = max(BRAKED * creep_speed(joint), CALM_SHARE * joint.reverse_brake)
    halts: list[float] = []

    def follow() -> None:
        room.update()
        if direction * room.speeds[j] <= slow:
            halts.append(machine.position(j))

    with machine.after_each_read(follow):
        brake(machine)
        while not halts and machine.tick.time_s < start_s + BRAKING_S:
            machine.read(tolerate=RECOVERABLE)
    return (halts[0] if halts else machine.position(j)) - start


def falls_back(machine: Machine, j: int) -> bool:
    """Whether a joint that was left near an end returns, by its weight or a spring."""
    machine.wait(FALLING_S)
    left_at = machine.position(j)
    machine.wait(FALLING_S)
    fallen = abs(left_at) - abs(machine.position(j))
    return fallen > BRAKED * creep_speed(machine.joints[j]) * FALLING_S
