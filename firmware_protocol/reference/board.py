"""The board's state machine: the reference that the firmware is tested against."""

from collections.abc import Sequence
from typing import NamedTuple

from firmware_protocol.onboard.program import Program
from firmware_protocol.protocol import messages
from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.integers import FULL_DUTY, SpeedFilter, clip, slewed, wrap
from firmware_protocol.protocol.messages import NO_REPLY, Fault, Mode, Result, Status, switch_bit
from firmware_protocol.protocol.wiring import Reading, Wiring
from firmware_protocol.reference import angles, guards, stepping
from firmware_protocol.reference.attitude import ImuSample
from firmware_protocol.reference.braking import ReverseBraking
from firmware_protocol.reference.dither import Dither
from firmware_protocol.reference.estimates import Estimates
from firmware_protocol.reference.policy_runner import PolicyRunner

HELLO_PERIOD_MS = 100
# Limits that no host can loosen.
MAX_PERIOD_MS = 50
MAX_TIMEOUT_MS = 100
MAX_STOP_MS = 1000
MAX_CREEP_DUTY = 600
MAX_CREEP_MS = 20_000
# Each impossible encoder transition adds to a score that drains by one a millisecond.
ERROR_SCORE = 128
MAX_ERROR_SCORE = 8 * ERROR_SCORE
QUEUE_SAMPLES = 8  # that may wait for a main loop. A power of two, so that counters may wrap
SLOWEST_DEVICE_MS = 2  # for one call of the user's own code

OFF_ITS_WHEELS = (Fault.FALLEN, Fault.LIFTED)
RECOVERABLE = (Fault.TRAVEL, Fault.SPEED, Fault.LOST_STEPS, *OFF_ITS_WHEELS)  # by a safety reset
OF_SENSORS = (Fault.ENCODER_ERRORS, *(f for f in Fault if Fault.NO_SENSOR <= f < Fault.FALLEN))
OVERRIDING = (Fault.ESTOP, *OF_SENSORS, Fault.WATCHDOG)  # these come when disarmed too
UNBRAKED = (Fault.ESTOP, Fault.STALL, Fault.WATCHDOG)  # these rule out reverse braking

_UNSET_JOINT = messages.ConfigureJoint(
    index=0, reversed=0, coupled=0, homed=0, centre=0, reach=0,
    max_speed=0, creep_speed=0, stop_ms=0, still_counts=0,
)  # fmt: skip
_UNSET_MOTOR = messages.ConfigureMotor(
    index=0, reversed=0, max_duty=0, creep_duty=0, breakaway_duty=0, rms_duty=0, slew=0
)

_UNSET_GUARDS = messages.ConfigureGuards(
    index=0, dithers=0, brake_counts=0, backwards_band=0, forwards_band=0, jolt_speed=0
)


class Sample(NamedTuple):
    """What the pins read in one millisecond."""

    counts: Sequence[int]  # the low 16 bits of those since boot, as wired; or absolute readings
    encoder_errors: Sequence[int]  # since boot; only the low 8 bits matter
    inputs: int = 0  # as State.inputs, but not debounced
    imu: ImuSample | None = None  # if one has been read in this millisecond


class Board:
    """Call `step` every millisecond, `receive` as bytes come, and send what `transmit` gives."""

    def __init__(self, wiring: Wiring, boot: int = 0, program: Program | None = None) -> None:
        joints, motors = len(wiring.joints), len(wiring.motors)
        self.status = Status.UNCONFIGURED
        self.mode = Mode.CREEP
        self.fault, self._culprit = Fault.NONE, 0
        self._hello = messages.Hello(messages.PROTOCOL_VERSION, wiring.fingerprint, boot)
        self_tests = [messages.SelfTest] if wiring.fqbn else []
        self._codec = Codec(joints, motors, [*messages.TO_BOARD, *self_tests])
        self._outbox = bytearray()
        self._runner = PolicyRunner(program)

        self._joints, self._motors = [_UNSET_JOINT] * joints, [_UNSET_MOTOR] * motors
        self._driven = [motor.joint for motor in wiring.motors]
        self._guard_configs = [_UNSET_GUARDS] * motors
        self._steppers = {
            m: stepping.Stepping() for m, motor in enumerate(wiring.motors) if motor.driver.steps
        }
        self._phases, self._step_counted = [0] * motors, wiring.step_counted
        self._trackers = {
            j: angles.AngleTracker(gapped=joint.driver.reading == Reading.WIPER)
            for j, joint in enumerate(wiring.joints)
            if joint.driver.reading
        }
        self._configs = self._joints, self._motors, self._guard_configs
        self._estimates = estimates = Estimates(wiring)
        unstalling = {*self._steppers, *estimates.reckoned}
        self._joint_guards, self._motor_guards = guards.new_guards(
            joints, self._driven, unstalling, estimates.pitch
        )
        self._braking, self._dither = ReverseBraking(self._guard_configs), Dither(motors)
        self._period_ms, self._timeout_ms = HELLO_PERIOD_MS, 0

        self._sample = Sample([0] * joints, [0] * joints)
        self._filters = [SpeedFilter() for _ in range(joints)]
        self._counts, self._speeds, self._error_scores = [0] * joints, [0] * joints, [0] * joints
        self._inputs = 0
        self._targets, self._duties = [0] * motors, [0] * motors

        self._tick, self._since_tick_ms, self._now_ms = 0, 0, 0
        self._command_age_ms, self._creep_ms, self._reply_ms = 0, 0, NO_REPLY
        self._send(self._hello)

    @property
    def outputs(self) -> list[int]:
        """Each motor's duty, or stepper's rate, as wired; zero unless it is armed or braking. A
        servo's is its pulse.
        """
        outputs = list(self._duties)
        for m, stepper in self._steppers.items():
            outputs[m] = stepper.rate
        outputs = [-o if m.reversed else o for o, m in zip(outputs, self._motors, strict=True)]
        for m, pulse_us in self._estimates.pulses_us.items():
            outputs[m] = pulse_us
        return outputs

    @property
    def _is_running(self) -> bool:
        return self.status == Status.ARMED and self.mode != Mode.CREEP

    @property
    def holding(self) -> list[bool]:
        return [m in self._steppers and self._steppers[m].holding for m in range(len(self._motors))]

    def transmit(self) -> bytes:
        data = bytes(self._outbox)
        self._outbox.clear()
        return data

    def receive(self, data: bytes) -> None:
        for message in self._codec.decode(data):
            match message:
                case messages.Identify():
                    self._send(self._hello)
                case messages.Drive():
                    self._drive(message)
                case messages.Aim():
                    self._runner.aim(message)
                case messages.SelfTest():
                    self._self_test(message)
                case messages.Request():
                    self._send(messages.Ack(message.serial, self._serve(message)))

    def step(self, sample: Sample) -> None:
        is_whole = not (self._trackers or self._steppers or self._estimates.joints)
        self._measure(sample if is_whole else self._completed(sample))
        guards.warm(self._motor_guards, self._duties, 1)
        if self.status != Status.UNCONFIGURED:
            self._watch_inputs()
        if self.status == Status.ARMED:
            self._watch_motion()
        self._since_tick_ms += 1
        self._now_ms += 1
        if self._since_tick_ms >= self._period_ms:
            self._report()
        if self.status == Status.ARMED and self.mode == Mode.POLICY:
            self._run_policy()
        if self.status == Status.ARMED:
            self._drive_motors()
        elif self._braking.active:
            self._brake()
        for m, stepper in self._steppers.items():
            if self.status != Status.ARMED:
                stepper.jog(0)
            self._phases[m] += -stepper.rate if self._motors[m].reversed else stepper.rate
        if self._estimates.reckoned:
            self._estimates.reckon(self._duties, self._guard_configs)
            if self.status != Status.FAULT:
                self._estimates.aim_servos(self._motors)

    def trip(self, fault: Fault, culprit: int = 0) -> None:
        """The one way into a fault. The first is kept, unless a reset would hide a graver one."""
        if self.status != Status.FAULT or (self.fault in RECOVERABLE and fault in OVERRIDING):
            self.fault, self._culprit = fault, culprit
            self._switch_off(Status.FAULT)
            self._estimates.attitude.carried_ms |= fault == Fault.LIFTED
        if fault in UNBRAKED or (fault in OF_SENSORS and culprit in self._driven):
            self._stop_motors()

    # Every millisecond

    def _completed(self, sample: Sample) -> Sample:
        """With counts in place of absolute readings, and for joints that have no sensor."""
        counts, errors = list(sample.counts), list(sample.encoder_errors)
        for j, m in self._step_counted.items():
            counts[j] = self._phases[m] >> stepping.RATE_SHIFT
        self._estimates.complete(counts, sample.imu, self._is_running)
        for j, tracker in self._trackers.items():
            started = tracker.started
            tracker.update(counts[j] & 0xFFFF)
            counts[j], errors[j] = tracker.count, tracker.errors
            if 0 < tracker.gap_ms < angles.EXCUSED_GAP_MS:
                guards.excuse(self._joint_guards[j], self._counts[j])
            if tracker.started and not started:  # by which the host knows the reading itself
                self._counts[j] = -counts[j] if self._joints[j].reversed else counts[j]
                last = (*self._sample.counts[:j], counts[j], *self._sample.counts[j + 1 :])
                self._sample = self._sample._replace(counts=last)
        return Sample(counts, errors, sample.inputs)

    def _measure(self, sample: Sample) -> None:
        last = self._sample
        for j, joint in enumerate(self._joints):
            step = wrap(sample.counts[j] - last.counts[j], 16) * (-1 if joint.reversed else 1)
            self._counts[j] = wrap(self._counts[j] + step, 32)
            self._speeds[j] = self._filters[j].update(step)
            errors = (sample.encoder_errors[j] - last.encoder_errors[j]) & 0xFF
            if errors or self._error_scores[j]:
                score = self._error_scores[j] + errors * ERROR_SCORE - 1
                self._error_scores[j] = clip(score, 0, MAX_ERROR_SCORE)
        if (pitch := self._estimates.pitch) is not None:  # no somersault is remembered
            self._counts[pitch] = sample.counts[pitch]
        self._inputs = sample.inputs & last.inputs  # twice in a row, against the motor's spikes
        self._sample = Sample(tuple(sample.counts), tuple(sample.encoder_errors), sample.inputs)

    def _watch_inputs(self) -> None:
        if self._inputs & messages.ESTOP_BIT:
            self.trip(Fault.ESTOP)
        for j, score in enumerate(self._error_scores):
            if score == MAX_ERROR_SCORE:
                tracker = self._trackers.get(j)
                self.trip(tracker.fault if tracker else Fault.ENCODER_ERRORS, j)
        if self._estimates.joints:
            for fault, culprit in self._estimates.faults(self._counts, self._is_running):
                self.trip(fault, culprit)

    def _watch_motion(self) -> None:
        running = self.mode != Mode.CREEP
        self._command_age_ms += 1
        if self._command_age_ms >= self._timeout_ms:
            self.trip(Fault.COMMAND_TIMEOUT)
        if running and self._inputs:
            for j in range(len(self._joints)):
                if self._inputs & (switch_bit(j, -1) | switch_bit(j, 1)):
                    stepped = any(self._driven[m] == j for m in self._steppers)
                    self.trip(Fault.LOST_STEPS if stepped else Fault.LIMIT_SWITCH, j)
        elif not running:
            self._creep_ms += 1
            if self._creep_ms >= MAX_CREEP_MS:
                self.trip(Fault.CREEP_TIMEOUT)
        for m, stepper in self._steppers.items():
            if stepper.lags(self._speeds[j := self._driven[m]]):
                self.trip(*((Fault.LOST_STEPS, j) if running else (Fault.STALL, m)))
        watched = self._joint_guards, self._motor_guards, self._configs
        fault, culprit = guards.check(
            *watched, self._counts, self._speeds, self._duties, 1, running
        )
        if fault:
            self.trip(fault, culprit)

    def _is_braking(self) -> bool:
        moving = any(stepper.pace for stepper in self._steppers.values())
        return self._braking.active or (moving and self.status != Status.ARMED)

    def _report(self) -> None:
        self._since_tick_ms = 0
        if self.status == Status.UNCONFIGURED:
            self._send(self._hello)  # again and again, so that a host can listen before it speaks
            return
        self._tick = (self._tick + 1) & 0xFFFF
        carried = messages.CARRIED_BIT * bool(self._estimates.attitude.carried_ms)
        state = messages.State(
            tick=self._tick,
            status=self.status,
            fault=self.fault,
            culprit=self._culprit,
            inputs=self._inputs | messages.BRAKING_BIT * self._is_braking() | carried,
            reply_ms=self._reply_ms,
            bad_frames=self._codec.bad_frames & 0xFF,
            counts=tuple(self._counts),
            encoder_errors=tuple(errors & 0xFF for errors in self._sample.encoder_errors),
            duties=tuple(self._duties),
        )
        self._send(state)
        if self._estimates.pitch is not None and not self._is_running:
            self._send(self._estimates.attitude.last)
        self._reply_ms = NO_REPLY

    def _run_policy(self) -> None:
        runner, pairs = self._runner, zip(self._counts, self._joints, strict=True)
        if self._since_tick_ms == 0:
            runner.step([wrap(count - joint.centre, 32) for count, joint in pairs])
        if self._since_tick_ms == runner.acting_ms and runner.dead is not None:
            self.trip(Fault.FROZEN_ENCODER, runner.dead)
        if self._since_tick_ms == runner.delay_ms and self.status == Status.ARMED:
            self._targets = list(runner.duties)

    def _drive_motors(self) -> None:
        targets = [clip(target, -FULL_DUTY, FULL_DUTY) for target in self._targets]
        if self.mode != Mode.CREEP:
            pairs = zip(self._guard_configs, self._driven, strict=True)
            still = [bool(config.dithers and self._joint_guards[j].still_ms) for config, j in pairs]
            targets = self._dither.added(targets, still)
        for m, j in enumerate(self._driven):
            self._braking.weigh(m, self._duties[m], self._speeds[j], self._crossed(m))
            duty = self._slewed(m, targets[m])
            self._duties[m] = 0 if self.mode == Mode.CREEP and self._barred(m, duty) else duty
            if stepper := self._steppers.get(m):
                (stepper.jog if self.mode == Mode.CREEP else stepper.accelerate)(self._duties[m])

    def _brake(self) -> None:
        motors = range(len(self._motors))
        trusted = [self._braking.trusts(m, self._crossed(m)) for m in motors]
        self._braking.step([self._counts[j] for j in self._driven], trusted)
        self._duties = [self._slewed(m, self._braking.targets[m]) for m in motors]
        if not self._braking.active:
            self._stop_motors()

    def _slewed(self, m: int, target: int) -> int:
        motor = self._motors[m]
        most = motor.creep_duty if self.mode == Mode.CREEP else motor.max_duty
        return slewed(self._duties[m], clip(target, -most, most), motor.slew)

    def _crossed(self, m: int) -> bool:
        return bool(self._motors[m].reversed) != bool(self._joints[self._driven[m]].reversed)

    def _barred(self, m: int, duty: int) -> bool:
        """Whether jogging must brake: too fast, or pushing on past a switch or known limit."""
        j = self._driven[m]
        joint, speed = self._joints[j], self._speeds[j]
        offset = wrap(self._counts[j] - joint.centre, 32)
        outside = offset > joint.reach if duty > 0 else offset < -joint.reach
        slowing = (duty < 0) != (speed < 0) and self._braking.trusts(m, self._crossed(m))
        return bool(
            (abs(speed) > joint.creep_speed and not slowing)
            or self._inputs & switch_bit(j, duty)
            or (joint.homed and joint.reach and outside)
        )

    def _switch_off(self, status: Status) -> None:
        if self.status == Status.ARMED:
            self._stop_motors()
            counts, speeds = ([of[j] for j in self._driven] for of in (self._counts, self._speeds))
            self._braking.begin(counts, speeds)
        self.status = status

    def _stop_motors(self) -> None:
        self._braking.active = False
        self._targets, self._duties = [0] * len(self._motors), [0] * len(self._motors)

    # Messages

    def _send(self, message: messages.Message) -> None:
        self._outbox += self._codec.encode(message)

    def _age_ms(self, tick: int) -> int:
        """A tick from the future comes out as very old."""
        return ((self._tick - tick) & 0xFFFF) * self._period_ms + self._since_tick_ms

    def _drive(self, drive: messages.Drive) -> None:
        age_ms = self._age_ms(drive.tick)
        self._reply_ms = min(age_ms, NO_REPLY - 1)  # when disarmed too, to measure the link
        if self.status == Status.ARMED and age_ms <= self._command_age_ms:
            self._command_age_ms = age_ms
            if self.mode != Mode.POLICY:  # in which a Drive only shows that the host is alive
                self._targets = list(drive.duties)

    def _self_test(self, test: messages.SelfTest) -> None:
        """As a sound port answers, for this board has no main loop to be late or to hang."""
        ticks = self._now_ms & 0xFFFF
        self._send(messages.Timing(ticks, ticks, 1, QUEUE_SAMPLES + 1 if test.hang else NO_REPLY))
        if test.hang:
            self.trip(Fault.WATCHDOG)

    def _serve(self, request: messages.Request) -> Result:
        match request:
            case messages.Arm():
                return self._arm(request)
            case messages.Disarm():
                if self.status == Status.ARMED:
                    self._switch_off(Status.DISARMED)
                return Result.OK
            case _ if self.status == Status.ARMED:
                return Result.WRONG_STATUS
            case messages.ConfigureJoint():
                return self._configure_joint(request)
            case messages.ConfigureMotor():
                return self._configure_motor(request)
            case messages.ConfigureGuards():
                return self._configure_guards(request)
            case messages.ConfigureSensor():
                return self._configure_sensor(request)
            case messages.ConfigureStepper():
                if request.index not in self._steppers or not stepping.is_sound(request):
                    return Result.BAD_VALUE
                self._steppers[request.index].configure(request)
                return Result.OK
            case messages.ConfigureImu() | messages.ConfigureRange() | messages.ConfigureServo():
                return self._configure_estimate(request)
            case messages.Start():
                return self._start(request)
            case messages.HasPolicy():
                has = self._runner.ready(self._period_ms, request.fingerprint)
                return Result.OK if has else Result.BAD_VALUE
            case _:
                assert isinstance(request, messages.Clear)
                return self._clear()

    def _configure_joint(self, joint: messages.ConfigureJoint) -> Result:
        if not (
            joint.index < len(self._joints)
            and joint.reach >= 0
            and 0 < joint.creep_speed <= joint.max_speed
            and joint.stop_ms <= MAX_STOP_MS
        ):
            return Result.BAD_VALUE
        self._joints[joint.index] = joint
        return Result.OK

    def _configure_motor(self, motor: messages.ConfigureMotor) -> Result:
        duties = (motor.max_duty, motor.breakaway_duty, motor.rms_duty, motor.slew)
        if not (
            motor.index < len(self._motors)
            and all(0 < duty <= FULL_DUTY for duty in duties)
            and motor.creep_duty <= min(motor.max_duty, MAX_CREEP_DUTY)
        ):
            return Result.BAD_VALUE
        self._motors[motor.index] = motor
        return Result.OK

    def _configure_guards(self, config: messages.ConfigureGuards) -> Result:
        widest_band = max(config.backwards_band, config.forwards_band)
        if config.index >= len(self._motors) or widest_band > FULL_DUTY:
            return Result.BAD_VALUE
        self._guard_configs[config.index] = config
        return Result.OK

    def _configure_sensor(self, sensor: messages.ConfigureSensor) -> Result:
        sound = angles.FULL_SCALE <= sensor.turn <= angles.MAX_TURN
        if sensor.index not in self._trackers or not sound:
            return Result.BAD_VALUE
        self._trackers[sensor.index].configure(sensor)
        return Result.OK

    def _configure_estimate(self, request: messages.Request) -> Result:
        if not self._estimates.configure(request):
            return Result.BAD_VALUE
        if isinstance(request, messages.ConfigureImu):
            for joint in self._joint_guards:
                joint.racing_speed = request.racing_speed * joint.is_pitch
        return Result.OK

    def _start(self, start: messages.Start) -> Result:
        period_ms, timeout_ms = start.period_ms, start.timeout_ms
        if not (0 < period_ms <= MAX_PERIOD_MS and period_ms < timeout_ms <= MAX_TIMEOUT_MS):
            return Result.BAD_VALUE
        unset = not all(stepper.config.max_pace for stepper in self._steppers.values())
        unset |= not self._estimates.configured
        if unset or _UNSET_JOINT in self._joints or _UNSET_MOTOR in self._motors:
            return Result.INCOMPLETE
        self._period_ms, self._timeout_ms = period_ms, timeout_ms
        if self.status == Status.UNCONFIGURED:
            self.status, self._since_tick_ms = Status.DISARMED, 0
        return Result.OK

    def _arm(self, arm: messages.Arm) -> Result:
        has_policy = arm.mode == Mode.POLICY and self._runner.ready(self._period_ms)
        if arm.mode not in (Mode.CREEP, Mode.RUN) and not has_policy:
            return Result.BAD_VALUE
        if self.status == Status.ARMED and arm.mode == self.mode:
            return Result.OK  # a repeat, which must not feed the watchdog
        if self.status != Status.DISARMED:
            return Result.WRONG_STATUS
        if arm.boot != self._hello.boot or self._age_ms(arm.tick) >= self._timeout_ms:
            return Result.STALE
        if arm.mode != Mode.CREEP and not all(joint.homed for joint in self._joints):
            return Result.INCOMPLETE
        self.status, self.mode = Status.ARMED, Mode(arm.mode)
        self._command_age_ms = self._creep_ms = 0
        self._stop_motors()
        self._dither = Dither(len(self._motors))
        guards.restart(self._joint_guards, self._motor_guards, self._counts)
        self._runner.restart()
        self._estimates.pulsing = True
        for stepper in self._steppers.values():
            stepper.restart()
        return Result.OK

    def _clear(self) -> Result:
        if self._inputs & messages.ESTOP_BIT:
            return Result.ESTOP_OPEN
        if self.status == Status.FAULT:
            self.status, self.fault, self._culprit = Status.DISARMED, Fault.NONE, 0
            self._error_scores = [0] * len(self._joints)
        return Result.OK
