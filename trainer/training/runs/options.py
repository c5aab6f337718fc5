"""A run of the options agent, which is judged beside its own low-level policy."""

import copy
from pathlib import Path
from typing import Any

from tensorboard.plugins.hparams.summary_v2 import hparams_pb

from trainer.evaluation.episodes import Stream
from trainer.evaluation.scores import Scores
from trainer.evaluation.tree_video import tree_gif
from trainer.networks.planner import Planner
from trainer.training.logs import Row, add_gif, add_summary
from trainer.training.runs.gym import GymRun
from trainer.training.runs.run import TrainingResult


class OptionsRun(GymRun):
    @property
    def planner(self) -> Planner:
        """The one that is exported."""
        planner = self.best or self.learner.deployed
        assert isinstance(planner, Planner)
        return planner

    def evaluation_of(self, final: Scores) -> dict[str, Any]:
        self._final, episodes = final, len(final.results)
        self._alone = self._scores(alone(self.planner), episodes, [Stream.EVALUATION, 0])
        return super().evaluation_of(final) | {"low_level_alone": self._alone.as_dict()}

    def finish(self, path: Path, interrupted: bool) -> TrainingResult:
        result = super().finish(path, interrupted)
        if path.parent == self.out:  # `poise export` leaves the run's folder as it is
            self._add_to_tensorboard()
        return result

    def _add_to_tensorboard(self) -> None:
        options, config, steps = self.job.options, self._env.config, self.progress.steps
        settings = {"algo": options.algo, "seed": options.seed} | self.job.settings
        plain = {k: v if isinstance(v, int | float) else str(v) for k, v in settings.items()}
        summary = hparams_pb(plain | {"ids": ", ".join(config.ids)})
        for name, scores in {"final": self._final, "low_level_alone": self._alone}.items():
            for figure, value in _figures(scores).items():
                summary.value.add(tag=f"{name}/{figure}", simple_value=value)
        add_summary(self.out, summary, steps)
        model = self._env.adapter.graph(self.planner).SerializeToString()
        add_gif(self.out, tree_gif(model, config, seed=0), steps)


def alone(planner: Planner) -> Planner:
    """The same low-level policy, aimed straight at the goal."""
    unplanned = copy.copy(planner)
    unplanned.depth = 0
    return unplanned


def _figures(scores: Scores) -> Row:
    least, greatest = min(scores.returns), max(scores.returns)
    figures = {
        "mean_return": scores.mean_return,
        "least_return": least,
        "greatest_return": greatest,
    }
    rate = scores.reported_rate
    return figures if rate is None else figures | {"success_rate": rate}
