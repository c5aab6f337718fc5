"""A batch of episodes, from action to observation, as the control loop would run them."""

from collections.abc import Callable
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.messages import Fault
from runtime.faults import fault_name
from runtime.rig import Rig
from runtime.signals.spec import PolicySpec, spec_of
from runtime.task.conditions import DROP, TERMINATIONS
from runtime.task.state import TaskState, by_name
from runtime.util.arrays import Flags, Floats, Integers
from sim.compiling import per_rig
from sim.envs.goal_sampler import GoalSampler
from sim.envs.guards import BatchGuards
from sim.envs.host import BatchHost
from sim.envs.rewards import TaskRules
from sim.envs.starts import draw_starts
from sim.physics.actuators import response_table
from sim.physics.link_model import LinkModel
from sim.physics.plant import Plant
from sim.physics.sensors import Estimated

RESET_EVERY = 10  # ticks. Training episodes wait to end together, as a reset costs a whole tick.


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
        coarse_ms: int | None = None,
    ) -> None:
        self._rig, self.settings = rig, (settings := rig.settings)
        self.rng, self.rigs, self.motors = rng, rigs, len(settings.motors)
        self.rules = TaskRules(rig, rig.task(task), rigs, practice_s)
        self.spec = (spec or spec_of(settings, rig.task(task))).reordered(settings)
        self.plant = Plant(rig, rigs, coarse_ms=coarse_ms)
        self._lead_ms = round(1000 * self.plant.lead_s)  # which a longer delay makes up for
        self.link = LinkModel(settings, rigs, self._lead_ms)
        self._period_ms, self._varied = settings.board.period_ms, practice_s is not None
        self.host = BatchHost(self.spec, settings, rigs, probed)
        self.goal_sampler = GoalSampler(self.spec.task, settings.board.rate_hz, rigs)
        self._guards = BatchGuards(settings, rigs)
        self.estimated = Estimated(settings, self.plant) if settings.imu or settings.balls else None

        self.watch: Callable[[RigStep], None] = lambda step: None  # is given every tick
        self.ticks, self._clock = np.zeros(rigs, np.int64), 0
        self.counts = np.zeros((rigs, len(settings.joints)), np.int64)
        self._starts = np.zeros((2, *self.counts.shape))  # positions and speeds
        self.seen_counts = self.counts.copy()  # with the noise
        self.retired = np.zeros(rigs, bool)  # of no more interest, so no longer simulated
        self._commands = np.zeros((rigs, self.motors), np.int64)
        self.strayed = np.zeros(rigs, bool)  # from a success term, so the episode is lost
        self._squared_duty = np.zeros(rigs)
        self._note_draws()

    def reset(
        self,
        rows: Flags | None = None,
        start: tuple[Floats, Floats] | None = None,
        again: Flags | None = None,
    ) -> None:
        """`start` gives the joints' positions and speeds, which are otherwise drawn.

        The rows that play `again` keep the rig and the start of their last episode.
        """
        rows = np.ones(self.rigs, bool) if rows is None else rows
        new = rows if again is None else rows & ~again
        if count := int(new.sum()):
            self.plant.redraw(self.rng, new)
            self._note_draws()
            task, settings, starts = self.rules.task, self.settings, self._starts
            drawn = start or draw_starts(settings, task, self.rng, count, self._varied)
            starts[0, new], starts[1, new] = drawn
        if count < rows.sum():
            self.plant.rewind(rows & ~new)
        self.plant.place(rows, *self._starts[:, rows])
        self.counts[rows] = self.plant.counts(self.plant.positions)[rows]
        if self.estimated:
            self.estimated.reset(self.rng, rows, self.counts)
        self.seen_counts[rows] = self.counts[rows]
        self.link.reset(rows)
        self.rules.reset(rows)
        self.host.reset(rows, self.counts)
        self._guards.reset(rows, self.counts)
        self.goal_sampler.move(self.rng, self.host.wanted, rows, afresh=True)
        for tally in (self.ticks, self._commands, self.strayed, self.retired, self._squared_duty):
            tally[rows] = 0

    def _note_draws(self) -> None:
        domain = self.plant.domain
        self._responses, self._drawn = response_table(self._rig, domain), domain.summary()
        self._delay_ms = domain.delay_ms + self._lead_ms

    def observe(self) -> NDArray[np.float32]:
        return self.host.observe()

    def random_actions(self, rng: np.random.Generator) -> Floats:
        shape, choices = (self.rigs, self.motors), self.spec.choices
        return np.floor(choices * rng.random(shape)) if choices else rng.uniform(-1, 1, shape)

    def true_state(self) -> Floats:
        """What no encoder tells: for a critic, never for a policy."""
        return np.concatenate([*self._directed_state(), self._drawn], axis=1)

    def mirror_signs(self) -> list[float]:
        """What reversing every joint and motor does to the observation, then to the true state."""
        directed, drawn = np.hstack(self._directed_state()).shape[1], self._drawn.shape[1]
        return self.spec.mirror_signs + [-1.0] * directed + [1.0] * drawn

    def _directed_state(self) -> list[Floats]:
        plant = self.plant
        of_joints = [plant.speeds, plant.domain.zero_offset, self.link.duties / FULL_DUTY]
        return [*of_joints, *plant.unmeasured]

    @property
    def rms_duty(self) -> Floats:
        """Over the part of the episode on which success is judged."""
        ticks = np.maximum(self.ticks - self.rules.judged_from, 1)
        return np.sqrt(self._squared_duty / ticks)

    def step(self, given: Floats) -> RigStep:
        """One step of the policy: `action_repeat` ticks. `given` is what its network gives."""
        waiting, live, step = np.ones(self.rigs, bool), np.ones(self.rigs, bool), None
        for _ in range(self.spec.task.action_repeat):
            self.host.choose(given, waiting & self.host.seen)  # it acts only on a state that comes
            waiting &= ~self.host.seen
            self.watch(latest := self.tick(live))
            if step is not None:
                latest = latest._replace(rewards=step.rewards + latest.rewards)
                latest = RigStep(*map(np.where, repeat(live), latest, step))
            step, live = latest, ~(latest.terminated | latest.truncated)
        assert step is not None
        return step

    def tick(self, live: Flags) -> RigStep:
        """Rows that are not `live` move on, but their tallies stand."""
        plant, rules, host = self.plant, self.rules, self.host
        self.disturbance = disturbance = plant.domain.disturbance(self.rng)
        commands = host.commands()
        duties = self.link.tick(commands, disturbance.drive_lost | ~host.seen, self._delay_ms)
        plant.push(disturbance.push * plant.inertia * (1000 / self._period_ms))
        simulated = np.flatnonzero(~self.retired) if self.retired.any() else None
        plant.advance(plant.controls(duties, responses=self._responses), simulated)

        before, self.counts = self.counts, plant.counts(plant.positions)
        if self.estimated:
            self.counts = self.estimated.counts(self.rng, self.counts)
        faults = self._guards.check(before, self.counts, self.link.duties)
        self.seen_counts = self.counts + disturbance.noise
        # A sensor's own noise hides stillness from the probe, as it does on a rig.
        probed = np.where(plant.domain.sensor_noise_counts, self.seen_counts, self.counts)
        faults[host.tick(~disturbance.state_lost, self.seen_counts, probed)] = Fault.FROZEN_ENCODER
        self.goal_sampler.move(self.rng, host.wanted, host.seen, afresh=False)
        if plant.steppers:
            faults[~plant.steppers.in_step.all(axis=1)] = Fault.LOST_STEPS

        self.ticks += live
        changes, self._commands = commands - self._commands, commands
        rewards, on_target, terminations = rules.judge(self._state(), changes / FULL_DUTY)
        if rules.task.grasp:
            terminations[plant.dropped(rules.task.grasp.object)] = DROP
        terminated = (faults | terminations | plant.diverged) > 0
        rewards[terminated] = rules.failure_reward
        self._clock += 1
        is_due = not self._varied or self._clock % RESET_EVERY == 0
        truncated = (self.ticks >= rules.ticks) & ~terminated & is_due
        judged = self.ticks, live, rules.from_ticks, rules.judged_from
        _tally(self.strayed, self._squared_duty, *judged, on_target, duties)
        succeeded = truncated & ~self.strayed
        return RigStep(rewards, terminated, truncated, succeeded, faults, terminations)

    def _state(self) -> TaskState:
        positions, speeds = self.plant.every_joint()
        return TaskState(
            self.ticks / self.settings.board.rate_hz,
            by_name(self.plant.joint_names, positions),
            by_name(self.plant.joint_names, speeds),
            by_name(self.spec.task.goals, self.host.goals),
            by_name(self.settings.motors, self._commands / FULL_DUTY),
        )


@per_rig
def _tally(
    strayed: Flags,
    squared_duty: Floats,
    ticks: Integers,
    live: Flags,
    from_ticks: Floats,
    judged_from: int,
    on_target: Flags,
    duties: Integers,
) -> None:
    """Adds the mean square of a tick's duties, for the motor that had the most."""
    for r in range(len(ticks)):
        for term, first_tick in enumerate(from_ticks):
            strayed[r] |= ticks[r] >= first_tick and not on_target[r, term]
        if live[r] and ticks[r] > judged_from:
            most = 0
            for m in range(duties.shape[2]):
                total = 0
                for duty in duties[r, :, m]:
                    total += duty * duty
                most = max(most, total)
            squared_duty[r] += most / (duties.shape[1] * FULL_DUTY**2)
