"""Each check takes a rig with one of its tasks, and returns what is wrong, or None."""

import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from gymnasium.utils.env_checker import check_env
from msgspec.structs import replace

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.devices.servo import Servo
from runtime.policy.file import Policy
from runtime.rig import Randomise, Rig, with_ranges
from runtime.signals.spec import PolicySpec, spec_of
from runtime.sinks import LOG, Sink
from runtime.task.conditions import unmeasured
from runtime.task.state import TaskState, by_name
from runtime.util import one_line
from runtime.util.arrays import Floats
from sim.envs.batch import RigBatchEnv
from sim.envs.gym import make
from sim.envs.starts import draw_starts
from trainer.checks.parity import trace_both
from trainer.checks.stall import false_stalls
from trainer.exporting.graph import actor_graph
from trainer.exporting.policy_files import policy_file
from trainer.networks.actors import new_actor
from trainer.networks.spaces import spaces_of

RIGS, STEPS, HELD_STEPS = 32, 150, 5
PARITY_TICKS, LEAST_PARITY_TICKS, PARITY_SEEDS = 300, 30, 10
MIRROR_MS, MIRROR_TOLERANCE = 100, 0.02
FINE_PULSES = {"min_us": 500, "max_us": 2500, "us_per_rad": 5000}
GENTLE_GAIN = 20.0  # an untrained actor's actions then vary, but seldom end an episode at once


@dataclass(frozen=True)
class Verdict:
    task: str
    check: str
    problem: str | None

    def __str__(self) -> str:
        outcome = f"FAILED: {self.problem}." if self.problem else "ok"
        return f"{self.task:12} {self.check:14} {outcome}"


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    checks: list[Verdict]

    def summary(self) -> str:
        failed = sum(bool(verdict.problem) for verdict in self.checks)
        ending = f"{failed} of {len(self.checks)} checks failed" if failed else "Every check passed"
        return "\n".join([*map(str, self.checks), f"{ending}."])


@dataclass(frozen=True)
class Subject:
    """A rig and one of its tasks."""

    rig: Rig
    task: str

    @property
    def spec(self) -> PolicySpec:
        return spec_of(self.rig.settings, self.rig.task(self.task))

    @cached_property
    def played(self) -> Floats:
        """(steps, rigs, ...), as `play` gives them for seed 0."""
        return np.array(list(self.play(0)))

    def play(self, seed: int) -> Iterator[Floats]:
        """Under random actions: observation, reward, whether it ended, and whether it diverged."""
        batch = _batch(with_ranges(self.rig, pushes_per_s=0.0), self.task, RIGS, seed)
        for number in range(STEPS):
            if number % HELD_STEPS == 0:  # a new one each step would average out, and move nothing
                actions = batch.random_actions(batch.rng)
            step = batch.step(actions)
            ended = step.terminated | step.truncated
            yield np.column_stack([batch.observe(), step.rewards, ended, batch.plant.diverged])
            if ended.any():
                batch.reset(ended)


def check_rig(rig: Rig, task: str | None = None, sink: Sink = LOG) -> CheckResult:
    """Every check, on the task or else on each. Raises BadInput if the rig cannot be simulated."""
    first, verdicts = rig.task_name(task), []
    for name in [first] if task else rig.settings.tasks:
        sink.on_message(f"Checking {name}.")
        subject = Subject(rig, name)
        # Training may well be judged by what no sensor sees, but an ending protects the rig.
        for warning in unmeasured(rig, rig.task(name), rig.task(name).successes):
            sink.on_warning(f"{warning}.")
        verdicts += [Verdict(name, check.__name__, check(subject)) for check in CHECKS]
    return CheckResult(not any(verdict.problem for verdict in verdicts), verdicts)


def gymnasium_api(subject: Subject) -> str | None:
    env = make(subject.rig, subject.task)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # it only warns of an observation out of bounds
        try:
            check_env(env, skip_render_check=True)
        except (AssertionError, UserWarning) as error:
            return f"Gymnasium's checker says: {one_line(error)}"
    return None


def determinism(subject: Subject) -> str | None:
    def repeats(seed: int) -> bool:
        return all(map(np.array_equal, subject.played, subject.play(seed)))

    if not repeats(0):
        return "one seed gave two results. Does a task's function keep state, or draw at random?"
    return "two seeds gave one result" if repeats(1) else None


def signals(subject: Subject) -> str | None:
    played, features = subject.played, subject.spec.features
    if not np.isfinite(played).all() or played[..., -1].any():
        return "the simulation diverged. Check the model's inertias, and shorten its timestep"
    # Over time on one rig, as a dead joint still starts from a different place on each.
    varies = np.diff(played, axis=0)[played[:-1, :, -2] == 0].any(axis=0)
    names = [*(str(feature) for feature in features), "the reward"]
    if constant := [name for name, moves in zip(names, varies, strict=False) if not moves]:
        return (
            f"random actions never change {constant[0]}. Check that a motor can move each joint, "
            "that the encoders are fine enough, and the task's rewards"
        )
    return None


def mirror(subject: Subject) -> str | None:
    """A real rig is never quite even, so it is the model and the terms that are checked."""
    rig, task = subject.rig, subject.task
    if not rig.task(task).mirror:
        return None
    motors = {name: replace(m, dead_band_duty=0.0) for name, m in rig.settings.motors.items()}
    for name, motor in motors.items():
        if isinstance(motor, Servo):  # its pulse is rounded down to a whole microsecond
            fine = replace(motor.servo, level_us=None, **FINE_PULSES)
            motors[name] = replace(motor, servo=fine, max_speed_rad_s=motor.max_speed)
    settings = replace(rig.settings, motors=motors, randomise=Randomise())
    batch = _batch(replace(rig, settings=settings, physics=None), task, 2 * RIGS, 0)
    plant, rules, rng, goals = batch.plant, batch.rules, batch.rng, rig.task(task).goals

    def both_ways(values: Floats) -> Floats:
        return np.concatenate([values, -values])

    starts = draw_starts(settings, rules.task, rng, RIGS, varied=True)
    starts[0][:, settings.balls] /= 2  # a bounce off a stop would magnify any rounding
    plant.place(np.ones(2 * RIGS, bool), *map(both_ways, starts))
    duties = both_ways(rng.uniform(-0.5, 0.5, (RIGS, len(motors))))
    held = np.rint(FULL_DUTY * duties[:, None]).astype(np.int64).repeat(settings.board.period_ms, 1)
    for _ in range(MIRROR_MS // settings.board.period_ms):
        plant.advance(plant.controls(held))
    highest = [goal.range[1] for goal in goals.values()]
    setpoints = both_ways(rng.uniform(0, highest, (RIGS, len(goals))))
    positions, speeds = (by_name(plant.joint_names, part) for part in plant.every_joint())
    state = TaskState(
        np.ones(2 * RIGS), positions, speeds, by_name(goals, setpoints), by_name(motors, duties)
    )
    rewards = rules.judge(state, duties).rewards
    parts = {f"the motion of {name}": (speeds[name], -1) for name in settings.joints}
    for what, (values, sign) in (parts | {"the reward": (rewards, 1)}).items():
        unevenness = np.abs(values[:RIGS] - sign * values[RIGS:]).mean()
        if unevenness > MIRROR_TOLERANCE * np.abs(values).mean():
            return f"{what} is not alike both ways. Leave out `mirror = true`"
    return None


def stall_guard(subject: Subject) -> str | None:
    return next(false_stalls(subject.rig), None)


def endings(subject: Subject) -> str | None:
    task = subject.rig.task(subject.task)
    return next(unmeasured(subject.rig, task, task.ends), None)


def deployment(subject: Subject) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "policy.onnx"
        path.write_bytes(_untrained_policy(subject))
        policy, compared = Policy(path), 0
    for seed in range(PARITY_SEEDS):
        traces = trace_both(subject.rig, policy, seed, PARITY_TICKS - compared)
        if (tick := traces.first_difference) is not None:
            return (
                f"at tick {tick} of seed {seed}, training had counts and duties of "
                f"{traces.trained[tick]}, and the virtual board {traces.deployed[tick]}"
            )
        if (compared := compared + len(traces.deployed)) >= PARITY_TICKS:
            break
    if compared < LEAST_PARITY_TICKS:
        return "its episodes end as they start. Check the task's `end`, and the joints' limits"
    return None


CHECKS = (gymnasium_api, determinism, signals, mirror, stall_guard, endings, deployment)


def _untrained_policy(subject: Subject) -> bytes:
    """A policy file whose actions depend on every feature."""
    spec, played = subject.spec, subject.played
    actor = new_actor(spaces_of(spec), (16, 16), np.random.default_rng(0))
    actor.normaliser.update(played.astype(np.float32))
    actor.body.layers.matrices()[-1][:] *= GENTLE_GAIN
    return policy_file(actor_graph(actor), subject.rig, subject.task, {}, {})


def _batch(rig: Rig, task: str, rigs: int, seed: int) -> RigBatchEnv:
    batch = RigBatchEnv(rig, task, rigs, np.random.default_rng(seed))
    batch.reset()
    return batch
