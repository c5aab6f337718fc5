"""The guards that watch motion: travel, speed, stall, frozen encoder, sustained duty and lifting.

They are written without branches on their inputs, so that the same lines serve the board (ints,
every millisecond) and training (arrays of rigs, every control tick).
"""

from collections.abc import Container, Sequence

from firmware_protocol.protocol.integers import FULL_DUTY, SPEED_SHIFT, Ints, clip, wrap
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


class MotionGuards:
    """The configurations may be changed in place; `driven` is each motor's joint."""

    def __init__(
        self,
        joints: Sequence[ConfigureJoint],
        motors: Sequence[ConfigureMotor],
        guards: Sequence[ConfigureGuards],
        driven: Sequence[int],
        unstalling: Container[int] = (),
        pitch: int | None = None,
        racing_speed: int = 0,
    ) -> None:
        self._unstalling = unstalling  # motors whose duty is no effort, or that nothing senses
        self._pitch, self.racing_speed = pitch, racing_speed  # of a rig on wheels
        self._joints, self._motors, self._guards, self._driven = joints, motors, guards, driven
        self._anchor: list[Ints] = [0] * len(joints)  # where each joint last moved to
        self._last_speed: list[Ints] = [0] * len(joints)  # its speed then
        self._still_ms: list[Ints] = [0] * len(joints)
        self._cruise: list[Ints] = [0] * len(joints)  # the driven joints' speed then
        self._jolted: list[Ints] = [0] * len(joints)  # whether that has changed since
        self._push: list[Ints] = [0] * len(joints)
        self._strain: list[Ints] = [0] * len(motors)
        self._heat: list[Ints] = [0] * len(motors)
        self._racing_ms: list[Ints] = [0]

    def restart(self, counts: Sequence[Ints], keep: Ints = 0) -> None:
        """Forgets all but the heat, except for rigs where `keep` is 1."""
        self._anchor = [c + (a - c) * keep for a, c in zip(self._anchor, counts, strict=True)]
        kept = self._last_speed, self._still_ms, self._cruise, self._jolted, self._push
        for values in (*kept, self._strain, self._racing_ms):
            values[:] = [value * keep for value in values]

    def excuse(self, j: int, count: int) -> None:
        """On the board: a joint cannot be measured just now, so its stillness means nothing."""
        self._anchor[j] = count
        for values in (self._last_speed, self._still_ms, self._cruise, self._jolted, self._push):
            values[j] = 0

    def cool(self, keep: Ints) -> None:
        """Forgets the heat. Only training may: a real motor stays warm when it is rearmed."""
        self._heat = [heat * keep for heat in self._heat]

    def warm(self, duties: Sequence[Ints], elapsed_ms: int) -> None:
        """Follows the motors' heat. Call it whether they are armed or not."""
        for m, heat in enumerate(self._heat):
            self._heat[m] = heat + (_square(duties[m]) - (heat >> HEAT_SHIFT)) * elapsed_ms

    def is_still(self, j: int) -> bool:
        """On the board: whether the last check saw no motion."""
        return bool(self._still_ms[j])

    def check(
        self,
        counts: Sequence[Ints],
        speeds: Sequence[Ints],
        duties: Sequence[Ints],
        elapsed_ms: int,
        running: bool,
    ) -> list[tuple[Fault, int, Ints]]:
        """Each guard's fault, its culprit and whether it trips, in order of precedence.

        `running` is false in creep mode.
        """
        checks, push, cruise, jolt = [], 0, 0, 0
        for m, motor in enumerate(self._motors):
            push = push + duties[m] * (abs(duties[m]) >= motor.breakaway_duty)
            cruise, jolt = cruise + speeds[self._driven[m]], max(jolt, self._guards[m].jolt_speed)
        for j, joint in enumerate(self._joints):
            self._follow(j, counts[j], speeds[j], elapsed_ms)
            if running and joint.coupled:
                self._follow_jolts(j, cruise, jolt)
                checks.append((Fault.FROZEN_ENCODER, j, self._frozen(j, push, elapsed_ms)))
            if running and joint.reach:
                stopping = (speeds[j] * joint.stop_ms) >> SPEED_SHIFT
                stops_at = wrap(counts[j] - joint.centre + stopping, 32)
                fault = Fault.FALLEN if j == self._pitch else Fault.TRAVEL
                checks.append((fault, j, abs(stops_at) > joint.reach))
            checks.append((Fault.SPEED, j, abs(speeds[j]) > joint.max_speed))
        for m, motor in enumerate(self._motors):
            if m not in self._unstalling:
                checks.append((Fault.STALL, m, self._stalled(m, abs(duties[m]), elapsed_ms)))
            overloaded = self._heat[m] >> HEAT_SHIFT > _square(motor.rms_duty)
            checks.append((Fault.OVERLOAD, m, overloaded))
        if running and self._pitch is not None and self.racing_speed:
            checks.append((Fault.LIFTED, self._pitch, self._raced(speeds, elapsed_ms)))
        return checks

    def _follow(self, j: int, count: Ints, speed: Ints, elapsed_ms: int) -> None:
        # A band, not equality: an encoder with one dead channel still flickers by a count.
        shift = wrap(count - self._anchor[j], 32)
        moved = abs(shift) > self._joints[j].still_counts
        self._anchor[j] = wrap(self._anchor[j] + shift * moved, 32)
        self._last_speed[j] += (abs(speed) - self._last_speed[j]) * moved
        self._still_ms[j] = clip(self._still_ms[j] + elapsed_ms, 0, DEAD_STOP_MS) * (1 - moved)

    def _follow_jolts(self, j: int, cruise: Ints, jolt: int) -> None:
        # A push that only holds a speed against friction leaves a sound pole still.
        still = self._still_ms[j] > 0
        self._cruise[j] = cruise + (self._cruise[j] - cruise) * still
        self._jolted[j] = (self._jolted[j] | (abs(cruise - self._cruise[j]) >= jolt)) & still

    def _frozen(self, j: int, push: Ints, elapsed_ms: int) -> Ints:
        # The sum is signed, so that the dither of balancing cancels out.
        leak = self._push[j] >> PUSH_LEAK_SHIFT
        self._push[j] = (self._push[j] + (push - leak) * elapsed_ms) * (self._still_ms[j] > 0)
        swinging = max(self._joints[j].max_speed >> DEAD_STOP_SHIFT, DEAD_STOP_MIN_SPEED)
        dead_stop = (self._still_ms[j] == DEAD_STOP_MS) & (self._last_speed[j] > swinging)
        return dead_stop | ((abs(self._push[j]) > FROZEN_PUSH) & (self._jolted[j] > 0))

    def _raced(self, speeds: Sequence[Ints], elapsed_ms: int) -> Ints:
        # With no floor to push on, whatever balances the rig drives its wheels ever faster.
        racing = sum(abs(speeds[j]) for j in self._driven) >= self.racing_speed
        self._racing_ms[0] = clip(self._racing_ms[0] + (2 * racing - 1) * elapsed_ms, 0, LIFTED_MS)
        return self._racing_ms[0] == LIFTED_MS

    def _stalled(self, m: int, effort: Ints, elapsed_ms: int) -> Ints:
        # A pulse on a moving joint may only have braked it. After one on a resting joint, strain
        # grows until the joint moves, so that a wavering duty cannot hide a jam.
        breakaway = self._motors[m].breakaway_duty
        suspect = (self._strain[m] >= STALL_SUSPECT_MS * breakaway) & (effort > 0)
        growing = (effort >= breakaway) | suspect
        rate = clip(2 * effort - breakaway, breakaway, STALL_HASTE * breakaway) * growing
        resting = self._still_ms[self._driven[m]] > STALL_REST_MS
        self._strain[m] = (self._strain[m] + rate * elapsed_ms) * resting
        return self._strain[m] >= STALL_MS * breakaway


def _square(duty: Ints) -> Ints:
    return (duty * duty) >> SQUARE_SHIFT
