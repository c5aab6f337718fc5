"""What a run trains: worked out from the user's keys, checked, and then stored with the run."""

import math
import os
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import gymnasium
import msgspec
import numpy as np
from msgspec.structs import replace

from runtime.config import Config, convert
from runtime.policy.compatibility import mismatches
from runtime.rig import Rig, load_rig
from runtime.rig.loader import names_rig
from runtime.signals.spec import spec_of
from runtime.task.functions import functions_digest
from runtime.util import BadInput, spelled, suggestion
from sim.physics.model import build_model
from trainer.algorithms import ALGORITHM_NAMES, algorithm_of
from trainer.algorithms.learner import Algorithm, LearnerSettings
from trainer.algorithms.off_policy import OffPolicySettings
from trainer.envs.gym_config import MAX_SOURCES, GymConfig, make_env
from trainer.envs.space_adapter import SpaceAdapter
from trainer.experience.replay_buffer import transition_bytes
from trainer.exporting.policy_files import portable
from trainer.networks.spaces import Spaces, spaces_of
from trainer.training.options import Keys, TrainOptions, picked

Source = str | os.PathLike[str] | Rig
Sources = Sequence[Source]
MAX_BUFFER_GIB = 16
RIG_KEYS = ("task", "hand_over", "horizon_s", "practice_s")
GYM_KEYS = ("hold_return", "processes", *GymConfig.__struct_fields__[1:])
# For DQN on a task that has none, as shares of the way from the dead band to max_duty.
USUAL_LEVELS = (0.07, 0.2, 0.5, 1.0)


class Job(Config, frozen=True):
    options: TrainOptions
    settings: dict[str, Any]  # the algorithm's, in full
    rigs: tuple[Rig, ...] = ()
    functions: tuple[str | None, ...] = ()  # a digest of each rig's Python files
    environment: GymConfig | None = None

    @property
    def algorithm(self) -> Algorithm:
        return algorithm_of(self.options.algo)

    @property
    def learning(self) -> LearnerSettings:
        return convert(self.settings, self.algorithm.settings)

    @property
    def learning_keys(self) -> Keys:
        """A setting that is newer than the run is as it was before it existed, and no default."""
        return msgspec.to_builtins(self.learning)


def new_job(sources: Sources, keys: Keys) -> tuple[Job, list[Rig]]:
    """Also returns the rigs with their folders, which a stored job doesn't keep."""
    if not 1 <= len(sources) <= MAX_SOURCES:
        raise BadInput(f"Name from 1 to {MAX_SOURCES} rigs or environments.")
    ids = [str(source) for source in sources if is_gym_id(source)]
    rigs = [load_rig(source) for source in sources if not is_gym_id(source)]
    if ids and rigs:
        raise BadInput(f"{ids[0]} is no rig, as {rigs[0].name} is; train them apart.")
    options = picked(keys, TrainOptions)
    _check_names(keys, options.algo, on_rig=bool(rigs))
    environment, functions = None, []
    if ids:
        environment = picked(keys | {"ids": ids}, GymConfig)
        with closing(make_env(environment)) as env:
            spaces = SpaceAdapter(env.observation_space, env.action_space).spaces
        if options.adaptive and not (environment.randomise and options.hold_return):
            raise BadInput(
                f"On Gymnasium, {spelled('--adaptive', 'adaptive=True')} needs [randomise] ranges "
                "to start from, and a hold_return at which to widen them; "
                "add both to the settings."
            )
    else:
        for rig in rigs:
            build_model(rig)  # so that one which MuJoCo refuses leaves no folder behind
        task = rigs[0].task_name(options.task)
        options = replace(options, task=task, hand_over=keys.get("hand_over", True))
        rigs = _compatible(rigs, task, options)
        spaces = spaces_of(spec_of(rigs[0].settings, rigs[0].task(task)))
        functions = [functions_digest(rig, rig.task(task).functions) for rig in rigs]
    algorithm = algorithm_of(options.algo)
    gentle = any(_needs_gentle_settings(rig, options.task) for rig in rigs)
    defaults = algorithm.defaults(bool(rigs), spaces, bool(keys.get("memory")), gentle)
    settings = picked(defaults | keys, algorithm.settings)
    if "envs" not in keys:
        settings = replace(settings, envs=max(settings.envs, len(sources)))
    _check_settings(settings, spaces, len(sources))
    stored = tuple(map(portable, rigs)), tuple(functions), environment
    return Job(options, msgspec.to_builtins(settings), *stored), rigs


def _needs_gentle_settings(rig: Rig, task: str | None) -> bool:
    """The quick ones explore widely, and learn a bolder swing.

    Within an identified rig's narrow ranges, that leaves too little margin for the real one. And
    where duty costs nothing, a motor that hardly matters drifts to full duty and stays there.
    """
    prices_duty = any(reward.term == "duty" for reward in rig.task(task).rewards)
    return bool(rig.identified) or not prices_duty


def is_gym_id(source: Source) -> bool:
    """What is neither gets the message about rigs, unless it looks like an id."""
    if not isinstance(source, str) or names_rig(source):
        return False
    name, _, version = source.rpartition("-v")
    is_known = any(spec.name == source for spec in gymnasium.registry.values())
    return bool(name and version.isdigit()) or ":" in source[2:] or is_known


def _check_names(keys: Keys, algo: str, on_rig: bool) -> None:
    known = *TrainOptions.__struct_fields__, *GYM_KEYS, *algorithm_of(algo).keys
    for key in keys:
        if key in (GYM_KEYS if on_rig else RIG_KEYS):
            meant = "Gymnasium environments" if on_rig else "rigs"
            raise BadInput(f"The setting {key} is only for {meant}; leave it out.")
        if key not in known:
            owners = [name for name in ALGORITHM_NAMES if key in algorithm_of(name).keys]
            hint = f"it is for {' and '.join(owners)}." if owners else suggestion(key, known)
            raise BadInput(f"{algo} has no setting {key[:60]!r}; {hint}")


def _check_settings(settings: LearnerSettings, spaces: Spaces, sources: int) -> None:
    settings.check_spaces(spaces)
    if settings.envs < sources or (rows := settings.envs * settings.rollout_steps) < 2:
        raise BadInput("envs must give each rig or environment one, and a rollout two steps.")
    if isinstance(settings, OffPolicySettings):
        rows += settings.replay_size
    if (gib := rows * transition_bytes(spaces) / 2**30) > MAX_BUFFER_GIB:
        raise BadInput(
            f"The buffers would take {math.ceil(gib):,} GiB, and the limit is {MAX_BUFFER_GIB}; "
            "lower envs, rollout_steps or replay_size."
        )


def _compatible(rigs: list[Rig], task: str, options: TrainOptions) -> list[Rig]:
    """One policy file, which names the first rig, must be able to run on them all."""
    first, *others = rigs
    if others and options.adaptive:
        flag = spelled("--adaptive", "adaptive=True")
        raise BadInput(f"{flag} widens the ranges of one rig; name only one.")
    for rig in others:
        its, ours = (spec_of(r.settings, r.task(task)) for r in (rig, first))
        misfits = list(mismatches(first.settings, task, rig.settings))
        alike = its.features == ours.features and its.choices == ours.choices
        alike &= list(rig.settings.motors) == list(first.settings.motors)
        if not misfits and not alike:
            misfits = ["its observations or actions differ"]
        if misfits:
            raise BadInput(
                f"A policy for {first.name} would not fit {rig.name}: {'; '.join(misfits)}.\n"
                "Train them apart, or name the smallest first."
            )
    if options.algo == "dqn" and not first.task(task).duty_levels:
        return [_with_levels(rig, task, first) for rig in rigs]
    return rigs


def _with_levels(rig: Rig, task: str, first: Rig) -> Rig:
    motors = first.settings.motors.values()
    most = min(motor.max_duty for motor in motors)
    least = min(max(max(motor.dead_bands) for motor in motors), most / 2)
    duties = np.minimum(np.round(least + (most - least) * np.array(USUAL_LEVELS), 4), most)
    levelled = replace(rig.task(task), duty_levels=tuple(np.r_[-duties[::-1], 0, duties].tolist()))
    return replace(rig, settings=replace(rig.settings, tasks=rig.settings.tasks | {task: levelled}))
