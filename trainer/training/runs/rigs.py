"""A run on rigs, which ends once its task is solved on rigs that it never drew."""

import dataclasses
from concurrent.futures import Future
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from msgspec.structs import replace

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.policy.drift_model import DriftModel
from runtime.rig import Randomise
from runtime.sinks import Preview, Sink
from runtime.util import write_atomically
from sim.render.renderers import CannotRender
from trainer.checks.stall import false_stalls
from trainer.designing.hand_over import hand_over_for
from trainer.envs.rigs import RigVecEnv
from trainer.evaluation.drift_model import fit_drift_models
from trainer.evaluation.episodes import (
    GOOD_RATE,
    RigEvaluator,
    Stream,
    evaluator_for,
    final_scores,
    start_final_scores,
)
from trainer.evaluation.scores import Scores
from trainer.evaluation.stillness import small, stillness_of
from trainer.evaluation.video import DRAFT, Film
from trainer.exporting.graph import actor_graph
from trainer.exporting.policy_files import policy_file
from trainer.training.checkpoint import Progress
from trainer.training.job import Job
from trainer.training.logs import Row, add_gif
from trainer.training.runs.run import Run, TrainingResult

# The early stop. Its test costs as much as a gap's training, so it waits until training goes well.
PROMISING_RATE = 0.9
TEST_GAP_STEPS, TEST_GAP_SHARE = 70_000, 0.15  # the second is of the steps so far
SELDOM_ROWS = 30  # it comes so often anyway, as exploring may be all that spoils a fine task
TEST_EPISODES, SOLVED_RATE = 512, 0.99
STILL_SHARE = 0.08  # of a joint's reach: the most spread, for a policy that hands over
MOST_LOSS = 0.01  # of the rate of success, that handing over may cost
PREVIEW_STEPS = 500


class _Appraisal(NamedTuple):
    """Of the policy that would be exported now, with the models' own physics steps."""

    scores: Scores
    motion: dict[str, DriftModel] | None
    gif: Future[bytes] | None


class RigRun(Run):
    ROW_STEPS = 8192
    began_well = False  # as an earlier policy, so any test may pass
    _film: Film | None = None
    goal = (
        f"a test at {SOLVED_RATE:.0%} on {TEST_EPISODES} rigs, with a calm duty, and standing still"
    )

    def __init__(self, job: Job, env: RigVecEnv, out: Path, progress: Progress, device: str):
        super().__init__(job, env, out, progress, device)
        self.rigs, self._task, self._spec = env.rigs, env.task, env.spec
        self._env, self._appraised = env, dict[int, _Appraisal]()  # by the steps trained
        self._by_return = job.options.stop_at_return is not None
        self.warnings = [warning for rig in env.rigs for warning in false_stalls(rig)]
        self._hand_over = None
        if job.options.hand_over and len(env.rigs) == 1 and not self.learner.actor.rnn:
            self._hand_over = hand_over_for(env.rigs[0], env.task, env.spec)

    def review(self, row: Row, max_steps: int) -> None:
        progress, rows = self.progress, len(self.progress.history) + 1
        promising = row.get("practice_success_rate", 0.0) >= PROMISING_RATE
        if self.adr:  # it keeps training hard, so that tells little
            promising = self.adr.settled
        elif rows % SELDOM_ROWS == 0 or self._by_return or self.began_well:
            promising = True
        last_chance = self._by_return and progress.steps >= max_steps
        if (
            promising and progress.steps >= max(progress.test_due_steps, TEST_GAP_STEPS)
        ) or last_chance:
            progress.solved = self.passes_test()
            gap = max(TEST_GAP_STEPS, round(TEST_GAP_SHARE * progress.steps))
            progress.test_due_steps = progress.steps + gap

    def passes_test(self) -> bool:
        passed = all(map(self._passes, self._quick_evaluators(actor_graph(self.learner.deployed))))
        return passed and (self._by_return or (self._stands_still() and self._transfers()))

    def _transfers(self) -> bool:
        """Whether what it learned with longer physics steps holds with the models' own."""
        if not any(self._env.coarse_ms) or self._appraisal().scores.success_rate >= GOOD_RATE:
            return True
        self._env.use_own_steps()
        return self._tested(False, f"under {GOOD_RATE:.0%} success with the model's own time step")

    def _stands_still(self) -> bool:
        """Adds to the words of a test that has passed so far."""
        if not self._hand_over or not (
            found := stillness_of(self._quick_evaluators(self._graph())[0])
        ):
            return True  # an LQG that drops the pole will not be exported
        assert self.last_test
        words, still = self.last_test.partition(": ")[2], True
        for name, spread in found.spread.items():
            joint = self.rigs[0].settings.joints[name]
            words += f", with a spread of {name} of {small(spread, joint.unit)}"
            if spread > (most := STILL_SHARE * joint.reach):
                words, still = f"{words}, where {small(most, joint.unit)} is allowed", False
        return self._tested(still, words)

    def _passes(self, evaluator: RigEvaluator) -> bool:
        options, settings = self.job.options, evaluator.rig.settings
        seed = [Stream.EARLY_STOP, options.seed, self.progress.steps]
        if options.stop_at_return is not None:
            test = Scores(evaluator.play(options.stop_episodes, seed))
            return self._holds(test.returns, options.stop_at_return)
        # Most tests fail. One that has used half its failures on a quarter of its rigs would too.
        allowed, first = (1 - SOLVED_RATE) * TEST_EPISODES, TEST_EPISODES // 4
        results = list(evaluator.play(first, [*seed, 1], allowed / 2))
        if (failures := sum(not result.success for result in results)) > allowed / 2:
            return self._tested(False, f"too many failures on the first {first} other rigs")
        test = Scores([*results, *evaluator.play(TEST_EPISODES - first, seed, allowed - failures)])
        idle_duty = max(max(motor.dead_bands) for motor in settings.motors.values())
        if test.success_rate < SOLVED_RATE:  # it was cut short then, so its rate says no more
            return self._tested(
                False, f"under {SOLVED_RATE:.0%} success on {TEST_EPISODES} other rigs"
            )
        duty, most = (test.rms_duty or 0.0) - idle_duty, settings.tasks[self._task].solved_rms_duty
        found = f"{test.success_rate:.1%} success on {TEST_EPISODES} other rigs"
        if duty > most:
            found += f", but an RMS duty {duty:.3f} over the dead band, where {most:g} is allowed"
        return self._tested(duty <= most, found)

    def _graph(self) -> onnx.ModelProto:
        learned = actor_graph(self.learner.deployed)
        return self._hand_over.added_to(learned) if self._hand_over else learned

    def _evaluators(self, graph: onnx.ModelProto) -> list[RigEvaluator]:
        return [evaluator_for(graph, rig, self._task, self._spec) for rig in self.rigs]

    def _quick_evaluators(self, graph: onnx.ModelProto) -> list[RigEvaluator]:
        """With training's physics steps."""
        pairs = zip(self._evaluators(graph), self._env.coarse_ms, strict=True)
        return [dataclasses.replace(evaluator, coarse_ms=ms) for evaluator, ms in pairs]

    def _appraisal(self) -> _Appraisal:
        """It gives up the hand-over if that costs success, as on rigs too unlike for one gain."""
        if known := self._appraised.get(self.progress.steps):
            return known
        found = self._appraise(self._graph())
        needed = found.scores.success_rate + MOST_LOSS
        if self._hand_over and needed < 1:
            graph = actor_graph(self.learner.deployed)
            is_likely = final_scores(self._quick_evaluators(graph)).success_rate > needed
            if is_likely and (alone := self._appraise(graph)).scores.success_rate > needed:
                self._hand_over, found = None, alone
        self._appraised = {self.progress.steps: found}
        return found

    def _appraise(self, graph: onnx.ModelProto) -> _Appraisal:
        """The small batches, which would leave a core idle, are played beside the large one."""
        scores, evaluators = start_final_scores(self._evaluators(graph)), self._evaluators(graph)
        gif = self._film.shoot(evaluators[0], seed=0) if self._film else None
        motion = fit_drift_models(evaluators, self._widened)
        return _Appraisal(scores(), motion, gif)

    @property
    def _widened(self) -> Randomise | None:
        return replace(self.rigs[0].settings.randomise, **self.adr.ranges) if self.adr else None

    def policy_file(self, evaluation: dict[str, Any], **optional: Any) -> bytes:
        graph, rig = self._graph(), self.job.rigs[0]
        if any(each.virtual for each in self.job.rigs):  # the file names only the first
            rig = replace(rig, virtual=True)
        optional["widened"] = self._widened
        return policy_file(graph, rig, self._task, evaluation, self.provenance, **optional)

    def finish(self, path: Path, interrupted: bool) -> TrainingResult:
        (final, motion, _), solved = self._appraisal(), self.progress.solved
        # Out of steps with the ranges still growing, which is no failure of the task.
        if self.adr and not (solved or interrupted):
            solved = self.passes_test()
        # A return may be reached with the task still failed, of which `poise run` must warn.
        sound = solved and (not self._by_return or final.success_rate >= GOOD_RATE)
        write_atomically(path, self.policy_file(final.stored(sound), motion=motion))
        result = self.result(path, final, solved, interrupted)
        return dataclasses.replace(result, hands_over=bool(self._hand_over))

    def preview(self) -> Preview:
        evaluator, steps = (
            self._evaluators(actor_graph(self.learner.deployed))[0],
            self.progress.steps,
        )
        batch = evaluator.episodes(1, np.random.default_rng([Stream.EVALUATION, steps]))
        rate_hz, rows = evaluator.rig.settings.board.rate_hz, []
        for _ in islice(evaluator.steps(batch), PREVIEW_STEPS):
            duties = batch.link.duties[0] / FULL_DUTY
            rows.append((batch.ticks[0] / rate_hz, batch.plant.positions[0], duties))
        return Preview(steps, *map(np.array, zip(*rows, strict=True)))

    def prepare_video(self) -> None:
        """Its renderer starts while a core is still idle."""
        self._film = Film(self.rigs[0], DRAFT)

    def add_video(self, sink: Sink) -> None:
        try:
            if gif := self._appraisal().gif:
                add_gif(self.out, gif.result(), self.progress.steps)
        except CannotRender as error:
            sink.on_warning(f"TensorBoard gets no GIF. {error}")

    def close(self) -> None:
        if self._film:
            self._film.close()
