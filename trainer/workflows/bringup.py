"""From an unknown rig to a policy tried on it: calibrate, record, identify, train, try."""

import hashlib
import tomllib
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from calibration.excitation import enough_s, record_on
from calibration.identification.identify import identify
from calibration.measurements.slips import has_slipped
from calibration.procedure.adjustments import (
    allow_reversals,
    ease_steppers,
    follow_chatter,
    follow_upright,
)
from calibration.procedure.calibrate import own_rig, run_steps
from runtime.config import checked, read_json
from runtime.control.episode import LOST_STEPS, RunResult
from runtime.control.run import PolicyRun
from runtime.control.session import Session
from runtime.faults import RigFault
from runtime.link.ports import PORT_ERRORS, Port, is_real, open_port
from runtime.motion import homing, recovery
from runtime.motion.anti_sway import Swing, damp_sway
from runtime.policy.file import Policy, metadata_of
from runtime.recording.reader import Recording
from runtime.recording.writer import set_aside
from runtime.rig import Rig, load_rig
from runtime.rig.calibration import CALIBRATION_FILE
from runtime.rig.identified import IDENTIFIED_FILE
from runtime.rig.loader import is_from_virtual, load_layers, refuse_virtual_in
from runtime.robot.operator import Operator
from runtime.robot.robot import Robot
from runtime.sinks import LOG, Sink
from runtime.ui.html import Shown
from runtime.util import MIB, BadInput, Failure, read_text, write_atomically
from runtime.util.files import check_writable
from sim.physics.swings import swings_of
from trainer.checks.stall import safe_breakaways
from trainer.designing.design import design, is_designed
from trainer.evaluation.episodes import GOOD_RATE
from trainer.training.checkpoint import locked
from trainer.training.train import USUAL_STEPS, train_for_trial
from trainer.training.warm_start import warm_start

JOURNAL_FORMAT = 2
HARDWARE = ("board", "joints", "motors")
# A design is for the fitted rig itself, which is likelier than those at the ends of the ranges.
WORTH_TRYING_RATES = {"learned": 0.8, "designed": 0.5}
RUN_FILES = "checkpoint.pt", "policy.onnx", "progress.csv"
TRIAL_S, HELD_S, MAX_TRIALS = 10.0, 5.0, 3
WIDE_SWING_RAD = 1.2  # from side to side: more than homing itself causes


class BringupJournal(msgspec.Struct):
    """What bringup.json holds: for each finished stage, a digest of all that it rested on."""

    format: int = JOURNAL_FORMAT
    done: dict[str, str] = {}
    training: str | None = None  # that of the checkpoint, which may be unfinished
    virtual: dict[str, bool] = {}  # whether each finished stage rested on a virtual rig


@dataclass
class BringupResult(Shown):
    passed: bool = False
    stage: str = "calibrate"  # the last that was begun
    error: str | None = None
    fault: str | None = None
    rig_seconds: float = 0.0  # of this call, leaving out waits for the operator
    test_rms: dict[str, float] | None = None
    success_rate: float | None = None
    upright_s: float | None = None
    policy: Path | None = None
    trials: int = 0
    designed: bool = False  # and not learned

    def summary(self) -> str:
        if not self.passed:
            return f"Stopped at `{self.stage}`. Run the same command again to go on from there."
        return (
            f"The rig held its goal for the last {self.upright_s:.1f} s of the trial, after "
            f"{self.rig_seconds:.0f} s of motion in all.\nThe policy is {self.policy}; "
            "start it again with `poise run`."
        )


class Bringup:
    def __init__(
        self,
        rig: str,
        port: str | None,
        out: Path,
        sink: Sink = LOG,
        operator: Operator | None = None,
        confirm: bool = False,
        controller: str | None = None,
    ) -> None:
        # A virtual port is given the rig as written, so that it stays one rig through every stage.
        self._rig, self._port, self._out = own_rig(rig), port, out
        self._rig.task_name(None)
        self._folder = Path(self._rig.folder or "")
        self._sink, self._operator, self._confirm = sink, operator, confirm
        self._controller = controller
        self._log = out / "excitation.csv"
        self._journal = _read_journal(out)
        self._result = BringupResult()
        self._open_port = ExitStack()
        self._homed: tuple[Port, Robot] | None = None  # from the recording until the first trial

    def run(self) -> BringupResult:
        """A stage that fails ends it with a result all the same; only bad input is raised."""
        result = self._result
        try:
            check_writable(self._out / "bringup.json")
            with locked(self._out), self._open_port:
                self._measure()
                self._identify()
                self._train()
                self._try_until_passed()
        except KeyboardInterrupt:
            result.error = "Interrupted."
        except (Failure, RigFault) as error:
            result.error, result.fault = str(error), getattr(error, "name", None)
        result.rig_seconds = round(result.rig_seconds, 1)
        return result

    def _measure(self) -> None:
        """Calibrates and records on one connection, and keeps the port open for the trial.

        The board then goes on counting, with its motors off, so the ends are found only once.
        """
        rig, calibrated = self._rig, self._is_done("calibrate")
        if calibrated and self._is_done("record"):
            return
        if not is_real(self._port):
            refuse_virtual_in(self._folder)
            if not all(map(self._journal.virtual.get, self._journal.done)):
                raise BadInput(f"{self._out} holds a real rig's bringup; choose another --out.")
        if calibrated:
            rig = load_layers(self._folder, calibration=True, identification=False)
        port = open_port(self._port, self._rig)
        self._open_port.callback(port.close)
        session = Session(rig, port, self._sink, self._operator, self._confirm, keep_port=True)
        try:
            with session.connected():
                if not calibrated:
                    self._begin("calibrate")
                    run_steps(session, rig)
                    self._finish("calibrate")
                self._begin("record")
                record_on(session, self._log, enough_s(rig.settings))
        finally:
            self._result.rig_seconds += session.rig_s
        self._confirm = False
        if session.robot.lasting_ends:
            self._homed = port, session.robot
        else:
            self._open_port.close()
        self._finish("record")

    def _identify(self) -> None:
        if self._is_done("identify"):
            return
        self._begin("identify")
        found = identify(self._folder, [self._log], sink=self._sink)
        self._result.test_rms = found.test_rms
        self._sink.on_message(found.summary())
        if not found.good:
            del self._journal.done["record"]  # whatever is mended, the old motion may not show it
            self._save_journal()
            raise Failure(f"The fit is poor, so nothing is trained; see {found.report}.")
        self._finish("identify")

    def _train(self, again: bool = False) -> None:
        self._begin("train")
        rig, result = load_rig(self._folder), self._result
        allow_reversals(rig, safe_breakaways(rig), self._sink)
        journal, basis = self._journal, self._basis("train")
        if again or journal.training != basis:
            earlier, *_ = [set_aside(self._out / name) for name in RUN_FILES]
            if again and earlier:
                warm_start(earlier, load_rig(self._folder), {"seed": result.trials}, self._out)
            journal.training = basis
            self._save_journal()
        if is_designed(self._out):  # for the rig as it now is
            rate = metadata_of(Policy(self._out)).evaluation["success_rate"]
        elif self._controller or (result.designed and again):
            rate = self._design()
        else:
            rate = (not again and self._design_first(rig)) or self._learn()
        result.policy, result.success_rate = self._out / "policy.onnx", rate
        result.designed = is_designed(self._out)
        if rate < WORTH_TRYING_RATES["designed" if result.designed else "learned"]:
            remedy = "leave out --controller" if self._controller else "try `poise train --resume`"
            raise Failure(
                f"The policy succeeds on only {rate:.0%} of simulated rigs, so it is not tried.\n"
                f"Is the motor too weak? If not, {remedy}."
            )

    def _design(self) -> float:
        seed, controller = self._result.trials, self._controller or "lqg"
        designed = design(self._folder, self._out, controller, seed=seed, sink=self._sink)
        self._sink.on_message(designed.summary())
        return designed.success_rate

    def _design_first(self, rig: Rig) -> float | None:
        """Such a rig has nothing to swing up, and its sensors need a filter's memory."""
        held_links = rig.settings.links and rig.task(None).held
        is_linear = rig.settings.imu or rig.settings.balls or held_links
        if not is_linear or (self._out / "checkpoint.pt").exists():
            return None
        reason = "This rig stays near its goal, so an LQG is designed first."
        return self._design_instead(reason, WORTH_TRYING_RATES["learned"])

    def _learn(self) -> float:
        """Someone is waiting, so a design that is good takes the place of slow learning."""
        first = train_for_trial(self._folder, self._out, self._sink, budgets=[USUAL_STEPS])
        if (rate := first.success_rate or 0.0) >= GOOD_RATE:
            return rate
        if designed := self._design_instead(f"Learning is slow on this rig{_AS_WELL}"):
            return designed
        further = train_for_trial(self._folder, self._out, self._sink, budgets=[2 * USUAL_STEPS])
        return further.success_rate or 0.0

    def _design_instead(self, reason: str, least_rate: float = GOOD_RATE) -> float | None:
        """If an LQG is good, puts it in the learned policy's place, and gives its rate."""
        self._sink.on_message(reason)
        with suppress(BadInput, Failure), TemporaryDirectory(dir=self._out) as folder:
            if (designed := design(self._folder, Path(folder))).success_rate >= least_rate:
                for name in RUN_FILES:
                    set_aside(self._out / name)
                designed.policy.replace(self._out / "policy.onnx")
                self._sink.on_message(
                    f"It succeeds on {designed.success_rate:.0%} of simulated rigs, and is the one "
                    "that is tried."
                )
                return designed.success_rate
        return None

    def _try_until_passed(self) -> None:
        """A trial that misses shows the rig as the policy drives it, so the next learns from it."""
        result, log, logs = self._result, self._out / "trial.csv", [self._log]
        while True:
            outcome = self._try(log)
            chattered = follow_chatter(load_rig(self._folder), log, self._sink)
            stalled = chattered and outcome.fault == "stall" and result.trials < MAX_TRIALS
            if outcome.fault not in (None, "too_many_resets") and not stalled:
                return
            follow_upright(load_rig(self._folder), log, self._sink)
            self._journal.training = self._basis("train")  # a better zero needs no other policy
            self._save_journal()
            lost_steps = LOST_STEPS in outcome.resets or (
                result.trials < MAX_TRIALS
                and has_slipped(load_rig(self._folder).settings, Recording(log))
            )
            if result.passed and not lost_steps:
                return
            if result.trials == MAX_TRIALS:
                missed = f"The trial missed its goal {MAX_TRIALS} times. {outcome.summary()}"
                raise RigFault(outcome.fault) if outcome.fault else Failure(f"{missed}\nSee {log}.")
            verdict = "held, but its pole shows lost steps" if result.passed else "missed its goal"
            self._sink.on_message(f"The trial {verdict}. {outcome.summary()}")
            result.passed = False
            missed_log = set_aside(log) or log
            if stalled:  # through no fault of the policy's
                continue
            if lost_steps:
                ease_steppers(load_rig(self._folder), self._sink)
                logs.clear()  # their duties stand for other accelerations
            # A stepper may have slipped unseen. A design asks for less than a policy learns to.
            is_hard = self._rig.settings.steppers and not result.designed
            if is_hard and self._design_instead(f"A stepper needs a gentle swing-up{_AS_WELL}"):
                self._journal.training = self._basis("train")
                self._save_journal()
                self._train()
                continue
            if not lost_steps:
                logs.append(missed_log)
                self._identify_again(logs)
            self._train(again=True)

    def _identify_again(self, logs: list[Path]) -> None:
        self._begin("identify")
        found = identify(self._folder, logs, sink=self._sink)
        if found.good:  # else the earlier fit stands
            self._result.test_rms = found.test_rms
            self._sink.on_message(found.summary())
            self._finish("identify")

    def _try(self, log: Path) -> RunResult:
        self._begin("trial")
        result, rig = self._result, load_rig(self._folder)
        trial = PolicyRun(Policy(self._out), rig, self._sink, seconds=TRIAL_S, log=log)
        session = self._trial_session(rig)
        # A design swings up from rest. A learned policy makes use of any swing.
        swings = swings_of(rig) if result.designed and not rig.task(None).held else []
        outcome = trial.complete(session, lambda: _calm_after_recording(session, swings))
        self._confirm, result.trials = False, result.trials + 1
        result.rig_seconds += outcome.rig_seconds
        result.fault, result.error = outcome.fault, outcome.error
        result.upright_s = outcome.upright_s
        if outcome.interrupted:
            raise KeyboardInterrupt
        sound = not outcome.fault and LOST_STEPS not in outcome.resets
        result.passed = sound and outcome.upright_s >= HELD_S
        return outcome

    def _trial_session(self, rig: Rig) -> Session:
        if self._homed:
            (port, earlier), self._homed = self._homed, None
            with suppress(*PORT_ERRORS):  # it may have been unplugged meanwhile
                port.read(wait=False)
                return Session(rig, port, self._sink, self._operator, earlier=earlier)
        self._open_port.close()
        port = open_port(self._port, self._rig)
        return Session(rig, port, self._sink, self._operator, self._confirm)

    def _begin(self, stage: str) -> None:
        self._result.stage = stage
        self._sink.on_stage(stage)
        self._sink.on_message(
            _ANNOUNCEMENTS["design" if stage == "train" and self._controller else stage]
        )

    def _is_done(self, stage: str) -> bool:
        virtual = self._journal.virtual.get(stage, False)
        if virtual != self._is_virtual() or (virtual and is_real(self._port)):
            return False
        with suppress(BadInput):  # its file is gone or damaged, so it has to be done again
            return self._journal.done.get(stage) == self._basis(stage)
        return False

    def _finish(self, stage: str) -> None:
        self._journal.done[stage] = self._basis(stage)
        self._journal.virtual[stage] = self._is_virtual()
        self._save_journal()

    def _is_virtual(self) -> bool:
        """The calibration speaks for every stage, as a rig folder never mixes the two kinds."""
        return is_from_virtual(self._folder / CALIBRATION_FILE)

    def _basis(self, stage: str) -> str:
        """A stage is done again once anything that it rested on has changed.

        It digests the files' own contents, which no later release's new defaults will alter.
        """
        toml = tomllib.loads(read_text(self._folder / "rig.toml", MIB))
        parts: list[object] = [table for key, table in toml.items() if key.lower() in HARDWARE]
        calibration = read_text(self._folder / CALIBRATION_FILE, MIB)
        if stage != "calibrate":
            rig = load_layers(self._folder, calibration=True, identification=False)
            parts += [(j.counts_per_unit, j.sensor.reversed) for j in rig.settings.joints.values()]
            parts += [read_text(self._log, 64 * MIB)]
        if stage in ("identify", "train"):
            parts += [self._rig.model_xml, read_text(self._folder / IDENTIFIED_FILE, MIB)]
        if stage == "train":
            parts += [toml, calibration, *filter(None, [self._controller])]
        return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]

    def _save_journal(self) -> None:
        self._journal.format = JOURNAL_FORMAT
        write_atomically(self._out / "bringup.json", msgspec.json.encode(self._journal) + b"\n")


_AS_WELL = ", so an LQG is designed as well."
_ANNOUNCEMENTS = {
    "calibrate": "1/5 Calibrating.",
    "record": "2/5 Recording.",
    "identify": "3/5 Identifying.",
    "train": "4/5 Training. Stay clear: the trial starts by itself when this ends.",
    "design": "4/5 Designing. Stay clear: the trial starts by itself when this ends.",
    "trial": "5/5 Trying the policy on the rig.",
}


def _calm_after_recording(session: Session, swings: list[Swing]) -> None:
    """The pole may still swing widely, and a design would spend the trial's time on calming it."""
    robot = session.robot
    if not robot.inherited_ends:
        return
    for swing in swings:
        homing.home(robot, session.operator)
        if robot.span(swing.joint) > WIDE_SWING_RAD * robot.joints[swing.joint].counts_per_unit:
            damp_sway(robot, swing)
            recovery.halt(robot, check_encoders=False, wait_s=0.0)
            recovery.recover(robot, check_zeros=False)


def _read_journal(out: Path) -> BringupJournal:
    path = out / "bringup.json"
    if not path.exists():
        if (out / "checkpoint.pt").exists() or (out / "policy.onnx").exists():
            raise BadInput(f"{out} holds a run that is no bringup's; choose another folder.")
        return BringupJournal()
    return checked(path, read_json(path), BringupJournal, JOURNAL_FORMAT)
