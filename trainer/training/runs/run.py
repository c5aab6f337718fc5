"""What every run does: collect, learn, keep a row for the log, and save."""

import copy
import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from runtime.policy.file import MAX_POLICY_BYTES
from runtime.ui.html import Shown
from runtime.util import MIB, BadInput, Failure, spelled, write_atomically
from trainer.envs.vec_env import VecEnv
from trainer.evaluation.scores import Scores
from trainer.experience.rollout import Collector
from trainer.networks.actors import Actor
from trainer.training.checkpoint import Progress, save_checkpoint
from trainer.training.job import Job
from trainer.training.logs import EPISODE_COLUMNS, Row


@dataclass(frozen=True)
class TrainingResult(Shown):
    """Its figures are of the exported policy, on episodes that training never drew."""

    policy: Path
    solved: bool
    interrupted: bool
    steps: int
    success_rate: float | None  # None if a Gymnasium environment gives no `is_success`
    rms_duty: float | None
    ranges: dict[str, tuple[float, float]]  # those that automatic domain randomisation widened
    mean_return: float
    goal: str | None  # in words; None on Gymnasium unless the user set one
    last_test: str | None = None  # in words: how this call's last test of `solved` came out
    hands_over: bool = False  # to an LQG, once the pole is up

    @property
    def missed(self) -> bool:
        return not self.solved and (self.interrupted or self.goal is not None)

    def summary(self) -> str:
        state = "Solved" if self.solved else "Not yet solved" if self.missed else "Done"
        scores = f"a mean return of {self.mean_return:.2f}"
        if self.success_rate is not None:
            scores = f"{self.success_rate:.1%} success, and {scores},"
        summary = (
            f"{state} after {self.steps:,} steps: {scores} on unseen simulated episodes. "
            f"Wrote {self.policy}."
        )
        if self.hands_over:
            summary += "\nOnce the pole is up it hands over to an LQG, which keeps the rig still."
        if self.ranges:
            summary += "\nThat is on the written ranges. Training widened them to:"
        for name, (low, high) in self.ranges.items():
            summary += f"\n  {name} = [{low:.3g}, {high:.3g}]"
        if self.last_test:
            summary += f"\nThe test that decides {self.last_test}."
        elif self.solved:
            summary += "\nThe test that decides, on other episodes, had passed before this call."
        elif self.goal:
            summary += "\nThe test that decides comes only now and then, and this call ran none."
        if self.missed:
            summary += f"\nSolving takes {self.goal}." if self.goal else ""
            summary += f"\nGo on with {spelled('--resume', 'resume=True')}"
            summary += "." if self.interrupted else f" and more {spelled('--steps', 'steps')}."
        return summary


class Run(ABC):
    ROW_STEPS: int  # at least, between rows of the log
    goal: str | None = None  # what solving takes, in words
    last_test: str | None = None  # of that, in words
    warnings: Sequence[str] = ()

    def __init__(self, job: Job, env: VecEnv, out: Path, progress: Progress, device: str) -> None:
        self.job, self.out, self.progress, options = job, out, progress, job.options
        if (least := options.stop_at_return) is not None:
            self.goal = f"a mean return surely over {least:g} in {options.stop_episodes} episodes"
        settings = job.learning
        if job.rigs:
            settings = settings.with_discount(job.rigs[0], options.task)
        self.adr, self._collector = env.adr, Collector(env, settings.rollout_steps)
        self.learner = job.algorithm.learner(settings, env.spaces, options.seed, device)
        self.best: Actor | None = None  # the actor to export, if an earlier one tested better
        actor_bytes = sum(array.nbytes for array in self.learner.actor.arrays().values())
        if actor_bytes > MAX_POLICY_BYTES - MIB:  # which leaves room for the metadata
            raise BadInput(
                f"The policy would take {actor_bytes // MIB} MiB, and the limit is "
                f"{MAX_POLICY_BYTES // MIB}; use a smaller actor_hidden, or smaller images."
            )
        self.learner.steps = progress.steps
        spent_s = progress.history[-1]["seconds"] if progress.history else 0.0
        self._started_s = time.perf_counter() - spent_s

    def advance(self, max_steps: int, stopped: Callable[[], bool]) -> Row:
        """Collects and learns for one row of the logs, which it returns."""
        learner, progress = self.learner, self.progress
        metrics: dict[str, list[float]] = defaultdict(list)
        until = min(progress.steps + self.ROW_STEPS, max_steps)
        while learner.steps == progress.steps or (learner.steps < until and not stopped()):
            for name, value in self.learn_once().items():
                metrics[name].append(value)
        row = {name: sum(values) / len(values) for name, values in metrics.items()}
        if not all(map(math.isfinite, row.values())):
            raise Failure("Training diverged; check the rewards and model, or lower learning_rate.")
        progress.steps = learner.steps
        if self._collector.recent:
            means = zip(EPISODE_COLUMNS, np.mean(self._collector.recent, 0).tolist(), strict=True)
            row |= {name: mean for name, mean in means if not math.isnan(mean)}
        if self.adr:
            row["range_width"] = self.adr.width
        if not stopped():
            self.review(row, max_steps)
        row |= {"steps": progress.steps, "seconds": round(time.perf_counter() - self._started_s, 3)}
        progress.history.append(row)
        return row

    def learn_once(self) -> dict[str, float]:
        learner = self.learner
        return learner.update(self._collector.collect(learner.explore, learner.rollout_steps))

    def save(self) -> None:
        """The policy counts as unsolved until `finish` has evaluated it."""
        arrays = self.learner.stored() | {"best": self.best and self.best.arrays()}
        save_checkpoint(self.out / "checkpoint.pt", self.job, self.progress, arrays)
        write_atomically(self.out / "policy.onnx", self.policy_file({"solved": False}))

    def restore(self, stored: dict[str, Any]) -> None:
        self.learner.restore(stored)
        if stored.get("best"):
            self.best = copy.deepcopy(self.learner.deployed)
            self.best.load(stored["best"])

    def _tested(self, passed: bool, found: str) -> bool:
        verdict = "passed" if passed else "failed"
        self.last_test = f"{verdict} at {self.progress.steps:,} steps: {found}"
        return passed

    def _holds(self, returns: Sequence[float], goal: float) -> bool:
        """By two standard errors, so that other episodes are likely to show the same."""
        mean, doubt = float(np.mean(returns)), 2 * standard_error(returns)
        found = f"a mean return of {mean:.2f} +/- {doubt:.2f} in {len(returns)} other episodes"
        return self._tested(mean - doubt >= goal, f"{found}, against {goal:g}")

    def result(self, path: Path, final: Scores, solved: bool, interrupted: bool) -> TrainingResult:
        ranges = self.adr.widened if self.adr else {}
        figures = final.reported_rate, final.rms_duty, ranges, final.mean_return
        words = self.goal, self.last_test
        return TrainingResult(path, solved, interrupted, self.progress.steps, *figures, *words)

    @property
    def provenance(self) -> dict[str, Any]:
        options = self.job.options
        return {
            "algorithm": options.algo,
            "seed": options.seed,
            "steps": self.progress.steps,
            "settings": self.job.settings,
        }

    @abstractmethod
    def review(self, row: Row, max_steps: int) -> None:
        """Tests the policy if that is due, and may add to the row."""

    @abstractmethod
    def policy_file(self, evaluation: dict[str, Any]) -> bytes: ...

    @abstractmethod
    def finish(self, path: Path, interrupted: bool) -> TrainingResult:
        """Evaluates the policy, and writes it with that."""

    def close(self) -> None:  # noqa: B027  (rigs need none)
        """Lets go of the environments."""


def standard_error(returns: Sequence[float]) -> float:
    return float(np.std(returns)) / math.sqrt(len(returns))
