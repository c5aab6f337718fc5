"""The real rig as a Gymnasium environment."""

import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import ArrayLike

from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.messages import Fault, Status
from runtime.control.episode import Agent, EpisodeRunner
from runtime.control.practice import Practice
from runtime.control.session import Session
from runtime.faults import RigFault
from runtime.link.ports import needs_calibration, open_port, rig_on, uncalibrated_message
from runtime.motion.recovery import DOUBTFUL
from runtime.rig import Rig, load_rig
from runtime.robot.robot import Tick
from runtime.signals.actions import ActionDecoder, duty_of
from runtime.signals.observation import Observer
from runtime.signals.probe import LivenessProbe
from runtime.signals.spec import spec_of
from runtime.task.conditions import TERMINATIONS
from runtime.task.state import Measured, TaskState, by_name
from runtime.util import BadInput, one_line
from sim.envs.goal_sampler import GoalSampler
from sim.envs.gym import Beginning, Info, Observation, spaces_for
from sim.envs.options import checked_options, fixed_goals
from sim.envs.rewards import TaskRules
from sim.physics.swings import swings_of

PAUSED, OVERLOAD = "command_timeout", "overload"
ONE_RIG = np.ones(1, bool)

Step = tuple[Observation, float, bool, bool, Info]


def make_real(
    rig: str | os.PathLike[str] | Rig, port: str | None = None, task: str | None = None
) -> "RealRigEnv":
    """With the spaces and rewards of `make`. The first `reset` opens the port and homes the rig."""
    rig = rig_on(port, load_rig(rig))
    if needs_calibration(port, rig):
        raise BadInput(uncalibrated_message(rig, "before a learner drives it"))
    return RealRigEnv(rig, port, task)


class _Episode(Agent):
    """What a learner sees and earns, from the measured signals alone."""

    tolerated = (*DOUBTFUL, Fault.COMMAND_TIMEOUT)

    def __init__(
        self, session: Session, practice: Practice, rules: TaskRules, goals: GoalSampler
    ) -> None:
        self._robot, self._operator, self._start = session.robot, session.operator, practice.start
        self._rules, self._goals, settings = rules, goals, session.robot.settings
        self._spec = spec = spec_of(settings, rules.task)
        self._observer, self._probe = Observer(spec, settings), LivenessProbe(settings)
        self.decoder, self._wanted = ActionDecoder(spec), np.zeros((1, len(spec.task.goals)))
        self._actions = self.decoder.actions
        self._duties = self._earlier_duties = [0] * len(spec.outputs)
        self.age, self.strayed = 0, False  # in ticks; and from a success term
        rules.reset()

    def start_here(self, rng: np.random.Generator | None = None) -> None:
        """Takes the present tick for the first. With `rng`, the goals set out anew."""
        self._first = self._robot.tick.number
        self._observer.catch_up(self._robot.from_zero(), 0, self._actions, ())
        self._probe.update(self._robot.from_zero(), 0)
        if rng:
            self._rng, self._wanted[0] = rng, self._observer.goals
            self._goals.move(rng, self._wanted, ONE_RIG, afresh=True)
        self._observer.aim(self._wanted[0].tolist())

    def prepare(self) -> None:
        self._start.wait_until_ready(self._robot, self._operator)
        self._start.cue(self._robot, self._operator)

    def begin(self, tick: Tick) -> None:
        self.start_here()
        self._start.begin(self._operator)

    def act(self, tick: Tick) -> Sequence[int]:
        self._actions, self._earlier_duties = (
            self._probe.override(self.decoder.actions),
            self._duties,
        )
        self._duties = list(map(duty_of, self._spec.outputs, self._actions))
        return self._duties

    def after_reply(self, tick: Tick) -> bool:
        if dead := self._probe.unanswered:
            raise RigFault("frozen_encoder", self._robot.names[dead[0]])
        return False

    def recover(self, reason: str) -> None:
        """That is left to the next reset."""

    def observe(self) -> Observation:
        return np.array(self._observer.observe(), np.float32)

    def judge(self) -> tuple[float, str]:
        """Takes the tick that followed an answer. Gives its reward, and any termination."""
        robot, rules, observer = self._robot, self._rules, self._observer
        ticks = robot.tick.number - self._first - self.age
        self.age += ticks
        self._goals.move(self._rng, self._wanted, ONE_RIG, afresh=False)
        observer.catch_up(robot.from_zero(), ticks, self._actions, self._wanted[0].tolist())
        self._probe.update(robot.from_zero(), ticks)
        state = TaskState(
            np.array([self.age / robot.settings.board.rate_hz]),
            by_name(robot.names, np.array([observer.positions])),
            by_name(robot.names, np.array([observer.speeds])),
            by_name(rules.task.goals, np.array([observer.goals])),
            by_name(robot.settings.motors, np.array([self._duties]) / FULL_DUTY),
        )
        changes = np.subtract([self._duties], [self._earlier_duties]) / FULL_DUTY
        rewards, on_target, terminations = rules.judge(state, changes)
        self.strayed |= bool(((self.age >= rules.from_ticks) & ~on_target).any())
        return ticks * float(rewards[0]), TERMINATIONS[terminations[0]]  # lost ticks earn too


class RealRigEnv(gymnasium.Env[Observation, ArrayLike]):
    """The board is armed by an episode's first `step`, as learners pause after a `reset`."""

    def __init__(self, rig: Rig, port: str | None, task: str | None) -> None:
        self._rig, self._port, self._rules = rig, port, TaskRules(rig, rig.task(task), 1)
        _check_measurable(rig, self._rules)
        spec = spec_of(rig.settings, self._rules.task)
        self.observation_space, self.action_space = spaces_for(rig, spec)
        self.feature_names = [feature.name for feature in spec.features]
        self.spec = EnvSpec("Real-v0", partial(RealRigEnv, rig, port, task), nondeterministic=True)
        self._goals = GoalSampler(self._rules.task, rig.settings.board.rate_hz, 1)
        self._connection: ExitStack | None = None
        self._episode: _Episode | None = None
        self._ticks: Iterator[Tick] | None = None  # while the board is armed

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> Beginning:
        """The seed decides only how the goals move."""
        super().reset(seed=seed)
        with self._using_rig():
            if self._ticks:
                self._halt()
            self._episode = None
            self._goals.fixed[:] = fixed_goals(
                self._rules.task, checked_options(options, ["goals"])
            )
            session, practice = self._session, self._practice
            practice.catch_up()
            practice.get_ready()
            practice.start.prepare(session.robot, session.operator, by_hand=False)
            self._episode = _Episode(session, practice, self._rules, self._goals)
            self._episode.start_here(self.np_random)
            return self._episode.observe(), {}

    def step(self, action: ArrayLike) -> Step:
        if (episode := self._episode) is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step(), and after each episode.")
        with self._using_rig():
            try:
                given = np.asarray(action, np.float64).reshape(len(self._rig.settings.motors))
                episode.decoder.choose(given.tolist())
            except (TypeError, ValueError) as error:
                raise BadInput(
                    f"That is no action in {self.action_space}: {one_line(error)}."
                ) from error
            if self._ticks is None:
                self._runner = EpisodeRunner(self._session.robot)
                self._ticks = self._runner.ticks(episode)
                next(self._ticks, None)
            return self._step(episode, self._ticks)

    def _step(self, episode: _Episode, ticks: Iterator[Tick]) -> Step:
        rules, total, repeat = self._rules, 0.0, self._rules.task.action_repeat
        until, fault, ending = min((episode.age // repeat + 1) * repeat, rules.ticks), "", ""
        while episode.age < until and not (fault or ending):
            if next(ticks, None) is None:
                fault = self._runner.reason
            elif self._practice.budget.is_spent:  # which the board would soon say, for good
                fault = OVERLOAD
            if fault != PAUSED:  # what came after that was none of the learner's doing
                reward, ending = episode.judge()
                total += rules.failure_reward if fault or ending else reward
        terminated = bool(fault or ending) and fault != PAUSED
        truncated, info = not terminated and (fault == PAUSED or episode.age >= rules.ticks), Info()
        if terminated or truncated:
            info = {"is_success": not (fault or ending or episode.strayed), "fault": fault or None}
            self._halt()
        return episode.observe(), total, terminated, truncated, info

    def close(self) -> None:
        """Leaves the motors off. A later `reset` connects and homes again."""
        connection, self._connection, self._episode, self._ticks = (
            self._connection,
            None,
            None,
            None,
        )
        if connection:
            connection.close()

    def _halt(self) -> None:
        assert self._episode
        robot = self._session.robot
        self._practice.played_s += self._episode.age / robot.settings.board.rate_hz
        self._episode = self._ticks = None
        if robot.tick.state.status == Status.ARMED:  # a pause may have tripped it since
            robot.disarm()
        self._practice.halt(tolerate=_Episode.tolerated)

    @contextmanager
    def _using_rig(self) -> Iterator[None]:
        """Any error, and Ctrl-C, closes the environment."""
        try:
            if not self._connection:
                self._connect()
            with self._practice.listener.in_use():
                yield
        except BaseException:
            self.close()
            raise

    def _connect(self) -> None:
        swings, self._connection = swings_of(self._rig), ExitStack()
        weakref.finalize(self, self._connection.close)  # or a notebook would find its port in use
        self._session = Session(self._rig, open_port(self._port, self._rig))
        self._connection.enter_context(self._session.connected())
        self._practice = Practice(self._session, self._rules.task, swings)
        self._connection.enter_context(self._practice.attended())


def _check_measurable(rig: Rig, rules: TaskRules) -> None:
    """It also loads the compiled rules, for which an armed board would not wait."""
    joints, goals, motors = (
        by_name(names, np.zeros((1, len(names))))
        for names in (rig.settings.joints, rules.task.goals, rig.settings.motors)
    )
    state = TaskState(np.zeros(1), measured := Measured(None, joints), measured, goals, motors)
    try:
        rules.judge(state, np.zeros((1, len(motors))))
    except BadInput:
        if not measured.missed:
            raise
    if measured.missed:
        raise BadInput(
            f"The task reads {' and '.join(sorted(measured.missed))}, which no sensor gives, so a "
            "real rig cannot judge it; use only joints that have one."
        )
