"""`poise identify` from Python: reads the logs, fits, and writes the estimates and the report."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from calibration.identification.description import estimate_rows, guessed_units, notes_on
from calibration.identification.fit.pipeline import FitResult, fit_logs
from calibration.identification.fit.ranges import ranges_of
from calibration.identification.logs.log import MAX_LOG_S, Log
from calibration.identification.logs.reader import read_log
from runtime.rig import Rig, identified
from runtime.rig.identified import IDENTIFIED_FILE, FittedMotor, Identified
from runtime.rig.loader import as_real, load_layers, refuse_virtual_in
from runtime.rig.templates import TEMPLATES, copy_template
from runtime.sinks import LOG, Sink
from runtime.ui.html import Shown, framed
from runtime.util import BadInput, write_atomically

MAX_LOGS = 100
HORIZONS_S = (0.01, 600)
GOOD_REPORT, POOR_REPORT = "identification.html", "identification-poor.html"
PROGRESS_EVERY_S = 3.0

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Identification(Shown):
    good: bool
    test_rms: dict[str, float]  # by joint, in metres or radians
    units: dict[str, str]
    horizon_s: float
    unexplained: dict[str, float]  # by joint: the share of its motion that the model misses
    delay_s: float | None  # from a sample until its answer acts; None if no motor was driven
    problems: list[str]  # why the fit is poor
    notes: list[str]  # how the logs were read
    report: Path
    identified: Path | None  # written only for a good fit
    guessed_units: dict[str, str] = field(default_factory=dict)  # as --units would state them

    def summary(self) -> str:
        if self.identified and self.guessed_units:
            ending = f"State the units before you rely on {self.identified}. See"
        elif self.identified:
            ending = f"Wrote {self.identified}, for `poise train {self.identified.parent}`, and"
        else:
            ending = f"{IDENTIFIED_FILE} was not written. See"
        return "\n".join([*self.notes, _verdict(self), *self.problems, f"{ending} {self.report}."])

    def _repr_html_(self) -> str:
        return super()._repr_html_() + framed(self.report)


def _verdict(found: Identification) -> str:
    errors = ", ".join(f"{n} {rms:.3g} {found.units[n]}" for n, rms in found.test_rms.items())
    verdict = "Good fit" if found.good else "Poor fit"
    if found.good and found.guessed_units:
        verdict = "The model fits, but with guessed units"
    return f"{verdict}. RMS error over {found.horizon_s:g} s on held-out data: {errors}."


def identify(
    rig_folder: AnyPath,
    logs: Sequence[AnyPath],
    test: AnyPath | None = None,
    *,
    horizon_s: float | None = None,
    columns: Mapping[str, str] | None = None,
    rate_hz: float | None = None,
    from_s: float | None = None,
    to_s: float | None = None,
    units: Mapping[str, str] | None = None,
    sink: Sink = LOG,
) -> Identification:
    """Fits the rig to the logs, and tests it on `test`, or else on a part of them held out.

    A good fit is written to identified.json beside rig.toml. For a template, that is in a copy
    of it under runs/.
    """
    if not 0 < len(logs) <= MAX_LOGS:
        raise BadInput(f"Give from 1 to {MAX_LOGS} logs.")
    if horizon_s is not None and not HORIZONS_S[0] <= horizon_s <= HORIZONS_S[1]:
        raise BadInput(f"--horizon must be from {HORIZONS_S[0]} to {HORIZONS_S[1]} seconds.")
    rig = load_layers(rig_folder, calibration=True, identification=False)
    say = _progress(sink)
    read: list[Log] = []
    for path in (*logs, *([] if test is None else [test])):
        say("Reading")
        read.append(read_log(Path(path), rig, columns, rate_hz, from_s, to_s, units))
        _check_together(read)
    tested = None if test is None else read.pop()
    if tested and any(tested.path.samefile(log.path) for log in read):
        raise BadInput(f"{test} is among the logs to fit; test on another, or leave out --test.")
    folder = _results_folder(rig)
    if read[0].virtual:
        refuse_virtual_in(folder)
    else:
        rig = as_real(rig)
    return identify_logs(rig, read, folder, tested, horizon_s, say, sink)


def identify_logs(
    rig: Rig,
    logs: Sequence[Log],
    folder: Path,
    test: Log | None = None,
    horizon_s: float | None = None,
    say: Callable[[str], None] = lambda stage: None,
    sink: Sink = LOG,
) -> Identification:
    """Writes the report, and a good fit's estimates, to `folder`."""
    whole = replace(
        logs[0],
        segments=[segment for log in logs for segment in log.segments],
        virtual=any(log.virtual for log in logs),
        glitches=sum(log.glitches for log in logs),
        notes=list(dict.fromkeys(n for log in (*logs, *filter(None, [test])) for n in log.notes)),
        link_delays_s=np.concatenate([log.link_delays_s for log in logs]),
    )
    fit_result = fit_logs(rig, whole, test, horizon_s, say)
    from calibration.identification.report import predictions  # matplotlib is slow to import

    found = _written(rig, fit_result, folder, [log.path.name for log in logs], test)
    sink.on_fit(_verdict(found), predictions(fit_result.trial, rig.settings, end_to_end=True))
    return found


def _check_together(logs: list[Log]) -> None:
    first, last = logs[0], logs[-1]
    if first.virtual != last.virtual:
        virtual, real = (first, last) if first.virtual else (last, first)
        raise BadInput(f"{virtual.path} is of a virtual rig and {real.path} is not; leave one out.")
    if (first.own, first.units) != (last.own, last.units):
        raise BadInput(
            f"{last.path} has other columns or units than {first.path}; give logs of one kind."
        )
    if sum(segment.seconds for log in logs for segment in log.segments) > MAX_LOG_S:
        raise BadInput(f"The logs hold over {MAX_LOG_S // 3600} hours; a few minutes are plenty.")


def _results_folder(rig: Rig) -> Path:
    folder = Path(rig.folder or rig.name)
    if folder.is_relative_to(TEMPLATES.resolve()):
        return _copy_of_template(folder)
    if not os.access(folder, os.W_OK):
        raise BadInput(f"Cannot write to {folder}, where the results go; use a copy of it.")
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _copy_of_template(template: Path) -> Path:
    usable = os.access(".", os.W_OK) and not Path.cwd().is_relative_to(TEMPLATES.resolve())
    folder = Path("runs" if usable else tempfile.mkdtemp()) / f"identify-{template.name}"
    copy_template(template.name, folder, keep_equal=True)
    return folder


def _written(
    rig: Rig, fit_result: FitResult, folder: Path, logs: list[str], test: Log | None
) -> Identification:
    from calibration.identification.report import report_html  # matplotlib is slow to import

    log, fit, joints = fit_result.log, fit_result.fit, rig.settings.joints
    good, link_s = not fit_result.problems, log.link_delays_s
    delay_s = fit.candidate.delay_s + (float(np.median(link_s)) if len(link_s) else 0.0)
    logged = [(j, name) for j, name in enumerate(joints) if fit_result.trial.logged[j]]
    result = Identification(
        good=good,
        test_rms={name: float(fit_result.trial.rms[j]) for j, name in logged},
        units={name: joint.unit for name, joint in joints.items()},
        horizon_s=fit_result.horizon_s,
        unexplained={name: float(fit_result.judged.unexplained[j]) for j, name in logged},
        delay_s=delay_s if fit.parameters.freedom.motors else None,
        problems=fit_result.problems,
        notes=list(notes_on(fit_result)),
        report=folder / (GOOD_REPORT if good else POOR_REPORT),
        identified=folder / IDENTIFIED_FILE if good else None,
        guessed_units=guessed_units(fit_result),
    )
    fitted = fit.candidate.rig
    assert fitted.physics is not None
    estimates = Identified(
        format=identified.IDENTIFIED_FORMAT,
        basis=identified.basis_of(rig),
        physics=fitted.physics,
        motors={
            name: msgspec.convert(fitted.settings.motors[name], FittedMotor, from_attributes=True)
            for name in fit.parameters.freedom.motors
        },
        randomise=ranges_of(fit, link_s, log.own),
        fit={"logs": logs, "test": test and test.path.name}
        | {key: getattr(result, key) for key in ("horizon_s", "test_rms", "delay_s", "notes")},
        virtual=log.virtual,
    )
    rows = estimate_rows(fit, result.delay_s)
    write_atomically(result.report, report_html(rig, fit_result, estimates, rows))
    if result.identified:
        text = json.dumps(msgspec.to_builtins(estimates), indent=2)
        write_atomically(result.identified, text + "\n")
        (folder / POOR_REPORT).unlink(missing_ok=True)
    return result


def _progress(sink: Sink) -> Callable[[str], None]:
    """Reports each stage as it begins, and again every few seconds."""
    started_s = time.perf_counter()
    said, said_s = "", started_s

    def say(stage: str) -> None:
        nonlocal said, said_s
        now_s = time.perf_counter()
        if stage != said or now_s - said_s > PROGRESS_EVERY_S:
            said, said_s = stage, now_s
            sink.on_message(f"{now_s - started_s:5.1f} s  {stage}")

    return say
