"""The whole product with no hardware: train, export, evaluate, run, shove and recover."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runtime.control.run import PolicyRun
from runtime.control.session import Session
from runtime.policy.file import Policy
from runtime.rig import Rig, load_rig
from runtime.sinks import LOG, Sink
from runtime.util import Failure
from runtime.util.stopping import interrupt, on_stop_signal
from sim.virtual.port import open_virtual
from trainer.evaluation.episodes import FINAL_EPISODES, GOOD_RATE
from trainer.reporting.plot import plot_recording
from trainer.training.train import train

SHOVE_AT_S = 8
RUN_S = 26
LINK_S = 12  # more, for each link whose zero a safety reset must check
HELD_S = 5.0  # on target for this long at the end counts as recovered
TOUR, TOUR_EVERY_S = (0.9, 0.1, 0.7, 0.3), 2  # where a goal is sent, as shares of its range


@dataclass(frozen=True)
class DemoResult:
    passed: bool
    success_rate: float
    rms_duty: float | None
    steps: int
    training_s: float
    resets: list[str]
    upright_s: float
    fault: str | None
    policy: Path
    log: Path
    plot: Path
    run_s: int = RUN_S

    def summary(self) -> str:
        return "\n".join(
            [
                f"Demo {'passed' if self.passed else 'FAILED'}. Every figure is simulated.",
                f"  Trained    {self.steps:,} steps in {self.training_s:.0f} s: {self.policy}",
                f"  Evaluated  {self.success_rate:.1%} success on {FINAL_EPISODES} unseen rigs, "
                f"RMS duty {self.rms_duty or 0:.2f} while on target",
                f"  Shoved     at {SHOVE_AT_S} s; safety resets: {', '.join(self.resets) or 'none'}"
                f"; fault: {self.fault or 'none'}",
                f"  Recovered  on target for the last {self.upright_s:.1f} s of {self.run_s}",
                f"  Recording  {self.log}",
                f"  Plot       {self.plot}",
            ]
        )


def run_demo(rig_name: str, out: Path, seed: int, sink: Sink = LOG) -> DemoResult:
    rig, out, started_s = load_rig(rig_name), _unused(out), time.perf_counter()
    trained = train(rig, out, seed=seed, sink=sink)
    assert trained.success_rate is not None  # as on every rig
    if trained.interrupted:
        raise Failure(f"Interrupted; the policy so far is {trained.policy}.")
    training_s = round(time.perf_counter() - started_s, 1)

    sink.on_message("Running it on a virtual rig that it never trained on.")
    log, plot = out / "recording.csv", out / "demo.png"
    port = open_virtual(rig, f"seed={seed},shove={shoved_joint(rig)}@{SHOVE_AT_S}")
    run_s = RUN_S + LINK_S * len(rig.settings.links)
    policy_run = PolicyRun(Policy(trained.policy), rig, sink, seconds=run_s, log=log)
    policy_run.setpoints.schedule(_tour(rig))
    with on_stop_signal(interrupt):
        run = policy_run.complete(Session(rig, port, sink))
    if run.interrupted:
        raise Failure(f"Interrupted; the policy is {trained.policy}.")
    plot_recording(log, rig.settings, plot, f"{rig.name}, simulated: shoved at {SHOVE_AT_S} s")

    recovered = not run.fault and HELD_S <= run.upright_s < run_s - SHOVE_AT_S
    return DemoResult(
        passed=recovered and trained.success_rate >= GOOD_RATE,
        success_rate=trained.success_rate,
        rms_duty=trained.rms_duty,
        steps=trained.steps,
        training_s=training_s,
        resets=run.resets,
        upright_s=run.upright_s,
        fault=run.fault,
        policy=trained.policy,
        log=log,
        plot=plot,
        run_s=run_s,
    )


def shoved_joint(rig: Rig) -> str:
    """One with ends if there is one, so that the shove trips the travel guard."""
    joints = rig.settings.joints
    pushable = [name for name, joint in joints.items() if not joint.duty]
    return max(pushable, key=lambda name: (bool(joints[name].travel), joints[name].home != "none"))


def _tour(rig: Rig) -> Iterator[str]:
    for name, goal in rig.task(None).goals.items():
        for at_s, share in zip(range(0, RUN_S, TOUR_EVERY_S), itertools.cycle(TOUR), strict=False):
            yield f"{name}={goal.range[0] + share * (goal.range[1] - goal.range[0])}@{at_s}"


def _unused(folder: Path) -> Path:
    """The folder or, if it holds a run already, a numbered one inside it."""
    folders = itertools.chain([folder], (folder / str(n) for n in itertools.count(2)))
    taken = ("checkpoint.pt", "policy.onnx")
    return next(f for f in folders if not any((f / name).exists() for name in taken))
