"""A policy's scores, a random policy's, and on a rig the margins."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runtime.sinks import LOG, Sink
from trainer.evaluation.episodes import RigEvaluator, Stream
from trainer.evaluation.margins.search import Margin, find_margins
from trainer.evaluation.margins.threshold import NEEDED_RATE
from trainer.evaluation.scores import Scores

if TYPE_CHECKING:  # it imports torch, which a rig's evaluation does without
    from trainer.evaluation.gym import GymEvaluator

EPISODES_PER_MESSAGE = 4096
# Of the margins' search, for one parameter one way: its share of the episodes, and the bounds.
MARGIN_SHARE, MIN_MARGIN_EPISODES, MAX_MARGIN_EPISODES = 0.25, 48, 1024


@dataclass
class Assessment:
    evaluator: "RigEvaluator | GymEvaluator"
    seed: int
    policy: Scores
    baseline: Scores
    margins: list[Margin] | None = None  # empty if the policy is too poor for any
    gif: Path | None = None

    def as_dict(self) -> dict[str, Any]:
        figures = self.policy.as_dict() | {"seed": self.seed, "baseline": self.baseline.as_dict()}
        if self.policy.on_rig:
            figures["margins"] = self.margins and list(map(asdict, self.margins))
        return figures | {"per_episode": self.policy.per_episode()}


def assess(
    evaluator: "RigEvaluator | GymEvaluator",
    episodes: int,
    seed: int = 0,
    margins: bool = True,
    sink: Sink = LOG,
) -> Assessment:
    seeds, results = [Stream.EVALUATION, seed], []
    for result in evaluator.play(episodes, seeds):
        results.append(result)
        if len(results) % EPISODES_PER_MESSAGE == 0:
            sink.on_message(f"Episodes: {len(results):,} of {episodes:,}")
    quick = evaluator.coarsened() if isinstance(evaluator, RigEvaluator) else evaluator
    baseline = replace(quick, act=None).play(min(episodes, evaluator.BASELINE_EPISODES), seeds)
    found = Assessment(evaluator, seed, Scores(results), Scores(baseline))
    if margins and isinstance(quick, RigEvaluator):
        rate = found.policy.success_rate
        each = min(max(int(MARGIN_SHARE * episodes), MIN_MARGIN_EPISODES), MAX_MARGIN_EPISODES)
        # Half a failure more, as a perfect score doesn't show that there are none.
        failure_rate = ((1 - rate) * episodes + 0.5) / (episodes + 1)
        found.margins = []
        if rate >= NEEDED_RATE:
            found.margins = find_margins(quick, failure_rate, each, seed, sink)
    return found
