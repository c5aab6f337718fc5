"""Going on with a run, as the same job that it began as."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from runtime.rig import Rig
from runtime.util import BadInput
from trainer.training.job import GYM_KEYS, RIG_KEYS, Job, Sources, is_gym_id, new_job
from trainer.training.options import Keys, TrainOptions, merged, picked

CHANGEABLE = ("steps", "stop_at_return", "stop_episodes", "processes")


def resumed_job(job: Job, sources: Sources, keys: Keys, out: Path) -> tuple[Job, list[Rig]]:
    """Keys that are not given stay as they were. Those that are must agree, but for a few."""
    keys = merged(_stored_keys(job), keys)
    # These two come first, as the stored keys would make no sense with either changed.
    if picked(keys, TrainOptions).algo != job.options.algo:
        raise _refusal(out, "algorithm")
    if any(map(is_gym_id, sources)) == bool(job.rigs):
        raise _refusal(out, "rig or environment")
    resumed, rigs = new_job(sources, keys)
    now = _fixed_parts(resumed)
    for what, before in _fixed_parts(job).items():
        if now[what] != before:
            raise _refusal(out, what)
    if resumed.learning == job.learning:  # in their old order, so that the policy's bytes stay
        resumed = replace(resumed, settings=job.settings)
    return resumed, rigs


def _stored_keys(job: Job) -> Keys:
    keys = msgspec.to_builtins(job.options) | job.learning_keys
    keys |= msgspec.to_builtins(job.environment) or {}
    foreign = ("ids", *(GYM_KEYS if job.rigs else RIG_KEYS))
    return {key: value for key, value in keys.items() if key not in foreign}


def _fixed_parts(job: Job) -> dict[str, Any]:
    """By the words for each in a refusal."""
    settings = asdict(job.options) | asdict(job.learning)
    return {
        "number of rigs": len(job.rigs),
        "identification": [rig.physics for rig in job.rigs],
        "rig.toml or calibration": [rig.settings for rig in job.rigs],
        "model": [rig.model_xml for rig in job.rigs],
        "environment": job.environment,
        "kind of randomisation": job.options.adaptive,
        **{key: value for key, value in settings.items() if key not in CHANGEABLE},
        "Python file": job.functions,
    }


def _refusal(out: Path, what: str) -> BadInput:
    return BadInput(f"{out} began with another {what}; use that, or start in a new folder.")
