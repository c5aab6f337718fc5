"""Training on the real rig: one recorded episode at a time, and disarmed in between."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from calibration.excitation import move_for_a_fit
from runtime.control.agents import PolicyAgent
from runtime.control.episode import EpisodeRunner
from runtime.control.practice import Practice
from runtime.control.session import Session
from runtime.policy.compatibility import setpoints_for
from runtime.policy.controller import Explore
from runtime.policy.file import Policy
from runtime.rig import Rig
from sim.envs.goal_sampler import GoalSampler
from sim.physics.swings import swings_of


class _MustRest(Exception):
    pass


class RealRigCollector:
    """Whatever its caller does between episodes, no motor is armed meanwhile."""

    def __init__(self, rig: Rig, task: str, session: Session) -> None:
        self._rig, self._task, self._session = rig, rig.task(task), session
        self._robot, self._swings = session.robot, swings_of(rig)
        self._practice = Practice(session, self._task, self._swings)
        self.attended = self._practice.attended

    def play(self, policy: Policy, log: Path, seed: int, explore: Explore | None = None) -> None:
        """One episode. `seed` decides how the setpoints move."""
        robot, runner, fault = self._robot, EpisodeRunner(self._robot), None
        path = self._setpoints(policy, seed)
        agent = PolicyAgent(
            robot, self._session.operator, policy, self._rig,
            lambda: path(runner.result.seconds), explore,
        )  # fmt: skip

        def check_budget() -> None:
            if self._practice.budget.is_spent and robot.phase == agent.phase:
                raise _MustRest

        with self._recorded(log):
            if self._swings and not self._task.start_upright:
                # Anti-sway always ends alike, and a policy must start from any point of a swing.
                robot.wait(random.Random(seed).uniform(0, math.tau / self._swings[0].rate_rad_s))
            try:
                with runner.time_limit(self._task.episode_s), robot.after_each_read(check_budget):
                    runner.play(agent)
            except _MustRest:
                fault = "overload"
            self._practice.halt()
            self._session.end_recording(fault)
        self._practice.played_s += runner.result.seconds

    def excite(self, log: Path, seconds: float) -> None:
        with self._recorded(log, for_policy=False):
            move_for_a_fit(self._session, seconds)
            self._session.end_recording()

    @contextmanager
    def _recorded(self, log: Path, for_policy: bool = True) -> Iterator[None]:
        with self._practice.listener.in_use():
            self._practice.catch_up()
            goals = {name: goal.unit for name, goal in self._task.goals.items()}
            self._session.record_to(log, goals)
            self._practice.get_ready(for_policy)
            yield

    def _setpoints(self, policy: Policy, seed: int) -> Callable[[float], Sequence[float]]:
        """They move at random as in training, within the limits of both the policy and the rig."""
        setpoints, rate_hz = setpoints_for(policy, self._rig), self._rig.settings.board.rate_hz
        goal_sampler, rng = GoalSampler(self._task, rate_hz, 1), np.random.default_rng(seed)
        order, path = [list(self._task.goals).index(name) for name in setpoints.ranges], []
        low, high = np.reshape(list(setpoints.ranges.values()), (-1, 2)).T
        wanted = np.array([[goal.default for goal in self._task.goals.values()]])
        for tick in range(round(self._task.episode_s * rate_hz) + 1):
            goal_sampler.move(rng, wanted, np.ones(1, bool), afresh=not tick)
            path.append(wanted[0, order].clip(low, high).tolist())
        return lambda seconds: path[min(round(seconds * rate_hz), len(path) - 1)]
