"""Judging a policy on randomised rigs that training never drew."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from runtime.errors import Failure
from runtime.policy.file import Policy, card_of
from runtime.policy.fit import check_fit
from runtime.policy.interface import Interface
from runtime.policy.signals import Flags
from runtime.rig import Rig
from sim.episodes import Episodes, Step

MAX_BATCH = 1024
GOOD_RATE = 0.95
FINAL_EPISODES = 256
SUCCESS, MISSED = "success", "missed"

Act = Callable[[NDArray[np.float32]], ArrayLike]


class Stream(IntEnum):
    """Part of every seed, so that no choice of seeds can make these draw the same rigs."""

    TRAINING = 1
    EARLY_STOP = 2
    EVALUATION = 3
    MARGINS = 4


class Outcome(NamedTuple):
    """How one episode went."""

    total_reward: float
    length_s: float
    ending: str  # SUCCESS, MISSED, or what cut it short
    rms_duty: float  # while success was being judged


@dataclass(frozen=True)
class Evaluation:
    """Small enough for the policy file, which stores it."""

    episodes: int
    success_rate: float
    mean_return: float
    rms_duty: float | None  # of the episodes that succeeded, while success was being judged
    failures: dict[str, int]  # by the guard that tripped, or "missed"


@dataclass(frozen=True)
class Player:
    """A policy, and the rig and task on which it plays."""

    act: Act | None  # None for a policy that acts at random
    rig: Rig
    task: str
    reset: Callable[[], None] = lambda: None
    interface: Interface | None = None

    def episodes(self, rigs: int, rng: np.random.Generator) -> Episodes:
        return Episodes(self.rig, self.task, rigs, rng, interface=self.interface)

    def actor(self, batch: Episodes) -> Act:
        return self.act or (lambda observations: batch.random_actions(batch.rng))

    def steps(self, batch: Episodes) -> Iterator[tuple[Step, Flags]]:
        """Plays one episode on each rig. With each step come the rows that were still playing."""
        batch.reset()
        self.reset()
        live, act = np.ones(batch.rigs, bool), self.actor(batch)
        while live.any():
            actions = np.asarray(act(batch.observe()))
            if not np.isfinite(actions[live]).all():
                raise Failure("The policy gave an action that is not finite; train it again.")
            step = batch.step(np.where(live[:, None], actions, 0).astype(np.float64))
            yield step, live
            live = live & ~(step.terminated | step.truncated)

    def outcomes(self, batch: Episodes, most_failures: float = np.inf) -> list[Outcome]:
        """By row. It gives up after `most_failures`, and counts the unfinished as missed."""
        totals, ended = np.zeros(batch.rigs), dict[int, Outcome]()
        lost = np.zeros(batch.rigs, bool)

        def outcome(row: int, ending: str) -> Outcome:
            length_s = int(batch.ticks[row]) / self.rig.settings.board.rate_hz
            return Outcome(float(totals[row]), length_s, ending, float(batch.rms_duty[row]))

        for step, live in self.steps(batch):
            totals += step.rewards * live
            for row in np.flatnonzero(live & (step.terminated | step.truncated)).tolist():
                ended[row] = outcome(row, _ending(step, row))
            lost |= live & (step.terminated | batch.strayed)
            if lost.sum() > most_failures:
                break
        return [ended.get(row) or outcome(row, MISSED) for row in range(batch.rigs)]

    def play(
        self, episodes: int, seed: Sequence[int], most_failures: float = np.inf
    ) -> Iterator[Outcome]:
        rng = np.random.default_rng(seed)
        for first in range(0, episodes, MAX_BATCH):
            batch = self.episodes(min(MAX_BATCH, episodes - first), rng)
            outcomes = self.outcomes(batch, most_failures)
            most_failures -= sum(outcome.ending != SUCCESS for outcome in outcomes)
            yield from outcomes


def player_of(policy: Policy, rig: Rig | None = None) -> Player:
    """On `rig`, or else on the rig that the policy was trained for."""
    card = card_of(policy)
    rig = rig or card.rig
    check_fit(card, rig)
    order = card.interface.order_for(rig.settings)
    return Player(
        lambda observations: policy.act(observations).reshape(len(observations), -1)[:, order],
        rig,
        rig.task_name(policy.task),
        policy.reset,
        card.interface,
    )


def evaluate_policy(
    policy: Policy, rig: Rig | None = None, episodes: int = 256, seed: int = 0
) -> Evaluation:
    return evaluation_of(list(player_of(policy, rig).play(episodes, [Stream.EVALUATION, seed])))


def final_evaluation(players: Sequence[Player]) -> Evaluation:
    """The one that a policy file stores."""
    plays = (player.play(FINAL_EPISODES, [Stream.EVALUATION, 0]) for player in players)
    return evaluation_of([outcome for play in plays for outcome in play])


def evaluation_of(outcomes: Sequence[Outcome]) -> Evaluation:
    duties = [outcome.rms_duty for outcome in outcomes if outcome.ending == SUCCESS]
    failures = Counter(outcome.ending for outcome in outcomes if outcome.ending != SUCCESS)
    return Evaluation(
        episodes=len(outcomes),
        success_rate=len(duties) / len(outcomes),
        mean_return=float(np.mean([outcome.total_reward for outcome in outcomes])),
        rms_duty=float(np.sqrt(np.mean(np.square(duties)))) if duties else None,
        failures=dict(failures.most_common()),
    )


def _ending(step: Step, row: int) -> str:
    if step.succeeded[row]:
        return SUCCESS
    return step.ending_name(row) or MISSED
