"""A run on Gymnasium. It tests its policy now and then, and exports the best that it has had."""

import copy
from math import inf
from pathlib import Path
from typing import Any

from runtime.policy.network import Network
from runtime.util import write_atomically
from trainer.envs.gym import GymVecEnv
from trainer.evaluation.episodes import Stream
from trainer.evaluation.gym import GYM_EPISODES, GymEvaluator, evaluation_env
from trainer.evaluation.scores import Scores
from trainer.exporting.policy_files import gym_policy_file
from trainer.networks.actors import Actor
from trainer.training.checkpoint import Progress
from trainer.training.job import Job
from trainer.training.logs import Row
from trainer.training.runs.run import Run, TrainingResult, standard_error

FIRST_TEST_STEPS = 2000
# A test is of 10 episodes, or of more up to these, so that short episodes don't leave it to chance.
TEST_EPISODES, TEST_STEPS = 1000, 2000
TRAINING_PER_TEST = 5  # steps, for each that the last test took
USUAL_GAP_STEPS = 50_000  # a longer one may at most double the run so far
FINAL_STEPS = 30_000  # the evaluation ends after these, if its episodes are long


class GymRun(Run):
    ROW_STEPS = 1000

    def __init__(self, job: Job, env: GymVecEnv, out: Path, progress: Progress, device: str):
        super().__init__(job, env, out, progress, device)
        self._env, self._test_env = env, evaluation_env(env.config)
        self._goal_return = job.options.stop_at_return
        if self._goal_return is None and not self.adr:  # which should go on widening
            self._goal_return = env.reward_threshold

    def review(self, row: Row, max_steps: int) -> None:
        progress, options = self.progress, self.job.options
        if progress.steps < min(max(progress.test_due_steps, FIRST_TEST_STEPS), max_steps):
            return
        returns = (test := self._test_latest()).returns
        row["test_return"] = mean = test.mean_return
        row["test_least_return"], row["test_greatest_return"] = min(returns), max(returns)
        if self._goal_return is not None and mean >= self._goal_return:
            latest, seed = self.learner.deployed, [Stream.EARLY_STOP, options.seed, progress.steps]
            more = self._scores(latest, options.stop_episodes, seed)
            progress.solved = self._holds(more.returns, self._goal_return)
            if progress.solved:
                self.best = copy.deepcopy(latest)

    def _test_latest(self) -> Scores:
        """On the same episodes every time, so that tests differ by their policies alone."""
        progress, latest, seed = self.progress, self.learner.deployed, self.job.options.seed
        test = self._scores(latest, TEST_EPISODES, [Stream.EARLY_STOP, seed], TEST_STEPS)
        if progress.best_return is None or test.mean_return > progress.best_return:
            progress.best_return = test.mean_return
        # Where the test can't tell them apart, the one that has trained for longer is the better.
        if test.mean_return + standard_error(test.returns) >= progress.best_return:
            self.best = copy.deepcopy(latest)
        gap = TRAINING_PER_TEST * sum(test.lengths)
        progress.test_due_steps = progress.steps + min(gap, max(progress.steps, USUAL_GAP_STEPS))
        return test

    def _scores(self, actor: Actor, episodes: int, seed: list[int], steps: float = inf) -> Scores:
        network = Network(self._env.adapter.graph(actor).SerializeToString())
        return Scores(GymEvaluator(network, self._test_env).play(episodes, seed, steps))

    def policy_file(self, evaluation: dict[str, Any]) -> bytes:
        graph = self._env.adapter.graph(self.best or self.learner.deployed)
        widened = {"widened": self.adr.ranges} if self.adr else {}
        return gym_policy_file(graph, self._env.config, evaluation, self.provenance | widened)

    def finish(self, path: Path, interrupted: bool) -> TrainingResult:
        if self.progress.history and "test_return" not in self.progress.history[-1]:
            self._test_latest()
        actor, steps = self.best or self.learner.deployed, 0 if interrupted else FINAL_STEPS
        final = self._scores(actor, GYM_EPISODES, [Stream.EVALUATION, 0], steps)
        write_atomically(path, self.policy_file(self.evaluation_of(final)))
        return self.result(path, final, self.progress.solved, interrupted)

    def evaluation_of(self, final: Scores) -> dict[str, Any]:
        """For the policy file."""
        return final.stored(self.progress.solved)

    def close(self) -> None:
        self._env.close()
        self._test_env.close()
