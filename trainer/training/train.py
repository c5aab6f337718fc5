"""A training run, from rigs or environments to a folder with a policy, a checkpoint and logs."""

import math
import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from runtime.rig import Rig
from runtime.sinks import LOG, Sink
from runtime.util import BadInput, spelled
from runtime.util.stopping import on_stop_signal
from trainer.envs.gym import GymVecEnv
from trainer.envs.rigs import RigVecEnv
from trainer.evaluation.episodes import GOOD_RATE, Stream
from trainer.training.checkpoint import Checkpoint, Progress, locked
from trainer.training.job import Job, Source, new_job
from trainer.training.logs import Logs
from trainer.training.options import Keys, given_keys, keys_of, merged
from trainer.training.resume import resumed_job
from trainer.training.runs.gym import GymRun
from trainer.training.runs.options import OptionsRun
from trainer.training.runs.rigs import RigRun
from trainer.training.runs.run import Run, TrainingResult
from trainer.training.starting_policy import StartingPolicy

RIG_STEPS = 5_000_000
# Someone is waiting, so a policy that is good but has not solved its task is tried all the same.
USUAL_STEPS = 1_200_000
CHECKPOINT_EVERY_S = 5.0
WORK_PER_CHECKPOINT = 25  # times what writing the last one took, if that is longer


def train(
    rig: Source | Sequence[Source],
    out: str | os.PathLike[str],
    resume: bool = False,
    progress: bool = True,
    settings: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    device: str = "cpu",
    sink: Sink = LOG,
    start_from: Path | None = None,
    **flags: Any,
) -> TrainingResult:
    """As `trainer.train`, with its `progress` going to the sink. Flags win over the settings."""
    sources = [rig] if isinstance(rig, str | os.PathLike | Rig) else list(rig)
    keys, stop = merged(keys_of(settings), given_keys(flags)), threading.Event()
    if device != "cpu":
        from trainer.networks.autograd import check_device  # torch, which most runs do without

        check_device(device)
    if start_from and resume:
        both = f"{spelled('--from', 'start_from')} or {spelled('--resume', 'resume=True')}"
        raise BadInput(f"A run begins only once; give {both}, and not both.")
    start = StartingPolicy(start_from) if start_from else None
    keys = merged(start.usual_keys(keys), keys) if start else keys
    with on_stop_signal(stop.set), ExitStack() as held:
        run = _opened(sources, keys, Path(out), resume, device, held)
        if start:
            start.take_up(run, sink, stop.is_set)
        for warning in run.warnings:
            sink.on_warning(f"{warning}.")
        with closing(run):
            if progress and isinstance(run, RigRun):
                run.prepare_video()
            _loop(run, stop, sink if progress else Sink())
            result = run.finish(run.out / "policy.onnx", stop.is_set())
            if isinstance(run, RigRun) and not stop.is_set():
                run.add_video(sink)
    return result


def train_for_trial(
    rig: Source, out: Path, sink: Sink, keys: Keys | None = None, *, budgets: Sequence[int]
) -> TrainingResult:
    """Goes on with any run in `out`, to each number of steps in turn, until the policy is good.

    Raises KeyboardInterrupt if it is stopped.
    """
    for steps in budgets:
        resume = (out / "checkpoint.pt").exists()
        trained = train(rig, out, resume, settings=keys, sink=sink, steps=steps)
        if trained.interrupted:
            raise KeyboardInterrupt
        if (trained.success_rate or 0.0) >= GOOD_RATE:
            break
    return trained


def new_run(
    job: Job, rigs: Sequence[Rig], out: Path, checkpoint: Checkpoint | None, device: str = "cpu"
) -> Run:
    options, settings = job.options, job.learning
    progress = checkpoint.progress if checkpoint else Progress()
    rng = np.random.default_rng([Stream.TRAINING, options.seed, progress.steps])
    adr_steps = progress.adr_steps if options.adaptive else None
    if job.environment:
        more = adr_steps, options.hold_return or 1.0, options.processes
        gym = GymVecEnv(job.environment, settings.envs, rng, *more)
        kind = OptionsRun if options.algo == "options" else GymRun
        run: Run = kind(job, gym, out, progress, device)
    else:
        task = rigs[0].task_name(options.task)
        env = RigVecEnv(rigs, task, settings.envs, rng, settings.practice_s, adr_steps)
        run = RigRun(job, env, out, progress, device)
    if checkpoint:
        checkpoint.restore(run.restore)
    return run


def _opened(
    sources: Sequence[Source], keys: Keys, out: Path, resume: bool, device: str, held: ExitStack
) -> Run:
    """The folder stays locked until `held` closes."""
    path, flag = out / "checkpoint.pt", spelled("--resume", "resume=True")
    if not resume:
        job, rigs = new_job(sources, keys)
        held.enter_context(locked(out))  # not before, so that bad settings leave no folder
        if path.exists() or (out / "policy.onnx").exists():
            raise BadInput(f"{out} holds a run already; pass {flag}, or choose another folder.")
        return new_run(job, rigs, out, None, device)
    if not path.exists():
        raise BadInput(f"{out} has no checkpoint to resume; leave out {flag}.")
    held.enter_context(locked(out))
    checkpoint = Checkpoint(path)
    job, rigs = resumed_job(checkpoint.job, sources, keys, out)
    if "steps" not in keys and checkpoint.progress.steps >= (job.options.steps or 0):
        job = replace(job, options=replace(job.options, steps=None))  # those are used up
    if job.options.stop_at_return != checkpoint.job.options.stop_at_return:
        checkpoint.progress.solved = False
    return new_run(job, rigs, out, checkpoint, device)


def _loop(run: Run, stop: threading.Event, sink: Sink) -> None:
    options, progress, due_s = run.job.options, run.progress, -math.inf
    max_steps = options.steps or (RIG_STEPS if run.job.rigs else run.job.algorithm.gym_steps)
    with closing(Logs(run.out, progress.history, max_steps, sink)) as logs:
        while not (progress.solved or progress.steps >= max_steps or stop.is_set()):
            logs.add(run.advance(max_steps, stop.is_set))
            if isinstance(run, RigRun):
                sink.on_preview(run.preview)
            if (now_s := time.perf_counter()) >= due_s:
                run.save()
                took_s = time.perf_counter() - now_s
                due_s = now_s + max(CHECKPOINT_EVERY_S, WORK_PER_CHECKPOINT * took_s)
    run.save()  # at once, in case the evaluation is not waited for
