"""A host and sensors that behave well often enough to reach every state, and badly otherwise."""

import random
from functools import partial

from msgspec.structs import replace

from firmware_protocol.protocol.codec import Codec, layout
from firmware_protocol.protocol.messages import (
    AXES,
    BEND_POINTS,
    ESTOP_BIT,
    TO_BOARD,
    TO_HOST,
    Ack,
    Aim,
    Arm,
    Clear,
    ConfigureGuards,
    ConfigureImu,
    ConfigureJoint,
    ConfigureMotor,
    ConfigureRange,
    ConfigureSensor,
    ConfigureServo,
    ConfigureStepper,
    Drive,
    Fault,
    Mode,
    Result,
    Start,
    State,
    Status,
    switch_bit,
)
from firmware_protocol.protocol.wiring import Estimate
from firmware_protocol.reference import angles, attitude, ranging
from firmware_protocol.reference.board import Sample

_RANGES = {
    "I": (0, 2**32 - 1),
    "b": (-128, 127),
    "B": (0, 255),
    "H": (0, 2**16 - 1),
    "h": (-(2**15), 2**15 - 1),
    "i": (-(2**31), 2**31 - 1),
}


class RandomHost:
    """A `gentle` one asks no more of the wire and the pins than a real chip can take in time."""

    def __init__(self, wiring, boot, seed, gentle, program=None):
        self._rng, self._boot, self._gentle = random.Random(seed), boot, gentle
        self._joints, self._motors = len(wiring.joints), len(wiring.motors)
        self._absolute = [j for j, joint in enumerate(wiring.joints) if joint.driver.reading]
        self._steppers = [m for m, motor in enumerate(wiring.motors) if motor.driver.steps]
        self._has_imu, self._ranges = bool(wiring.imu), wiring.estimated(Estimate.RANGE)
        self._estimates = [partial(self._range, j) for j in self._ranges]
        self._estimates += [partial(self._servo, m) for m in wiring.servos]
        self._estimates += [self._imu] * self._has_imu
        unwired = (ConfigureImu, ConfigureRange, ConfigureServo) * (gentle and not self._estimates)
        self._kinds = [kind for kind in TO_BOARD if kind not in unwired]
        self._program, self._now_ms = program, 0
        self._codec = Codec(self._joints, self._motors, TO_HOST)
        self._wired_bits = [ESTOP_BIT] + [
            switch_bit(j, direction)
            for j, joint in enumerate(wiring.joints)
            for direction, pin in ((-1, joint.min_switch), (1, joint.max_switch))
            if pin
        ]
        self._counts, self._errors = [0] * self._joints, [0] * self._joints
        self._state, self._answered, self._unsent = None, None, b""
        self.faults, self.results = set(), set()
        self._redraw_behaviour()

    def hear(self, data):
        for message in self._codec.decode(data):
            if isinstance(message, State):
                self._state = message
                self.faults.add(message.fault)
            elif isinstance(message, Ack):
                self.results.add(Result(message.result))

    def next_millisecond(self):
        """A sample, and the bytes that follow it."""
        rng = self._rng
        if rng.random() < 1 / 300:
            self._redraw_behaviour()
        for j, speed in enumerate(self._speeds):
            self._counts[j] += speed + (rng.randint(-1, 1) if speed else 0)
            if rng.random() < self._error_chance:
                self._errors[j] += 1 if self._gentle else rng.choice((1, 1, 255))
        spike = rng.choice(self._wired_bits) if rng.random() < 0.005 else 0
        if not self._unsent and rng.random() < 0.4:
            self._unsent = self._misbehave() if rng.random() < 0.05 else self._behave()
        count = rng.randint(3, 5) if self._gentle else rng.randint(1, 100)
        data, self._unsent = self._unsent[:count], self._unsent[count:]
        counts = list(self._counts)
        for j in self._absolute:
            counts[j] %= 4200  # which ends in a gap
            if counts[j] >= 4096:
                counts[j] = rng.choice((0, 4050, rng.randrange(4096)))
            if rng.random() < 3 * self._error_chance:
                counts[j] = rng.choice((rng.randrange(4096), self._failure, self._failure, 65_535))
        self._now_ms += 1
        for j in self._ranges:
            counts[j] = self._distance(counts[j])
        imu = self._inertia() if self._has_imu and not self._now_ms % 4 else None
        return Sample(tuple(counts), tuple(self._errors), self._inputs | spike, imu), data

    def _distance(self, count):
        rng = self._rng
        if rng.random() < self._pending_share:
            return angles.READING_PENDING
        if self._broken:
            return self._broken_reading
        if rng.random() < 0.05:
            return rng.choice((0, 4095, rng.randrange(4096), ranging.READING_NO_ECHO, 65_535))
        return count % 4096

    def _inertia(self):
        rng, low, high = self._rng, *_RANGES["h"]
        noise = 0 if self._broken else self._noise
        values = [min(max(v + rng.randint(-noise, noise), low), high) for v in self._felt]
        return attitude.ImuSample(values, self._bus_fault * self._broken, rng.randrange(256))

    def _redraw_behaviour(self):
        rng = self._rng
        fastest = 8 if self._gentle else rng.choice((8, 8, 8, 100, 2**15))
        self._speeds = [rng.randint(-fastest, fastest) * rng.randint(0, 1) for _ in self._counts]
        self._inputs = rng.choice(self._wired_bits) if rng.random() < 0.15 else 0
        self._error_chance = rng.choice((0,) * 10 + (0.005, 0.1))
        if self._absolute:
            self._failure = rng.randint(4096, 4100)
        self._duties = [rng.randint(-1200, 1200) for _ in range(self._motors)]
        self._silent = rng.random() < 0.1
        if self._estimates:
            self._redraw_sensors()

    def _redraw_sensors(self):
        rng, (low, high) = self._rng, _RANGES["h"]
        self._broken = rng.random() < 0.15
        self._broken_reading = rng.choice((0, angles.READING_NO_SENSOR, ranging.READING_NO_ECHO))
        self._bus_fault = rng.choice((Fault.NONE, Fault.NO_SENSOR, Fault.STUCK_BUS))
        self._pending_share = rng.choice((0, 0.9))
        if self._now_ms and rng.random() < 0.7:  # so that some rests are long enough to measure
            return
        self._noise = rng.choice((3, 3, 30, 300, high))
        self._felt = [0, 0, attitude.ONE_G, *(rng.randint(-300, 300) for _ in range(AXES))]
        if rng.random() < 0.5:
            self._felt = [rng.choice((low, high, 4000, rng.randint(low, high))) for _ in range(6)]

    def _behave(self):
        rng, state = self._rng, self._state
        if state and state.status == Status.ARMED:
            if self._silent or self._answered == state.tick:
                return b""
            self._answered = state.tick
            duties = tuple(duty + rng.randint(-50, 50) for duty in self._duties)
            aim = self._codec.encode(self._aim()) if self._program and rng.random() < 0.1 else b""
            return self._codec.encode(Drive(state.tick, duties)) + aim
        requests = [self._joint(), self._motor(), self._guards(), self._start()]
        requests += [*map(self._sensor, self._absolute), *map(self._stepper, self._steppers)]
        requests += [make() for make in self._estimates if not state or rng.random() < 0.1]
        if state:
            is_stale = not self._gentle and rng.random() < 0.02
            mode = Mode.POLICY if self._program else rng.choice((1, 2, 2))
            arm = Arm(mode=mode, boot=self._boot ^ is_stale, tick=state.tick)
            requests += [Clear() if state.status == Status.FAULT else arm] * 2
        return self._codec.encode(replace(rng.choice(requests), serial=rng.randrange(256)))

    def _joint(self):
        rng, j = self._rng, self._rng.randrange(self._joints)
        max_speed = rng.choice((1500, 4000, 30_000, 2**31 - 1))
        return ConfigureJoint(
            index=j,
            reversed=rng.choice((0, 1, 7)),
            coupled=rng.random() < 0.4,
            homed=rng.random() < 0.95,
            centre=self._state.counts[j] if self._state else 0,
            reach=rng.choice((0, 0, 500, 5000)),
            max_speed=max_speed,
            creep_speed=rng.randint(1, 1500),
            stop_ms=rng.choice((0, 40, 1000)),
            still_counts=rng.randint(0, 10),
        )

    def _motor(self):
        rng = self._rng
        return ConfigureMotor(
            index=rng.randrange(self._motors),
            reversed=rng.choice((0, 1, 7)),
            max_duty=rng.randint(600, 1000),
            creep_duty=rng.randint(0, 600),
            breakaway_duty=rng.randint(1, 1000),
            rms_duty=rng.choice((rng.randint(1, 400), 1000, 1000)),
            slew=rng.choice((1, 20, 1000)),
        )

    def _guards(self):
        rng = self._rng
        return ConfigureGuards(
            index=rng.randrange(self._motors),
            dithers=rng.choice((0, 1, 7)),
            brake_counts=rng.choice((0, 1, 60, 400, 65_535)),
            backwards_band=rng.randint(0, 300),
            forwards_band=rng.randint(0, 300),
            jolt_speed=rng.choice((0, 500)),
        )

    def _sensor(self, j):
        rng = self._rng
        bend = tuple(rng.randint(-128, 127) // rng.choice((1, 9)) for _ in range(BEND_POINTS))
        return ConfigureSensor(index=j, turn=rng.choice((4096, 4200, 8192, 4095)), bend=bend)

    def _stepper(self, m):
        rng = self._rng
        return ConfigureStepper(
            index=m,
            holds=rng.choice((0, 1, 7)),
            max_pace=rng.choice((500, 100_000, 2**28)),
            creep_gain=rng.choice((1, 90, 65_535)),
            step_gain=rng.choice((1, 1500, 5033, 5034)),
            count_gain=rng.choice((0, 7, 3000, 21_390)),
            most_lag=rng.choice((3, 200, 65_535)),
        )

    def _imu(self):
        rng, one, most = self._rng, attitude.AXIS_ONE, attitude.MAX_BIAS
        axes = (one, 0, 0), (0, one, 0), (0, 0, one)
        if rng.random() < 0.5:
            axes = [tuple(rng.choice((-one, one, rng.randint(-one, one))) for _ in a) for a in axes]
        return ConfigureImu(
            **dict(zip(("forward", "left", "up"), axes, strict=True)),
            pitch_bias=rng.choice((-most, 0, 90, most, most + 1)),
            yaw_bias=rng.choice((-most, 0, 90, most)),
            racing_speed=rng.choice((0, 1, 1, 1000, 2**32 - 1)),
        )

    def _range(self, j):
        rng, most = self._rng, ranging.MAX_RANGE_GAIN
        return ConfigureRange(
            index=j,
            middle=rng.choice((0, 2000, 4095)),
            gain=rng.choice((-most, -9000, 4096, most, most + 1)),
            bend=rng.choice((-(2**15), -200, 0, 600, 2**15 - 1)),
            low=rng.choice((0, 1, 300)),
            high=rng.choice((3500, 4095)),
            jump=rng.choice((0, 150, 65_535)),
            smoothing=rng.choice((0, 3, ranging.MAX_SMOOTHING)),
            lost_ms=rng.choice((60, 500, 65_535)),
            carrier=rng.randrange(self._joints),
            steep=rng.choice((0, 1, 100, 65_535)),
            end=rng.choice((0, 1500, 65_535)),
        )

    def _servo(self, m):
        rng = self._rng
        return ConfigureServo(
            index=m,
            level_us=rng.choice((500, 1500, 1500, 2500, 2501)),
            gain=rng.choice((1024, 1024, 65_535)),
            low=rng.choice((-(2**15), -900, 0)),
            high=rng.choice((0, 700, 2**15 - 1)),
        )

    def _aim(self):
        rng, goals = self._rng, self._program.goals
        g = rng.randrange(len(goals) + 1)
        sound = g < len(goals) and rng.random() < 0.8
        return Aim(g, rng.randint(goals[g].low, goals[g].high) if sound else self._odd_value("i"))

    def _start(self):
        period_ms = self._rng.randint(10 if self._gentle else 1, 50)
        period_ms = self._program.period_ms if self._program else period_ms
        return Start(period_ms=period_ms, timeout_ms=self._rng.randint(period_ms + 1, 100))

    def _misbehave(self):
        rng = self._rng
        match rng.randrange(4):
            case 0:
                return rng.randbytes(rng.randint(1, 80))
            case 1:
                damaged = bytearray(self._behave() or b"\0")
                damaged[rng.randrange(len(damaged))] = rng.randrange(256)
                return bytes(damaged)
            case 2:
                make = rng.choice((self._joint, self._motor, self._guards, *self._estimates))
                return self._codec.encode(self._with_one_odd_field(make()))
            case _:
                return self._codec.encode(self._odd_message())

    def _with_one_odd_field(self, message):
        field = self._rng.choice(layout(type(message)))
        return replace(message, **{field.name: self._odd_field(field)})

    def _odd_field(self, field):
        if not field.per:
            return self._odd_value(field.code)
        lengths = {"motors": self._motors, "bend_points": BEND_POINTS, "axes": AXES}
        return tuple(self._odd_value(field.code) for _ in range(lengths[field.per]))

    def _odd_message(self):
        kind = self._rng.choice(self._kinds)
        values = {field.name: self._odd_field(field) for field in layout(kind)}
        if "tick" in values and self._state:
            values["tick"] = (self._state.tick + self._rng.randint(-6, 1)) & 0xFFFF
        if self._gentle and 0 < values.get("period_ms", 0) < 10:
            values["period_ms"] = 0
        return kind(**values)

    def _odd_value(self, code):
        low, high = _RANGES[code]
        limits = (0, 1, 2, 4, 50, 51, 100, 101, 600, 601, 1000, 1001, -1)
        near = [value for value in limits if low <= value <= high]
        return self._rng.choice([low, high, self._rng.randint(low, high), *near])
