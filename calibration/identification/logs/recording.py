"""Poise's own recordings, with the duty of every millisecond rebuilt from the board's reports."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from calibration.identification.logs.log import MAX_LOG_S, Log, Segment, milliseconds, unbroken
from runtime.devices.imu import IMU_LAG_S
from runtime.devices.servo import FOLLOWING_S
from runtime.recording.reader import RecordedColumns
from runtime.recording.schema import DRIVEN_PHASES, REPLY, TICK, TIME, Layout
from runtime.rig import Rig
from runtime.rig.identified import STALE_SHARE
from runtime.util import BadInput
from runtime.util.arrays import Flags, Floats


def log_of(recorded: RecordedColumns, rig: Rig, wanted: Flags | bool = True) -> Log:
    """Of the `wanted` rows, those in which the rig was driven."""
    recorded.check_format()
    layout, path = Layout.of_rig(rig.settings), recorded.path
    time_s, ticks, replies_ms = recorded[TIME], recorded[TICK], recorded[REPLY]
    positions, duties = recorded.stacked(layout.positions), recorded.stacked(layout.duties)
    commands = recorded.stacked(layout.commands)
    known = np.isfinite(np.column_stack([time_s, ticks, positions, duties])).all(axis=1)
    rows = np.flatnonzero(recorded.is_driven() & known & wanted)
    if len(rows) < 2:
        raise BadInput(
            f"{path} has no rows in which the rig was driven (phase "
            f"{' or '.join(DRIVEN_PHASES)}); make a recording with `poise record`."
        )
    if not np.isfinite(commands[rows]).any():
        raise BadInput(
            f"{path} has no commands, as the board ran its policy; leave out --on-board."
        )
    time_s = time_s - np.nanmin(time_s)
    steps_s, steps = np.diff(time_s[rows]), np.diff(ticks[rows])
    recorded.table.refuse_any(
        rows[1:][(steps_s <= 0) | (steps <= 0) | (time_s[rows[1:]] > MAX_LOG_S)],
        f"its time is not after the last, or is beyond {MAX_LOG_S // 3600} hours; "
        "keep each run in a file of its own.",
    )
    recorded.table.refuse_any(
        rows[(np.abs(np.hstack([duties, commands])[rows]) > 1).any(axis=1)],
        "a duty lies outside -1 to 1; mend or delete the line.",
    )
    if rig.calibrated:
        _check_scales(path, rig, positions[rows], recorded.stacked(layout.counts)[rows])

    period_ms = max(1, round(1000 * float(np.median(steps_s / steps))))
    replies_ms = np.where((replies_ms >= 0) & (replies_ms < 256), replies_ms, np.nan)
    segments = []
    for run in unbroken(time_s[rows], breaks=np.diff(rows) > 1):
        r = rows[run]
        times_s = time_s[r]
        arrivals_s = times_s + reply_delays_ms(ticks[r], replies_ms[r], period_ms) / 1000
        grid_s = milliseconds(times_s[0], times_s[-1])
        slewed = [
            _slewed(grid_s, arrivals_s, commands[r, m], duties[r[0], m], motor.max_slew_per_s)
            for m, motor in enumerate(rig.settings.motors.values())
        ]
        segments.append(
            _on_time(Segment(times_s, positions[r], np.column_stack(slewed), times_s[0]), rig)
        )
    units = {**layout.units, **dict.fromkeys(layout.motors, "duty")}
    measured_ms = replies_ms[rows][np.isfinite(replies_ms[rows])]
    delays_s, virtual = (measured_ms + 1) / 1000, bool(recorded.virtual)
    return Log(path, segments, units, own=True, link_delays_s=delays_s, virtual=virtual)


def _on_time(segment: Segment, rig: Rig) -> Segment:
    """With each late sensor's readings at the moments that they are of."""
    positions, time_s = segment.positions.copy(), segment.time_s
    for j, joint in enumerate(rig.settings.joints.values()):
        lag_s = (
            joint.distance_sensor.lag_s
            if joint.distance_sensor
            else IMU_LAG_S * bool(joint.mpu6050)
        )
        lag_s -= FOLLOWING_S * bool(rig.settings.servos)  # of the model's beam behind its count
        if lag_s:
            positions[:, j] = np.interp(time_s + lag_s, time_s, positions[:, j])
    return replace(segment, positions=positions)


def _check_scales(path: Path, rig: Rig, positions: Floats, counts: Floats) -> None:
    for j, (name, joint) in enumerate(rig.settings.joints.items()):
        if joint.duty:  # whose scale follows its motor's fitted speed
            continue
        moves, steps = np.diff(positions[:, j]), np.diff(counts[:, j])
        moved = (np.abs(steps) > 2) & (moves != 0)
        scale = np.median(steps[moved] / moves[moved]) if moved.any() else joint.counts_per_unit
        if abs(scale / joint.counts_per_unit - 1) > STALE_SHARE:
            raise BadInput(
                f"{path} was recorded with another scale for {name} than the rig has now; "
                "make a new recording with `poise record`."
            )


def reply_delays_ms(ticks: Floats, replies_ms: Floats, period_ms: int) -> Floats:
    """From each tick until its answer took effect; NaN where the answer was lost."""
    replied = np.isfinite(replies_ms)
    if not replied.any():
        return np.zeros(len(ticks))  # the fitted delay then stands for all of it
    usual_ms = float(np.median(replies_ms[replied]))
    # A reply is reported by the first state after it came. If that was lost, it probably came.
    silent = np.isin(ticks + 1 + usual_ms // period_ms, ticks[~replied])
    delays_ms = np.where(silent, np.nan, usual_ms)
    answered = ticks[replied] - 1 - replies_ms[replied] // period_ms
    found = np.isin(answered, ticks)
    delays_ms[np.searchsorted(ticks, answered[found])] = replies_ms[replied][found]
    return delays_ms + 1  # the board acts in the millisecond after it has heard


def _slewed(
    grid_s: Floats, arrivals_s: Floats, targets: Floats, duty: float, slew_per_s: float
) -> Floats:
    came = np.isfinite(arrivals_s) & np.isfinite(targets)
    firsts = np.maximum.accumulate(np.searchsorted(grid_s, arrivals_s[came]))
    duties = np.full(len(grid_s), duty)
    for first, end, target in zip(firsts, [*firsts[1:], len(grid_s)], targets[came], strict=False):
        if end > first:
            most = np.arange(1, end - first + 1) * slew_per_s / 1000
            # Rounded as the board's thousandths are, so that zero is exactly zero and brakes.
            duties[first:end] = np.round(duty + np.clip(target - duty, -most, most), 3)
            duty = duties[end - 1]
    return duties
