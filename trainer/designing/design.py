"""`poise design`: a classical controller for a rig, as an ordinary policy file."""

import importlib
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from msgspec import UNSET
from msgspec.structs import replace

from runtime.policy.file import Policy, metadata_of
from runtime.rig import Rig, load_rig
from runtime.signals.spec import spec_of
from runtime.sinks import LOG, Sink
from runtime.ui.html import Shown
from runtime.util import BadInput, Failure, write_atomically
from runtime.util.files import check_writable
from sim.physics.linearisation import format_pole
from trainer.checks.stall import false_stalls
from trainer.designing import CONTROLLER_NAMES
from trainer.designing.compensator import (
    Compensator,
    LoopMargins,
    closed_loop,
    closed_loop_poles,
    is_stable,
    loop_margins,
)
from trainer.designing.integers import integers_of
from trainer.designing.law import law_graph
from trainer.designing.plant import DesignPlant
from trainer.designing.swing_up import SwingUp, needs_swing_up
from trainer.designing.tuning import tuning_for
from trainer.designing.wishes import Wishes
from trainer.evaluation.drift_model import fit_drift_models
from trainer.evaluation.episodes import (
    FINAL_EPISODES,
    GOOD_RATE,
    Stream,
    evaluator_for,
    final_scores,
)
from trainer.evaluation.formatting import text_table
from trainer.evaluation.scores import Scores
from trainer.evaluation.stillness import Stillness, stillness_of
from trainer.exporting.policy_files import policy_file

SHOWN_POLES, TRIAL_EPISODES = 4, 48


@dataclass(frozen=True)
class DesignResult(Shown):
    policy: Path
    controller: str
    passed: bool
    motors: list[str]
    gains: dict[str, list[float]]  # by what each multiplies, for each motor
    closed_loop_poles: list[tuple[float, float]]  # in 1/s: the real and the imaginary part
    margins: LoopMargins
    swing_up_s: float | None  # as it is planned
    success_rate: float
    failures: dict[str, int]
    stillness: Stillness | None
    units: dict[str, str]  # of each joint

    def summary(self) -> str:
        rows = [
            {"Gain": name} | {m: f"{gain:.4g}" for m, gain in zip(self.motors, gains, strict=True)}
            for name, gains in self.gains.items()
        ]
        upper = [format_pole(complex(*pole)) for pole in self.closed_loop_poles if pole[1] >= 0]
        margins, failures = (
            self.margins,
            ", ".join(f"{n} {why}" for why, n in self.failures.items()),
        )
        lines = [
            text_table(rows) + "\n",
            f"Slowest poles of the loop, in 1/s: {', '.join(upper[:SHOWN_POLES])}",
            f"Margins: gain -{margins.gain_down_db:.1f} to +{margins.gain_up_db:.1f} dB, phase "
            f"{margins.phase_deg:.0f} degrees, delay {1000 * margins.delay_s:.0f} ms",
            f"{self.success_rate:.1%} success on {FINAL_EPISODES} randomised simulated rigs"
            + (f" (failures: {failures})." if failures else "."),
        ]
        if self.swing_up_s:
            lines.insert(-1, f"The swing-up takes {self.swing_up_s:.1f} s.")
        if self.stillness:
            lines.append(f"At rest: {self.stillness.summary(self.units)}.")
        if not self.passed:
            lines.append(
                f"That is under {GOOD_RATE:.0%}. One fixed gain suits a narrow range of rigs, so "
                "identify yours first. Or try other weights, or `poise train`."
            )
        return "\n".join([*lines, f"Wrote {self.policy}."])


def design(
    rig: str | Path | Rig,
    out: Path,
    controller: str = "lqg",
    task: str | None = None,
    wishes: Wishes | None = None,
    seed: int = 0,
    sink: Sink = LOG,
) -> DesignResult:
    """It replaces an earlier design in `out`, but never a trained policy."""
    rig, path = load_rig(rig), out / "policy.onnx"
    rig = _at_every_tick(rig, task := rig.task_name(task))
    if (path.exists() or (out / "checkpoint.pt").exists()) and not is_designed(out):
        raise BadInput(f"{out} holds a trained policy; choose another folder.")
    plant, spec = DesignPlant(rig, task), spec_of(rig.settings, rig.task(task))
    tuning = tuning_for(plant)
    module = importlib.import_module(f"trainer.designing.{controller}")
    compensator: Compensator = module.design(plant, wishes or Wishes(), tuning)
    poles = closed_loop_poles(plant, compensator)
    if not is_stable(closed_loop(plant, compensator)):
        raise Failure(
            f"With these gains and a delay of {1000 * plant.linear.delay_s:.0f} ms, the loop is "
            f"unstable: it has the pole {format_pole(poles[0])} 1/s. No policy was written.\n"
            "Check the gains' signs and order against `poise model`, or ask for a slower loop."
        )
    check_writable(path)
    for warning in false_stalls(rig):
        sink.on_warning(f"{warning}.")

    graph_of, swing, swing_up_s = partial(law_graph, plant, spec, compensator, tuning), None, None
    if needs_swing_up(plant):
        sink.on_message("Optimising the swing-up.")
        swing_up = SwingUp(plant, task)
        tables = {each.seconds: swing_up.table(each) for each in swing_up.trajectories()}
        graphs = {seconds: graph_of(swing_up.catch(table)) for seconds, table in tables.items()}
        # Of those that do best, the quickest.
        swing_up_s = max(sorted(graphs), key=lambda s: _trial_rate(graphs[s], rig, task, seed))
        graph, swing = graphs[swing_up_s], (swing_up, tables[swing_up_s])
    else:
        graph = graph_of(None)
    evaluator = evaluator_for(graph, rig, task)
    final, stillness = final_scores([evaluator]), stillness_of(evaluator)
    passed, margins = final.success_rate >= GOOD_RATE, loop_margins(plant, compensator)
    gains = {name: np.round(each, 8).tolist() for name, each in compensator.gains.items()}
    swing_up_s = swing_up_s and round(swing_up_s, 2)
    settings = {"gains": gains, "swing_up_s": swing_up_s, "margins": asdict(margins)}
    provenance = {"algorithm": controller, "seed": seed, "steps": 0, "settings": settings}
    integers = integers_of(plant, compensator, tuning, swing) or UNSET
    extras: dict[str, Any] = {"motion": fit_drift_models([evaluator]), "designed": integers}
    write_atomically(
        path, policy_file(graph, rig, task, final.stored(passed), provenance, **extras)
    )
    return DesignResult(
        policy=path,
        controller=controller,
        passed=passed,
        motors=list(rig.settings.motors),
        gains=gains,
        closed_loop_poles=[(pole.real, pole.imag) for pole in poles.tolist()],
        margins=margins,
        swing_up_s=swing_up_s,
        success_rate=final.success_rate,
        failures=final.failures,
        stillness=stillness,
        units={name: joint.unit for name, joint in rig.settings.joints.items()},
    )


def _trial_rate(graph: onnx.ModelProto, rig: Rig, task: str, seed: int) -> float:
    evaluator = evaluator_for(graph, rig, task).shortened()
    return Scores(evaluator.play(TRIAL_EPISODES, [Stream.EARLY_STOP, seed])).success_rate


def is_designed(out: Path) -> bool:
    if not (path := out / "policy.onnx").exists() or (out / "checkpoint.pt").exists():
        return False
    return metadata_of(Policy(path)).provenance.get("algorithm") in CONTROLLER_NAMES


def _at_every_tick(rig: Rig, task: str) -> Rig:
    """A task's history, repeats and duty levels are there for learning."""
    plain = replace(rig.task(task), history=1, action_repeat=1, duty_levels=(), stepped=False)
    return replace(rig, settings=replace(rig.settings, tasks=rig.settings.tasks | {task: plain}))
