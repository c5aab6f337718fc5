"""Changes to a finished calibration, from what later use of the rig has shown."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from calibration.measurements.breakaway import MAX_BREAKAWAY, measure_again
from calibration.measurements.upright import MAX_ERROR_RAD, upright_error_rad
from calibration.procedure.calibrate import calibration_path, own_rig, write_calibration
from runtime.control.session import Session
from runtime.devices.stepper import CAUTIOUS, Limits, Stepper
from runtime.recording.reader import Recording
from runtime.recording.schema import EPISODE
from runtime.rig import Rig
from runtime.rig.board_setup import joint_configs
from runtime.rig.loader import read_calibration
from runtime.sinks import Sink

WEAR_DUTY = 0.05  # more than two measurements of one motor differ by
LEAST_ERROR_RAD = math.radians(0.3)  # likewise for two homings of one pole
STILL_S, MOST_RISE_DUTY = 0.1, 0.2  # the first is half of what trips the stall guard
EASING = 0.8


class _Calibration:
    """A rig's calibration.json, into which nothing from the other kind of rig is written."""

    def __init__(self, rig: Rig, virtual: bool | None = None) -> None:
        self.path, self._rig, self.written = (
            calibration_path(rig),
            rig,
            own_rig(rig.folder or "").settings,
        )
        self._known = read_calibration(self.path, self.written)
        self.is_open = virtual is None or self._known.virtual == virtual

    def may_raise_breakaway(self, name: str) -> bool:
        motor = self.written.motors[name]
        return not motor.breakaway_duty and not isinstance(motor, Stepper)

    def change(self, table: str, name: str, **keys: float) -> None:
        self._known = self._known.plus({table: {name: keys}})
        write_calibration(self._rig, self._known)


def follow_wear(session: Session, rig: Rig) -> Rig:
    """Raises each calibrated breakaway duty that friction has outgrown, in the file too.

    Otherwise the stall guard takes a worn rig for a jammed one. Gives the rig as it then is.
    """
    if not rig.calibrated or not rig.folder:
        return rig
    robot, stored = session.robot, _Calibration(rig, session.virtual)
    robot.phase = "calibrate"
    for name, motor in rig.settings.motors.items():
        duty = measure_again(robot, name) if stored.may_raise_breakaway(name) else None
        if duty and duty > motor.breakaway + WEAR_DUTY:
            if stored.is_open:
                stored.change("motors", name, breakaway_duty=duty)
            motors = rig.settings.motors | {name: replace(motor, breakaway_duty=duty)}
            rig = replace(rig, settings=replace(rig.settings, motors=motors))
            robot.configure(rig.settings)
            session.sink.on_message(
                f"The motor {name} needs more duty to start than it did, so its breakaway_duty in "
                f"{stored.path if stored.is_open else 'this run'} is now {duty:.2f}, up from "
                f"{motor.breakaway:.2f}."
            )
    robot.phase = "idle"
    return rig


def follow_upright(rig: Rig, log: Path, sink: Sink) -> None:
    """Moves each pole's zero, in calibration.json, to where a recording shows it to balance."""
    recording, settings = Recording(log), rig.settings
    stored, rows = _Calibration(rig, bool(recording.virtual)), recording.is_driven()
    if not rows.any() or not stored.is_open:
        return
    rows &= recording[EPISODE] == recording[EPISODE][rows][-1]
    ticks = np.arange(recording.ticks[rows][0], recording.ticks[rows][-1])  # lost ones too
    positions = {
        name: np.interp(ticks, recording.ticks[rows], recording[heading][rows])
        for name, heading in recording.layout.positions.items()
    }
    driven = np.column_stack([positions[name] for name in settings.driven_joints])
    for name, joint in settings.joints.items():
        if joint.hangs and name not in settings.driven_joints and math.cos(joint.rest) < 0:
            error_rad = upright_error_rad(positions[name], driven, recording.period_s) or 0.0
            total_rad = stored.written.joints[name].hangs_at_rad - joint.hangs_at_rad + error_rad
            if abs(error_rad) > LEAST_ERROR_RAD and abs(total_rad) <= MAX_ERROR_RAD:
                stored.change("joints", name, upright_error_rad=round(total_rad, 4))
                sink.on_message(
                    f"The {name} balances {math.degrees(error_rad):+.1f} degrees from its zero, "
                    f"so {stored.path} now corrects that."
                )


def ease_steppers(rig: Rig, sink: Sink) -> None:
    """Lowers their limits in calibration.json. A swinging pole is a load that no run has tried."""
    stored = _Calibration(rig)
    for m, motor in rig.settings.steppers.items():
        name, eased = list(rig.settings.motors)[m], motor.limits_or(CAUTIOUS)
        eased = Limits(*(round(EASING * limit, 3) for limit in eased))
        stored.change("motors", name, **dict(zip(motor.limit_keys, eased, strict=True)))
        sink.on_message(
            f"The motor {name} lost steps, so {stored.path} now keeps it to "
            f"{eased.speed:.3g} {motor.unit}/s and {eased.acceleration:.3g} {motor.unit}/s^2."
        )


def allow_reversals(rig: Rig, breakaways: Mapping[str, float | None], sink: Sink) -> None:
    """Raises breakaway duties to those at which the stall guard lets a heavy joint turn round."""
    stored = _Calibration(rig)
    for name, duty in breakaways.items():
        if duty and stored.may_raise_breakaway(name):
            stored.change("motors", name, breakaway_duty=math.ceil(100 * duty) / 100)
            sink.on_message(
                f"The count of {rig.settings.motors[name].joint} stands still for a moment as it "
                f"reverses, so {stored.path} now has a breakaway_duty of {duty:.2f} for {name}."
            )


def follow_chatter(rig: Rig, log: Path, sink: Sink) -> bool:
    """Raises a breakaway duty that a policy passed while it kept a sound joint all but still.

    Gives whether it did. A jam would have drawn a far higher duty.
    """
    recording, settings, raised = Recording(log), rig.settings, False
    stored = _Calibration(rig, bool(recording.virtual))
    rows, ticks = recording.is_driven(), round(STILL_S / recording.period_s) + 1
    if rows.sum() <= ticks or not stored.is_open:
        return False
    for j, (name, motor) in zip(settings.driven_indices, settings.motors.items(), strict=True):
        headings = recording.layout.counts[motor.joint], recording.layout.commands[name]
        counts, duties = (sliding_window_view(recording[each][rows], ticks) for each in headings)
        still = np.ptp(counts, axis=1) <= 2 * joint_configs(settings)[j].still_counts
        duty = round(np.nanmax(np.abs(duties[still, :-1]), initial=0) + WEAR_DUTY, 2)
        most = min(motor.breakaway + MOST_RISE_DUTY, MAX_BREAKAWAY)
        if stored.may_raise_breakaway(name) and motor.breakaway + WEAR_DUTY < duty <= most:
            stored.change("motors", name, breakaway_duty=float(duty))
            raised = True
            sink.on_message(
                f"The policy's quick pushes keep {motor.joint} still beyond its breakaway_duty, so "
                f"{stored.path} now has {duty:.2f} for that."
            )
    return raised
