"""A training run, from a rig to a folder with a policy, a checkpoint and logs."""

import logging
import math
import os
import threading
import time
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from runtime.commands.common import warn
from runtime.errors import BadInput, Failure
from runtime.files import write_atomically
from runtime.policy.network import Network
from runtime.rig import Rig, load_rig
from runtime.stopping import on_stop_signal
from runtime.task.functions import functions_digest
from sim.episodes import Episodes
from sim.render.screens import CannotRender
from trainer.adaptive import Adaptive
from trainer.checkpoint import Checkpoint, Job, Progress, save_checkpoint
from trainer.collector import Collector
from trainer.conformance.stall import false_stalls
from trainer.evaluation import Evaluation, Player, Stream, evaluate
from trainer.export import actor_graph, policy_file, portable
from trainer.film import DRAFT, episode_gif
from trainer.logs import Logs, add_gif
from trainer.networks import one_thread
from trainer.ppo import Ppo, PpoSettings

DEFAULT_STEPS = 5_000_000
CHECKPOINT_EVERY_S = 5.0
# The early stop. Its test costs as much as ten updates, so it waits until practice goes well.
PROMISING_RATE = 0.95
TEST_EVERY_UPDATES = 10
SELDOM = 4  # times less often if it does not, as exploring may be all that spoils a fine task
TEST_EPISODES, SOLVED_RATE = 512, 0.99
FINAL_EPISODES = 256


@dataclass(frozen=True)
class TrainingResult:
    policy: Path
    solved: bool
    interrupted: bool
    steps: int
    success_rate: float  # of the exported policy, on rigs that training never drew
    rms_duty: float | None
    ranges: dict[str, tuple[float, float]]  # those that adaptive randomisation widened


def train(
    rig: str | os.PathLike[str] | Rig,
    out: str | os.PathLike[str],
    *,
    task: str | None = None,
    seed: int | None = None,
    steps: int | None = None,
    adaptive: bool = False,
    resume: bool = False,
    progress: bool = True,
) -> TrainingResult:
    """Trains until the task is solved on unseen rigs, or `steps` are used up, or Ctrl-C.

    `steps` counts from the run's beginning. A resumed run keeps its task and seed.
    An `adaptive` run also goes on until its ranges have stopped widening.
    `progress` shows a bar, and ends with a GIF of an episode in TensorBoard.
    """
    rig, out = load_rig(rig), Path(out)
    if (seed is not None and not 0 <= seed < 2**32) or (steps is not None and steps < 1):
        raise BadInput("The seed must be from 0 to 2**32 - 1, and the steps 1 or more.")
    stop = threading.Event()
    with on_stop_signal(stop.set), one_thread():
        run = _Run(rig, out, task, seed, adaptive, resume)
        for doubt in false_stalls(rig):
            logging.getLogger(__name__).warning("Warning: %s.", doubt)
        max_steps = steps or DEFAULT_STEPS
        with closing(Logs(out, run.progress.history, max_steps, progress)) as logs:
            saved_s = -math.inf
            while not (run.progress.solved or run.progress.steps >= max_steps or stop.is_set()):
                logs.add(run.update())
                if time.perf_counter() - saved_s >= CHECKPOINT_EVERY_S:
                    run.save()
                    saved_s = time.perf_counter()
        run.save()  # at once, in case the evaluation is not waited for
        final = run.evaluate(FINAL_EPISODES, [Stream.EVALUATION, 0])
        # Out of steps with the ranges still growing, which is no failure of the task.
        if run.adaptive and not (run.progress.solved or stop.is_set()):
            solved = run.passes_test()
        else:
            solved = run.progress.solved
        run.save(final, solved)
        if progress and not stop.is_set():
            run.film()
    ranges = msgspec.structs.asdict(run.adaptive.ranges) if run.adaptive else {}
    ranges = {k: pair for k, pair in ranges.items() if pair != getattr(rig.settings.randomise, k)}
    return TrainingResult(
        out / "policy.onnx",
        solved,
        stop.is_set(),
        run.progress.steps,
        final.success_rate,
        final.rms_duty,
        ranges,
    )


class _Run:
    def __init__(
        self, rig: Rig, out: Path, task: str | None, seed: int | None, adaptive: bool, resume: bool
    ):
        self._rig, self._out = rig, out
        path = out / "checkpoint.pt"
        checkpoint = None
        if resume:
            if not path.exists():
                raise BadInput(f"{out} has no checkpoint to resume; leave out --resume.")
            checkpoint = Checkpoint(path)
            _check_same(checkpoint.job, rig, task, seed, adaptive, out)
        elif path.exists() or (out / "policy.onnx").exists():
            raise BadInput(f"{out} holds a run already; pass --resume, or choose another folder.")
        self._job = job = (
            checkpoint.job
            if checkpoint
            else Job(
                portable(rig),
                rig.task_name(task),
                seed or 0,
                "ppo",
                PpoSettings(),
                adaptive,
                functions_digest(rig, rig.task(task).functions),
            )
        )
        self.progress = checkpoint.progress if checkpoint else Progress()

        settings = job.settings
        rng = np.random.default_rng([Stream.TRAINING, job.seed, self.progress.steps])
        episodes = Episodes(rig, job.task, settings.rigs, rng, practice_s=settings.practice_s)
        self.adaptive = None
        if job.adaptive:
            self.adaptive = Adaptive(
                rig.settings, episodes.plant.draws, rng, self.progress.widening
            )
        turn_over = self.adaptive.turn_over if self.adaptive else None
        self._collector = Collector(episodes, settings.rollout_ticks, turn_over)
        sizes = episodes.interface, self._collector.state_size
        signs = episodes.mirror_signs() if episodes.rules.task.mirror else None
        self._learner = Ppo(settings, *sizes, rig.settings.board.rate_hz, job.seed, signs)
        if checkpoint:
            checkpoint.restore(self._learner)
        earlier_s = self.progress.history[-1]["seconds"] if self.progress.history else 0.0
        self._started_s = time.perf_counter() - earlier_s

    def update(self) -> dict[str, float]:
        """Collects a rollout and learns from it. Returns a row for the logs."""
        progress = self.progress
        rollout = self._collector.collect(self._learner.explore)
        row = self._learner.update(rollout, progress.steps)
        if not all(map(math.isfinite, row.values())):
            raise Failure("Training diverged; check the task's weights and the model's inertias.")
        progress.steps += rollout.rewards.numel()
        if self._collector.recent:
            names = ("practice_return", "practice_ticks", "practice_success_rate")
            row |= zip(names, np.mean(self._collector.recent, axis=0).tolist(), strict=True)
        due = (len(progress.history) + 1) % TEST_EVERY_UPDATES == 0
        promising = row.get("practice_success_rate", 0.0) >= PROMISING_RATE
        if self.adaptive:  # it keeps practice hard, so that tells little
            promising, row["range_width"] = self.adaptive.settled, self.adaptive.width
        elif (len(progress.history) + 1) % (SELDOM * TEST_EVERY_UPDATES) == 0:
            promising = True
        if due and promising:
            progress.solved = self.passes_test()
        row |= {"steps": progress.steps, "seconds": round(time.perf_counter() - self._started_s, 3)}
        progress.history.append(row)
        return row

    def passes_test(self) -> bool:
        seed = [Stream.EARLY_STOP, self._job.seed, self.progress.steps]
        test, settings = self.evaluate(TEST_EPISODES, seed, SOLVED_RATE), self._rig.settings
        idle_duty = max(max(motor.dead_bands) for motor in settings.motors.values())
        calm = (test.rms_duty or 0.0) - idle_duty <= settings.tasks[self._job.task].solved_rms_duty
        return calm and test.success_rate >= SOLVED_RATE

    def evaluate(self, episodes: int, seed: list[int], needed_rate: float = 0.0) -> Evaluation:
        network = Network(actor_graph(self._learner.deployed).SerializeToString())
        return evaluate(network, self._rig, self._job.task, episodes, seed, needed_rate=needed_rate)

    def film(self) -> None:
        network = Network(actor_graph(self._learner.deployed).SerializeToString())
        try:
            gif = episode_gif(Player(network, self._rig, self._job.task), 0, DRAFT)
            add_gif(self._out, gif, self.progress.steps)
        except CannotRender as error:
            warn(f"TensorBoard gets no GIF. {error}")

    def save(self, evaluation: Evaluation | None = None, solved: bool = False) -> None:
        job, progress = self._job, self.progress
        save_checkpoint(self._out / "checkpoint.pt", job, progress, self._learner)
        verdict: dict[str, Any] = asdict(evaluation) if evaluation else {}
        provenance = {
            "algorithm": job.algorithm,
            "seed": job.seed,
            "steps": progress.steps,
            "settings": msgspec.to_builtins(job.settings),
        }
        graph = actor_graph(self._learner.deployed)
        data = policy_file(
            graph,
            job.rig,
            job.task,
            verdict | {"solved": solved or progress.solved},
            provenance,
            self.adaptive.ranges if self.adaptive else None,
        )
        write_atomically(self._out / "policy.onnx", data)


def _check_same(
    job: Job, rig: Rig, task: str | None, seed: int | None, adaptive: bool, out: Path
) -> None:
    same = {
        "identification": job.rig.physics == rig.physics,
        "rig.toml or calibration": job.rig.settings == rig.settings,
        "model": job.rig.model_xml == rig.model_xml,
        "task": task in (None, job.task),
        "seed": seed in (None, job.seed),
        "kind of randomisation": job.adaptive or not adaptive,
    }
    if all(same.values()):
        same["Python file"] = job.functions == functions_digest(rig, rig.task(job.task).functions)
    for what in (what for what, is_same in same.items() if not is_same):
        raise BadInput(f"{out} began with another {what}; use that, or start in a new folder.")
