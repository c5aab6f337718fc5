"""A scripted host and scripted sensors around any board, which it knows only by bytes and pins."""

from msgspec.structs import replace

from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.messages import (
    TO_HOST,
    Ack,
    Arm,
    ConfigureGuards,
    ConfigureJoint,
    ConfigureMotor,
    ConfigureStepper,
    Drive,
    Hello,
    Mode,
    Result,
    Start,
    State,
    Timing,
)
from firmware_protocol.reference.board import Sample

JOINT = ConfigureJoint(
    index=0, reversed=0, coupled=0, homed=1, centre=0, reach=0,
    max_speed=200 * 256, creep_speed=5 * 256, stop_ms=0, still_counts=2,
)  # fmt: skip
MOTOR = ConfigureMotor(
    index=0, reversed=0, max_duty=1000, creep_duty=300, breakaway_duty=200, rms_duty=1000, slew=1000
)
GUARDS = ConfigureGuards(
    index=0, dithers=0, brake_counts=0, backwards_band=0, forwards_band=0, jolt_speed=0
)
# Full duty adds a step a millisecond in 16 ms, and 16 steps a millisecond is the top speed.
STEPPER = ConfigureStepper(
    index=0, holds=0, max_pace=256_000, creep_gain=16, step_gain=524, count_gain=0, most_lag=0
)


class Bench:
    def __init__(self, board, wiring, counts=None):
        self.board, self.wiring = board, wiring
        joints = len(wiring.joints)
        self.codec = Codec(joints, len(wiring.motors), (*TO_HOST, Timing))
        self.counts, self.errors, self.inputs = counts or [0] * joints, [0] * joints, 0
        self.speeds = [0] * joints  # counts a millisecond
        self.duties = None  # if set, the answer to every State
        self.heard, self.now_ms, self._serial = [], 0, 0
        self.hello = self.await_message(Hello)

    @property
    def state(self):
        return next(message for message in reversed(self.heard) if isinstance(message, State))

    def run(self, ms):
        for _ in range(ms):
            self.counts = [c + speed for c, speed in zip(self.counts, self.speeds, strict=True)]
            self.board.step(Sample(self.counts, self.errors, self.inputs))
            self.now_ms += 1
            for message in self.codec.decode(self.board.transmit()):
                self.heard.append(message)
                if isinstance(message, State) and self.duties is not None:
                    self.send(Drive(message.tick, tuple(self.duties)))

    def ms_until(self, condition, limit_ms=1000):
        for elapsed_ms in range(limit_ms + 1):
            if condition():
                return elapsed_ms
            self.run(1)
        raise AssertionError(f"still waiting after {limit_ms} ms")

    def ms_until_off(self, limit_ms=1000):
        assert any(self.board.outputs)
        return self.ms_until(lambda: not any(self.board.outputs), limit_ms)

    def await_message(self, kind):
        start = len(self.heard)
        self.ms_until(lambda: any(isinstance(message, kind) for message in self.heard[start:]))
        return next(message for message in self.heard[start:] if isinstance(message, kind))

    def fresh_state(self):
        """One that was sampled after this call, not one that was already on the wire."""
        self.await_message(State)
        return self.await_message(State)

    def send(self, message):
        self.board.receive(self.codec.encode(message))

    def ask(self, request):
        self._serial = (self._serial + 1) & 0xFF
        self.send(replace(request, serial=self._serial))
        ack = self.await_message(Ack)
        assert ack.serial == self._serial
        return Result(ack.result)

    def configure(self, joints=(), motor=None, period_ms=20, timeout_ms=100, stepper=None):
        """`joints` holds the changes to each of the first joints, `motor` those to every motor."""
        for j in range(len(self.wiring.joints)):
            changes = joints[j] if j < len(joints) else {}
            assert self.ask(replace(JOINT, index=j, **changes)) == Result.OK
        for m in range(len(self.wiring.motors)):
            assert self.ask(replace(MOTOR, index=m, **(motor or {}))) == Result.OK
            if self.wiring.motors[m].driver.steps:
                assert self.ask(replace(STEPPER, index=m, **(stepper or {}))) == Result.OK
        assert self.ask(Start(period_ms=period_ms, timeout_ms=timeout_ms)) == Result.OK
        self.await_message(State)

    def arm(self, mode=Mode.RUN):
        return self.ask(Arm(mode=mode, boot=self.hello.boot, tick=self.state.tick))

    def drive(self, duty, mode=Mode.RUN):
        """Arms, and returns as the duty first reaches the motors."""
        assert self.arm(mode) == Result.OK
        self.duties = [duty] * len(self.wiring.motors)
        self.ms_until(lambda: all(self.board.outputs))
