"""A calibration from its first step to its file, which is written only if every step succeeds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from calibration.procedure.calibrator import Calibrator
from calibration.procedure.steps import steps_for
from runtime.control.session import Session
from runtime.link.ports import is_real, open_port
from runtime.rig import Rig
from runtime.rig.calibration import CALIBRATION_FILE, CALIBRATION_FORMAT, Calibration, parts_of
from runtime.rig.loader import is_from_virtual, load_layers, read_calibration, refuse_virtual_in
from runtime.rig.templates import TEMPLATES
from runtime.robot.operator import Operator
from runtime.sinks import Sink
from runtime.ui.html import Shown
from runtime.util import BadInput, write_atomically
from runtime.util.files import check_writable


@dataclass(frozen=True)
class CalibrationResult(Shown):
    calibration: Path
    complete: bool  # every direction and scale is known, so `run` will take the rig
    steps: dict[str, Any]
    warnings: list[str]
    rig_seconds: float

    def summary(self) -> str:
        rest = "" if self.complete else " Steps that find scales and directions are still needed."
        return f"Wrote {self.calibration}.{rest}"


def own_rig(name: str | Path) -> Rig:
    """The rig as its user wrote it, in a folder where measurements can be kept."""
    rig = load_layers(name, calibration=False, identification=False)
    if Path(rig.folder or "").parent == TEMPLATES.resolve():
        raise BadInput(
            f"{name} is a template, and a calibration belongs to one physical rig.\n"
            f"Make a folder for it with `poise init my_rig --template {rig.name}`."
        )
    return rig


def calibrate(
    rig_name: str,
    port: str | None,
    only: str | None,
    sink: Sink,
    operator: Operator | None,
    confirm: bool,
) -> CalibrationResult:
    rig, known = own_rig(rig_name), None
    if only and only not in (steps := steps_for(rig.settings)):
        raise BadInput(f"The rig {rig.name} has no step {only!r}; choose from {', '.join(steps)}.")
    # A whole calibration reads no earlier one, so that it can replace one that is damaged.
    # And one step adds only to a calibration of the same kind of rig, real or virtual.
    if (
        only
        and calibration_path(rig).exists()
        and is_from_virtual(calibration_path(rig)) != is_real(port)
    ):
        known = read_calibration(calibration_path(rig), rig.settings)
    session = Session(rig, open_port(port, rig), sink, operator, confirm)
    with session.connected():
        return run_steps(session, rig, known, only)


def run_steps(
    session: Session, rig: Rig, known: Calibration | None = None, only: str | None = None
) -> CalibrationResult:
    """Leaves the session's robot running on the new calibration."""
    check_writable(calibration_path(rig))
    if session.virtual:
        refuse_virtual_in(calibration_path(rig).parent)
    known = known or Calibration(CALIBRATION_FORMAT, parts=parts_of(rig.settings))
    known = replace(known, virtual=session.virtual)
    calibrator, found = Calibrator(session, rig, known), {}
    session.robot.phase = "calibrate"
    steps = steps_for(rig.settings)
    names = [only] if only else [name for name in steps if name != "board"]
    # A board on the Arduino port proves itself before any step can move a motor.
    for name in dict.fromkeys(["board"] * bool(rig.settings.board.fqbn) + names):
        found[name], text = steps[name](calibrator)
        session.sink.on_message(f"{name}: {text}.")
    calibration = replace(calibrator.calibration, steps=known.steps | found)
    write_calibration(rig, calibration)
    complete, rig_s = calibration.covers(rig.settings), round(session.robot.busy_s, 2)
    return CalibrationResult(calibration_path(rig), complete, found, calibrator.warnings, rig_s)


def write_calibration(rig: Rig, calibration: Calibration) -> None:
    text = msgspec.json.encode(replace(calibration, format=CALIBRATION_FORMAT))
    write_atomically(calibration_path(rig), msgspec.json.format(text) + b"\n")


def calibration_path(rig: Rig) -> Path:
    return Path(rig.folder or "") / CALIBRATION_FILE
