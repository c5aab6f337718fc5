"""A batch of episodes, from action to observation, as the control loop would run them."""

from collections.abc import Callable
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.protocol.integers import FULL_DUTY, SPEED_SHIFT
from firmware_protocol.protocol.messages import Fault
from firmware_protocol.reference.guards import MotionGuards
from runtime.faults import fault_name
from runtime.rig import Rig
from runtime.rig.board_setup import (
    guard_configs,
    joint_configs,
    motor_configs,
    racing_speed,
    unstalling,
)
from runtime.signals.actions import ActionDecoder, ActionMap
from runtime.signals.observation import Observer
from runtime.signals.probe import LivenessProbe
from runtime.signals.spec import PolicySpec, spec_of
from runtime.task.conditions import DROP, TERMINATIONS
from runtime.task.state import TaskState, by_name
from runtime.util.arrays import Flags, Floats, Integers
from sim.envs.goal_sampler import GoalSampler
from sim.envs.rewards import TaskRules
from sim.envs.starts import draw_starts
from sim.physics.link_model import LinkModel
from sim.physics.plant import Plant
from sim.physics.sensors import Estimated

RESET_EVERY = 5  # ticks. Training episodes wait to end together, as one reset costs as much as ten.


class RigStep(NamedTuple):
    rewards: Floats
    terminated: Flags  # a guard tripped, or the task's own termination came
    truncated: Flags  # the time limit, which is no failure
    succeeded: Flags  # only ever true at the time limit
    faults: Integers  # the Fault of the guard that tripped
    terminations: Integers  # the task's own, as an index into TERMINATIONS

    def termination_name(self, row: int) -> str | None:
        """Why an episode ended early, if a guard or the task ended it."""
        fault = self.faults[row]
        return fault_name(fault) if fault else TERMINATIONS[self.terminations[row]] or None


class RigBatchEnv:
    """Nothing resets by itself: the caller resets the rows that have ended.

    `spec` is that of a stored policy, whose outputs are then taken in the rig's order.
    """

    def __init__(
        self,
        rig: Rig,
        task: str | None,
        rigs: int,
        rng: np.random.Generator,
        *,
        practice_s: float | None = None,
        spec: PolicySpec | None = None,
        probed: bool = True,
    ) -> None:
        self.settings = settings = rig.settings
        self.rng, self.rigs, self.motors = rng, rigs, len(settings.motors)
        self.rules = TaskRules(rig, rig.task(task), rigs, practice_s)
        self.spec = (spec or spec_of(settings, rig.task(task))).reordered(settings)
        self.plant = Plant(rig, rigs)
        self.link = LinkModel(settings, rigs)
        self._period_ms, self._varied = settings.board.period_ms, practice_s is not None
        self._observer = Observer(self.spec, settings, rigs)
        self.goals = self._observer.goals
        self.goal_sampler = GoalSampler(self.spec.task, settings.board.rate_hz, rigs)
        self._probe, self._probed = LivenessProbe(settings, rigs), probed
        self._decoder = ActionDecoder(self.spec, rigs)
        self._action_map = ActionMap(self.spec.outputs)
        configs = joint_configs(settings), motor_configs(settings), guard_configs(settings)
        of_wheels = settings.pitch, racing_speed(settings)
        self._guards = MotionGuards(
            *configs, settings.driven_indices, unstalling(settings), *of_wheels
        )
        self.estimated = Estimated(settings, self.plant) if settings.imu or settings.balls else None

        self.watch: Callable[[RigStep], None] = lambda step: None  # is given every tick
        self.ticks, self._clock = np.zeros(rigs, np.int64), 0
        self.counts = np.zeros((rigs, len(settings.joints)), np.int64)
        self.seen_counts = self.counts.copy()  # with the noise
        self._unseen_ticks = np.zeros(rigs, np.int64)  # since the host last got a state
        self._actions = np.zeros((rigs, self.motors))  # its answer to that state
        self._commands = np.zeros((rigs, self.motors), np.int64)
        self.strayed = np.zeros(rigs, bool)  # from a success term, so the episode is lost
        self._squared_duty = np.zeros(rigs)

    def reset(self, rows: Flags | None = None, start: tuple[Floats, Floats] | None = None) -> None:
        """`start` gives the joints' positions and speeds, which are otherwise drawn."""
        rows = np.ones(self.rigs, bool) if rows is None else rows
        self.plant.redraw(self.rng, rows)
        task, count = self.rules.task, int(rows.sum())
        self.plant.place(
            rows, *start or draw_starts(self.settings, task, self.rng, count, self._varied)
        )
        self.counts[rows] = self.plant.counts(self.plant.positions)[rows]
        if self.estimated:
            self.estimated.reset(self.rng, rows, self.counts)
        for part in (self.link, self._decoder, self.rules.conditions):
            part.reset(rows)
        self.seen_counts[rows] = self.counts[rows]
        self._observer.reset(self.counts, rows)
        self._probe.reset(self.counts, rows)
        self.goal_sampler.move(self.rng, self.goals.wanted, rows, afresh=True)
        self._guards.restart(list(self.counts.T), keep=~rows)
        self._guards.cool(keep=~rows)
        for tally in (self.ticks, self._unseen_ticks, self._commands):
            tally[rows] = 0
        self.strayed[rows], self._squared_duty[rows] = False, 0.0

    def observe(self) -> NDArray[np.float32]:
        """After a lost state it is the last one again."""
        return self._observer.observe()

    @property
    def seen(self) -> Flags:
        """Whether the last state reached the host."""
        return self._unseen_ticks == 0

    def random_actions(self, rng: np.random.Generator) -> Floats:
        shape, choices = (self.rigs, self.motors), self.spec.choices
        return np.floor(choices * rng.random(shape)) if choices else rng.uniform(-1, 1, shape)

    def true_state(self) -> Floats:
        """What no encoder tells: for a critic, never for a policy."""
        return np.column_stack([self._directed_state(), self.plant.domain.summary()])

    def mirror_signs(self) -> list[float]:
        """What reversing every joint and motor does to the observation, then to the true state."""
        directed, drawn = self._directed_state().shape[1], self.plant.domain.summary().shape[1]
        return self.spec.mirror_signs + [-1.0] * directed + [1.0] * drawn

    def _directed_state(self) -> Floats:
        plant = self.plant
        of_joints = [plant.speeds, plant.domain.zero_offset, self.link.duties / FULL_DUTY]
        return np.column_stack([*of_joints, *plant.unmeasured])

    @property
    def rms_duty(self) -> Floats:
        """Over the part of the episode on which success is judged."""
        ticks = np.maximum(self.ticks - self.rules.judged_from, 1)
        return np.sqrt(self._squared_duty / ticks)

    def step(self, given: Floats) -> RigStep:
        """One step of the policy: `action_repeat` ticks. `given` is what its network gives."""
        waiting, live, step = np.ones(self.rigs, bool), np.ones(self.rigs, bool), None
        for _ in range(self.spec.task.action_repeat):
            seen = self.seen
            self._decoder.choose(given, waiting & seen)  # the host acts only on a state that comes
            waiting &= ~seen
            self.watch(latest := self.tick(live))
            if step is not None:
                latest = latest._replace(rewards=step.rewards + latest.rewards)
                latest = RigStep(*map(np.where, repeat(live), latest, step))
            step, live = latest, ~(latest.terminated | latest.truncated)
        assert step is not None
        return step

    def tick(self, live: Flags) -> RigStep:
        """Rows that are not `live` move on, but their tallies stand."""
        plant, rules = self.plant, self.rules
        self.disturbance = disturbance = plant.domain.disturbance(self.rng)
        seen, seen_next = self.seen, ~disturbance.state_lost
        actions = self._probe.override(self._decoder.actions)
        commands = self._action_map(actions)
        self._actions[seen] = actions[seen]
        duties = self.link.tick(commands, disturbance.drive_lost | ~seen, plant.domain.delay_ms)
        plant.push(disturbance.push * plant.inertia * (1000 / self._period_ms))
        plant.advance(plant.controls(duties))

        counts = plant.counts(plant.positions)
        faults = self._guard(self.estimated.counts(self.rng, counts) if self.estimated else counts)
        self.ticks += live
        self._unseen_ticks += 1
        self.seen_counts = self.counts + disturbance.noise
        self.goals.advance()
        self.goal_sampler.move(self.rng, self.goals.wanted, seen_next, afresh=False)
        self._observer.update(self.seen_counts, self._unseen_ticks, self._actions, seen_next)
        # A sensor's own noise hides stillness from the probe, as it does on a rig.
        probed = np.where(plant.domain.sensor_noise_counts, self.seen_counts, self.counts)
        self._probe.update(probed, self._unseen_ticks, seen_next & self._probed)
        self._unseen_ticks *= disturbance.state_lost
        faults[self._probe.unanswered.any(axis=1)] = Fault.FROZEN_ENCODER
        if plant.steppers:
            faults[~plant.steppers.in_step.all(axis=1)] = Fault.LOST_STEPS

        changes, self._commands = commands - self._commands, commands
        state = self._state()
        on_target = rules.conditions.on_target(state)
        terminations = rules.conditions.terminations(state)
        if rules.task.grasp:
            terminations[plant.dropped(rules.task.grasp.object)] = DROP
        rewards = rules.reward(state, changes / FULL_DUTY, on_target)
        terminated = (faults != Fault.NONE) | (terminations > 0) | plant.diverged
        self._clock += 1
        is_due = not self._varied or self._clock % RESET_EVERY == 0
        truncated = (self.ticks >= rules.ticks) & ~terminated & is_due
        self.strayed |= ((self.ticks[:, None] >= rules.from_ticks) & ~on_target).any(axis=1)
        squares = np.square(duties / FULL_DUTY).mean(axis=1).max(axis=1)
        self._squared_duty += squares * (live & (self.ticks > rules.judged_from))
        rewards[terminated] = rules.failure_reward
        succeeded = truncated & ~self.strayed
        return RigStep(rewards, terminated, truncated, succeeded, faults, terminations)

    def _state(self) -> TaskState:
        positions, speeds = self.plant.every_joint()
        return TaskState(
            self.ticks / self.settings.board.rate_hz,
            by_name(self.plant.joint_names, positions),
            by_name(self.plant.joint_names, speeds),
            by_name(self.spec.task.goals, self.goals.positions),
            by_name(self.settings.motors, self._commands / FULL_DUTY),
        )

    def _guard(self, counts: Integers) -> Integers:
        """The board's guards, asked once a tick, with the tick's mean speed."""
        speeds = ((counts - self.counts) << SPEED_SHIFT) // self._period_ms
        self.counts = counts
        duties = list(self.link.duties.T)
        self._guards.warm(duties, self._period_ms)
        checks = self._guards.check(list(counts.T), list(speeds.T), duties, self._period_ms, True)
        faults = np.zeros(self.rigs, np.int64)
        for fault, _, tripped in reversed(checks):
            faults[tripped] = fault
        return faults
