"""A scripted host and scripted sensors around any board, which it knows only by bytes and pins."""

import random

from msgspec.structs import replace

from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.messages import (
    TO_HOST,
    Ack,
    Arm,
    ConfigureGuards,
    ConfigureImu,
    ConfigureJoint,
    ConfigureMotor,
    ConfigureRange,
    ConfigureServo,
    ConfigureStepper,
    Drive,
    Hello,
    Mode,
    Result,
    Start,
    State,
    Timing,
)
from firmware_protocol.protocol.wiring import Estimate
from firmware_protocol.reference.angles import READING_PENDING
from firmware_protocol.reference.attitude import AXIS_ONE, IMU_PERIOD_MS, ONE_G, ImuSample
from firmware_protocol.reference.board import Board, Sample
from firmware_protocol.reference.ranging import CURVE_ONE, PING_MS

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
IMU = ConfigureImu(
    forward=(AXIS_ONE, 0, 0), left=(0, AXIS_ONE, 0), up=(0, 0, AXIS_ONE),
    pitch_bias=0, yaw_bias=0, racing_speed=0,
)  # fmt: skip
RANGE = ConfigureRange(
    index=0, middle=0, gain=CURVE_ONE, bend=0, low=1, high=4095,
    jump=4095, smoothing=0, lost_ms=500, carrier=0, steep=0, end=0,
)  # fmt: skip
SERVO = ConfigureServo(index=0, level_us=1500, gain=1024, low=-1600, high=2000)  # 1100 to 2000 us


class Bench:
    def __init__(self, board, wiring, counts=None):
        self.board, self.wiring = board, wiring
        joints = len(wiring.joints)
        self.codec = Codec(joints, len(wiring.motors), (*TO_HOST, Timing))
        self.counts, self.errors, self.inputs = counts or [0] * joints, [0] * joints, 0
        self.speeds = [0] * joints  # counts a millisecond
        self.imu, self.imu_noise = ImuSample((0, 0, ONE_G, 0, 0, 0)), 3
        self._rng = random.Random(0)
        self._pinged = [j for j, joint in enumerate(wiring.joints) if "echo" in joint.driver.pins]
        self._has_imu = bool(wiring.imu)
        self.duties = None  # if set, the answer to every State
        self.heard, self.now_ms, self._serial = [], 0, 0
        self.hello = self.await_message(Hello)

    @property
    def state(self):
        return next(message for message in reversed(self.heard) if isinstance(message, State))

    def run(self, ms):
        for _ in range(ms):
            self.counts = [c + speed for c, speed in zip(self.counts, self.speeds, strict=True)]
            self.board.step(self._sample())
            self.now_ms += 1
            for message in self.codec.decode(self.board.transmit()):
                self.heard.append(message)
                if isinstance(message, State) and self.duties is not None:
                    self.send(Drive(message.tick, tuple(self.duties)))

    def _sample(self):
        counts, imu = self.counts, None
        if self._pinged and isinstance(self.board, Board) and self.now_ms % PING_MS:  # no port
            counts = [READING_PENDING if j in self._pinged else c for j, c in enumerate(counts)]
        if self._has_imu and self.now_ms % IMU_PERIOD_MS == 0:
            noise = (self._rng.randint(-self.imu_noise, self.imu_noise) for _ in range(6))
            imu = self.imu._replace(values=[v + next(noise) for v in self.imu.values])
        return Sample(counts, self.errors, self.inputs, imu)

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

    def configure(self, joints=(), motor=None, period_ms=20, timeout_ms=100, stepper=None, also=()):
        """`joints` holds the changes to each of the first joints, `motor` those to every motor.

        The requests in `also` come last.
        """
        for j in range(len(self.wiring.joints)):
            changes = joints[j] if j < len(joints) else {}
            assert self.ask(replace(JOINT, index=j, **changes)) == Result.OK
        for m in range(len(self.wiring.motors)):
            assert self.ask(replace(MOTOR, index=m, **(motor or {}))) == Result.OK
            if self.wiring.motors[m].driver.steps:
                assert self.ask(replace(STEPPER, index=m, **(stepper or {}))) == Result.OK
        ranges = (replace(RANGE, index=j) for j in self.wiring.estimated(Estimate.RANGE))
        servos = (replace(SERVO, index=m) for m in self.wiring.servos)
        for request in (*[IMU] * self._has_imu, *ranges, *servos, *also):
            assert self.ask(request) == Result.OK
        assert self.ask(Start(period_ms=period_ms, timeout_ms=timeout_ms)) == Result.OK
        self.await_message(State)

    def arm(self, mode=Mode.RUN):
        return self.ask(Arm(mode=mode, boot=self.hello.boot, tick=self.state.tick))

    def drive(self, duty, mode=Mode.RUN):
        """Arms, and returns as the duty first reaches the motors."""
        assert self.arm(mode) == Result.OK
        self.duties = [duty] * len(self.wiring.motors)
        self.ms_until(lambda: all(self.board.outputs))
