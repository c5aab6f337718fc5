"""How hard a joint may be driven just now, so that it never needs the board's guards."""

import math

from runtime.rig.board_setup import stop_time_s, top_speed
from runtime.robot.robot import Robot

USED_REACH = 0.92
LIGHT_ARM_SHARE = 0.75  # of that, as a swinging pole can drag such an arm against its brake
USED_SPEED = 0.85
HELD_RAD_S, HELD_SINE, HELD_S = 0.4, 0.1, 0.06
QUIET_RAD_S, QUIET_COS = 1.0, 0.99
LATENCY_S = 0.03  # beside a tick: the link's delay, and the slew
STRIDE_S = 0.01  # over a shorter time, one count would pass for a great acceleration
FOLLOWING_S = 0.08  # the time in which a driven joint comes to a wanted speed


class SafetyEnvelope:
    """Call `update` after every read of the robot, whose joints must be homed."""

    def __init__(self, robot: Robot, share: float = 1.0) -> None:
        self._robot, self._used_reach = robot, share * USED_REACH
        self._accelerations = [0.0] * len(robot.joints)
        self._last = robot.tick
        self._still_ticks = [0] * len(robot.joints)
        self.stride_ticks = max(1, int(STRIDE_S * robot.settings.board.rate_hz))
        self._stride_s = self.stride_ticks / robot.settings.board.rate_hz
        self._held_ticks = max(2, round(HELD_S * robot.settings.board.rate_hz / self.stride_ticks))
        self.speeds = [0.0] * len(robot.joints)

    def update(self) -> None:
        tick, last = self._robot.tick, self._last
        if tick.number >= last.number + self.stride_ticks:
            per_s = 1 / (tick.time_s - last.time_s)
            moves = zip(tick.counts, last.counts, self._robot.joints, strict=True)
            speeds = [(now - then) / j.counts_per_unit * per_s for now, then, j in moves]
            self._accelerations = [(v - self.speeds[j]) * per_s for j, v in enumerate(speeds)]
            stills = zip(self._still_ticks, tick.counts, last.counts, strict=True)
            self._still_ticks = [(n + 1) * (abs(now - then) <= 1) for n, now, then in stills]
            self.speeds, self._last = speeds, tick

    def held_by_gravity(self, j: int, direction: int) -> bool:
        """Whether gravity just balances a push, which the stall guard would take for a jam."""
        joint = self._robot.joints[j]
        # A wheel stands still on a pole that falls just as fast, and so may a light arm.
        if joint.home == "none" or joint.reverse_brake:
            is_due = self._still_ticks[j] % self._held_ticks == self._held_ticks - 1
            return is_due and not self._all_hang_quietly()
        uphill = direction * math.sin(self._robot.position(j) - joint.hangs_at_rad) > HELD_SINE
        return joint.hangs and uphill and abs(self.speeds[j]) < HELD_RAD_S

    def _all_hang_quietly(self) -> bool:
        """Then nothing holds a still joint, and to keep turning it round would keep it still."""
        robot = self._robot
        return all(
            abs(self.speeds[j]) < QUIET_RAD_S
            and math.cos(robot.position(j) - each.rest) > QUIET_COS
            for j, each in enumerate(robot.joints)
            if each.hangs
        )

    def most_duty(self, j: int, direction: int) -> float:
        """0 if it must brake now. It supposes that full duty brings the speed limit at once."""
        robot, joint = self._robot, self._robot.joints[j]
        gain = max(direction * self._accelerations[j], 0.0) * LATENCY_S  # before a command acts
        speed = direction * self.speeds[j] + gain
        if speed > USED_SPEED * joint.max_speed:
            return 0.0
        if not joint.travel:
            return 1.0
        horizon_s = stop_time_s(robot.settings, robot.names[j]) + LATENCY_S
        horizon_s += self._stride_s
        safe_speed = (self._used_reach * joint.reach - direction * robot.position(j)) / horizon_s
        most = min(safe_speed / joint.max_speed, 1.0)
        if joint.reverse_brake:  # full duty adds about this speed before the next command acts
            most = min(most, (safe_speed - speed) / joint.reverse_brake)
        return 0.0 if speed >= safe_speed else max(most, 0.0)

    def stepper_duty(self, m: int, speed: float, acceleration: float = 0.0) -> float:
        """The duty that keeps a stepper to a speed, or as near to it as is safe."""
        robot, motor = self._robot, self._robot.settings.steppers[m]
        j, direction = robot.driven[m], 1 if speed > 0 else -1
        most = min(self.most_duty(j, direction), USED_SPEED) * top_speed(robot.settings, motor)
        lag = direction * min(abs(speed), most) - self.speeds[j]
        following_s = max(FOLLOWING_S, 3 / robot.settings.board.rate_hz)
        if acceleration and not self.most_duty(j, 1 if acceleration > 0 else -1):
            acceleration = 0.0
        return min(max((acceleration + lag / following_s) / motor.max_acceleration, -1.0), 1.0)
