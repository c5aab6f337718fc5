"""A board that Poise has never run on proves its timing and its guards, with the drive at zero."""

from dataclasses import dataclass

from firmware_protocol.protocol.messages import NO_REPLY, Fault, Mode, Status
from firmware_protocol.reference.board import QUEUE_SAMPLES
from runtime.control.clock import MAX_ERROR_SHARE
from runtime.faults import RigFault
from runtime.robot.robot import Robot

WINDOW_S, APART_S = 0.5, 1.5  # in each of two windows, the least delay of a state is sought
LEAST_GUARD_HZ, LONGEST_GAP_MS = 400, 4  # so that a switch still stops a motor within a few ms
LATEST_CUT_MS = QUEUE_SAMPLES + 2
LATCH_S, TRIES = 0.2, 3


@dataclass(frozen=True)
class Proof:
    fqbn: str
    clock_error_share: float  # by which its second is too long
    guard_rate_hz: int
    longest_gap_ms: int
    command_timeout_ms: int  # until a state showed it
    hang_cut_ms: int

    def __str__(self) -> str:
        return (
            f"clock within {abs(self.clock_error_share):.1%}, guards at {self.guard_rate_hz} Hz "
            f"and at most {self.longest_gap_ms} ms apart, motors off {self.command_timeout_ms} ms "
            f"after the last command and {self.hang_cut_ms} ms into a hang"
        )


def prove(robot: Robot) -> Proof:
    """Raises RigFault unless the board passes."""
    first = robot.self_test()
    error_share = _clock_error_share(robot)
    if abs(error_share) > MAX_ERROR_SHARE:
        raise _refusal(
            f"its second lasts {1 + error_share:.2f} s. Check the clock options of board.fqbn, and "
            "that no library takes the timer that Poise uses"
        )
    last = robot.self_test()
    passes, ticks = (last.passes - first.passes) & 0xFFFF, (last.ticks - first.ticks) & 0xFFFF
    rate_hz = round(1000 * passes / max(ticks, 1) / (1 + error_share))
    if rate_hz < LEAST_GUARD_HZ or last.longest_gap_ms > LONGEST_GAP_MS:
        raise _refusal(
            f"its guards run {rate_hz} times a second, up to {last.longest_gap_ms} ms apart, and "
            f"must run {LEAST_GUARD_HZ} times, up to {LONGEST_GAP_MS} ms apart. Make the functions "
            "of devices.cpp quicker, as with a faster I2C clock, or use a faster board"
        )
    try:
        timeout_ms, cut_ms = _command_timeout_ms(robot), _hang_cut_ms(robot)
    finally:
        robot.disarm()
    robot.clear()
    robot.hold(False)  # arming has enabled the steppers
    fqbn = str(robot.settings.board.fqbn)
    return Proof(fqbn, round(error_share, 4), rate_hz, last.longest_gap_ms, timeout_ms, cut_ms)


def _refusal(problem: str) -> RigFault:
    return RigFault("unsound_board", detail=problem)


def _clock_error_share(robot: Robot) -> float:
    """A state may come late but never early, so the least lag is that of the clocks alone."""

    def least_lag(seconds: float) -> tuple[float, float]:
        lags, end_s = [], robot.tick.time_s + seconds
        while robot.tick.time_s < end_s:
            robot.drive([0] * len(robot.motors))  # the guards' rate is that under a busy link
            time_s = robot.read().time_s
            lags.append((robot.now_s() - time_s, time_s))
        return min(lags)

    (early, early_s), _, (late, late_s) = map(least_lag, (WINDOW_S, APART_S, WINDOW_S))
    return (late - early) / (late_s - early_s)


def _command_timeout_ms(robot: Robot) -> int:
    """A swinging joint may trip another guard first, as its scale is not yet known."""
    timeout_s = robot.settings.safety.command_timeout_s
    for _ in range(TRIES):
        robot.clear()
        answered_s = robot.arm(Mode.CREEP, tuple(Fault)).time_s
        robot.drive([0] * len(robot.motors))
        while robot.tick.state.status == Status.ARMED:
            if round(robot.tick.time_s - answered_s, 6) >= timeout_s:
                raise _refusal(f"it stayed armed for {1000 * timeout_s:g} ms with no command")
            robot.read(tuple(Fault))
        if robot.tick.state.fault == Fault.COMMAND_TIMEOUT:
            return round(1000 * (robot.tick.time_s - answered_s))
    raise robot.fault_of(robot.tick.state)


def _hang_cut_ms(robot: Robot) -> int:
    robot.clear()
    cut_ms = robot.self_test(hang=True).cut_ms
    if cut_ms > LATEST_CUT_MS:
        when = "never" if cut_ms == NO_REPLY else f"took {cut_ms} ms before it"
        raise _refusal(f"with its main loop hung, its timer {when} stopped the motors")
    robot.wait(LATCH_S, tolerate=[Fault.WATCHDOG])
    if not robot.tick.state.fault:
        raise _refusal("it latched no fault when its main loop hung")
    return cut_ms
