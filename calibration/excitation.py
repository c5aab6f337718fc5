"""Motion that shows a rig's physics: random steps of duty, steered away from the ends."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibration.measurements.estimates import evenly
from calibration.measurements.rocking import rock
from calibration.measurements.wobbling import wobble_for
from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.messages import Fault
from runtime.control.episode import Agent, EpisodeRunner, Terminated
from runtime.control.session import Session
from runtime.devices.actuator import Actuator
from runtime.link.ports import open_to_run, rig_on
from runtime.motion import homing
from runtime.motion.braking import opposing_duty
from runtime.motion.jog import go_to
from runtime.motion.pole_response import calm_pole, pole_of, pole_terms
from runtime.motion.recovery import DOUBTFUL, halt, recover
from runtime.rig import Settings
from runtime.rig.board_setup import top_speed
from runtime.rig.loader import load_layers
from runtime.robot.envelope import LIGHT_ARM_SHARE, SafetyEnvelope
from runtime.robot.operator import Operator
from runtime.robot.robot import Robot, Tick
from runtime.sinks import Sink
from runtime.ui.html import Shown
from runtime.util import BadInput

USUAL_S, MAX_RECORD_S = 20.0, 3600
ONE_POLE_S = 12.0  # a fit of one motor and one pole gains nothing from more
HOLD_S = (0.04, 0.4)  # drawn evenly in the logarithm, so that every time scale is excited
REST_SHARE = 0.12  # of the steps: braking, and the free swing, show the friction
WARM_UP_S = SHAKEN_WITHIN_S = 3.0
LEAST_LEVEL = 0.04  # above the dead band
TURNING_LEVEL = 0.15  # the least with which a joint is turned back from an end
WILD_SHARE = 0.45  # of its speed limit: a joint without a motor is driven no faster than this
RMS_SHARE = 0.8  # of max_rms_duty
GENTLER = 0.75  # after each trip of a guard
HALTING_RAD_S = 3.0  # a pole that swings so fast can halt an arm against its motor
PROVING_RAD = 0.3
# Of every speed and acceleration, with a stepper that has no sensor. Its limits were found with the
# pole hanging, and a whirling pole could make it slip unseen.
UNSENSED_SHARE = 0.6


@dataclass
class _Steps:
    """One motor's."""

    motor: Actuator
    joint: int
    rng: np.random.Generator
    period_s: float
    direction: int = 1
    level: float = 0.0  # of the way from the dead band to max_duty
    until_s: float = 0.0
    mean_square: float = 0.0  # over the last few seconds

    def duty(self, time_s: float, strength: float, envelope: SafetyEnvelope) -> float:
        if time_s >= self.until_s:
            self.until_s = time_s + math.exp(self.rng.uniform(*np.log(HOLD_S)))
            self.direction = -self.direction if self.rng.random() < 0.7 else self.direction
            resting = self.rng.random() < REST_SHARE
            self.level = 0.0 if resting else self.rng.uniform(LEAST_LEVEL, 1.0)
        if envelope.held_by_gravity(self.joint, self.direction):
            self.direction = -self.direction
        if envelope.most_duty(self.joint, self.direction) < self._effort(2 * LEAST_LEVEL):
            self.direction, self.level = -self.direction, max(self.level, TURNING_LEVEL)
        most = envelope.most_duty(self.joint, self.direction)
        effort = min(self._effort(self.level * strength), most)
        if self.mean_square > (RMS_SHARE * self.motor.max_rms_duty) ** 2:
            effort = 0.0
        self.mean_square += (effort**2 - self.mean_square) * self.period_s / 2
        return self.direction * effort

    def _effort(self, level: float) -> float:
        band = self.motor.dead_bands[self.direction > 0]
        return band + level * (self.motor.max_duty - band) if level else 0.0


class Excitation(Agent):
    """It drives for `seconds` in all, not counting safety resets, and more gently after each."""

    phase, tolerated = "excite", (*DOUBTFUL, Fault.STALL)

    def __init__(self, robot: Robot, seconds: float) -> None:
        self._robot, self._left_s, self._trips = robot, seconds, 0
        rng, period_s = np.random.default_rng(0), 1 / robot.settings.board.rate_hz
        self._steps = [_Steps(m, robot.names.index(m.joint), rng, period_s) for m in robot.motors]
        self._free = [j for j in range(len(robot.joints)) if j not in robot.driven]
        self._share = UNSENSED_SHARE if any(joint.steps for joint in robot.joints) else 1.0

    def prepare(self) -> None:
        self._strength = GENTLER**self._trips

    def begin(self, tick: Tick) -> None:
        self._began_s, self._elapsed_s, self._shaken_s = tick.time_s, 0.0, 0.0
        self._robot.forget_spans()
        is_light = any(joint.reverse_brake for joint in self._robot.joints)
        share = math.sqrt(self._strength) * (LIGHT_ARM_SHARE if is_light else 1.0)
        self._envelope = SafetyEnvelope(self._robot, share)

    def act(self, tick: Tick) -> list[int]:
        settings, joints, envelope = self._robot.settings, self._robot.joints, self._envelope
        envelope.update()
        self._elapsed_s = tick.time_s - self._began_s
        if self._elapsed_s >= self._left_s:
            raise Terminated
        share, speeds = self._share, envelope.speeds
        wild = any(abs(speeds[j]) > share * WILD_SHARE * joints[j].max_speed for j in self._free)
        warmth = min(0.3 + 0.7 * self._elapsed_s / WARM_UP_S, 1.0)
        strength, duties = 0.0 if wild else self._strength * warmth, []
        for m, steps in enumerate(self._steps):
            duty = steps.duty(tick.time_s, strength, envelope)
            joint, speed = joints[steps.joint], speeds[steps.joint]
            # A gentle step would not turn such a joint back in time.
            if joint.reverse_brake and not envelope.most_duty(steps.joint, 1 if speed > 0 else -1):
                duty = opposing_duty(joint, steps.motor, speed) or duty
            if m in settings.steppers:  # for which the steps are of speed
                target = share * duty * top_speed(settings, settings.steppers[m])
                duty = min(max(envelope.stepper_duty(m, target), -share), share)
            duties.append(round(duty * FULL_DUTY))
        return duties

    def after_reply(self, tick: Tick) -> bool:
        # A light arm may never need the duty at which the board would notice a dead encoder.
        if self._elapsed_s >= self._shaken_s + SHAKEN_WITHIN_S:
            homing.check_shaken(self._robot)
            self._robot.forget_spans()
            self._shaken_s = self._elapsed_s
        return False

    def recover(self, reason: str) -> None:
        self._left_s, self._trips = self._left_s - self._elapsed_s, self._trips + 1
        if self._robot.tick.state.fault == Fault.STALL:
            self._disprove_stall()
        recover(self._robot, check_zeros=False)

    def _disprove_stall(self) -> None:
        """Raises RigFault unless a pole or a cable may have caused it, and the arm then moves."""
        robot, state = self._robot, self._robot.tick.state
        j, speeds = robot.driven[state.culprit], self._envelope.speeds
        swung = any(abs(speeds[k]) >= HALTING_RAD_S for k in self._free)
        if robot.joints[j].slides or not (swung or robot.joints[j].reverse_brake):
            raise robot.fault_of(state)
        robot.clear()
        go_to(robot, j, robot.position(j) - math.copysign(PROVING_RAD, robot.position(j)))


def excite(robot: Robot, seconds: float = USUAL_S) -> list[str]:
    """Drives a homed rig, and leaves it centred. Returns the guards that tripped on the way."""
    runner = EpisodeRunner(robot)
    with robot.tracing() as ticks:
        runner.run(Excitation(robot, seconds))
    halt(robot, check_encoders=False)
    recover(robot, check_zeros=False)
    _calm_after(robot, [tick for tick in ticks if tick.episode == robot.episode])
    return runner.result.resets


def _calm_after(robot: Robot, ticks: list[Tick]) -> None:
    """The motion itself shows how a stepper moves its pole."""
    settings, pole = robot.settings, pole_of(robot.settings)
    if pole is None or 0 not in settings.steppers or len(ticks) < settings.board.rate_hz:
        return
    paths = evenly([tick.number for tick in ticks], np.array([t.positions for t in ticks], float))
    accelerations, terms = pole_terms(paths[:, robot.driven[0]], paths[:, pole], settings)
    calm_pole(robot, 0, np.asarray(np.linalg.lstsq(terms, accelerations)[0], float))


@dataclass(frozen=True)
class RecordResult(Shown):
    log: Path
    resets: list[str]
    rig_seconds: float

    def summary(self) -> str:
        return f"Wrote {self.log}. Safety resets: {', '.join(self.resets) or 'none'}."


def record(
    rig_name: str,
    *,
    port: str | None,
    out: Path,
    seconds: float | None,
    uncalibrated: bool,
    sink: Sink,
    operator: Operator | None,
    confirm: bool,
) -> RecordResult:
    if seconds is not None and not 0 < seconds <= MAX_RECORD_S:
        raise BadInput(f"--seconds must be more than 0, and at most {MAX_RECORD_S}.")
    rig = rig_on(port, load_layers(rig_name, calibration=True, identification=False))
    session = Session(rig, open_to_run(port, rig, uncalibrated), sink, operator, confirm)
    with session.connected():
        resets = record_on(session, out, seconds or USUAL_S)
    return RecordResult(out, resets, session.rig_s)


def enough_s(settings: Settings) -> float:
    """The shortest recording that gives as good a fit as a long one."""
    one_pole = len(settings.joints) == 2 and pole_of(settings) is not None
    return ONE_POLE_S if one_pole else USUAL_S


def record_on(session: Session, out: Path, seconds: float = USUAL_S) -> list[str]:
    session.confirm()
    session.record_to(out)
    homing.home(session.robot, session.operator)
    return move_for_a_fit(session, seconds)


def move_for_a_fit(session: Session, seconds: float) -> list[str]:
    """As `excite`, but a rig that random duties would upset is steered meanwhile."""
    if session.robot.settings.imu:
        return wobble_for(session.robot, session.operator, seconds)
    if session.robot.settings.balls:
        rock(session.robot, seconds)
        return []
    return excite(session.robot, seconds)
