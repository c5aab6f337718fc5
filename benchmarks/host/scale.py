"""Time and memory at ten times the environments, the episode's length and the recording's.

Run from the repository's root: python -m benchmarks.host.scale POLICY

Each job has a process of its own. Its time is CPU time after the imports, and its memory is the
peak over what the imports took.
"""

import contextlib
import io
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness.rigs import edited_rig, rig_folder
from benchmarks.harness.scoring import print_heading, print_row
from calibration.identification.identify import identify
from runtime import Policy, load_rig
from runtime.cli import main as poise
from runtime.policy.file import metadata_of
from runtime.recording.reader import Recording
from trainer.evaluation.episodes import evaluate_policy
from trainer.finetuning.episodes import episodes_in
from trainer.training.job import new_job
from trainer.training.train import new_run

ENVS, ROLLOUTS, EPISODE_S, RECORDING_S = 192, 12, 10, 40


def practise(policy: str, home: Path, times: int) -> None:
    run = new_run(*new_job(["cartpole"], {"envs": ENVS * times, "rollout_steps": 8}), home, None)
    run.ROW_STEPS, run.review = 1, lambda row, max_steps: None
    for _ in range(ROLLOUTS):
        run.advance(10**9, lambda: False)


def evaluate(policy: str, home: Path, times: int) -> None:
    longer = {"episode_s = 10": f"episode_s = {EPISODE_S * times}"}
    evaluate_policy(Policy(policy), edited_rig(home / f"long{times}", longer), 64)


def record(policy: str, home: Path, times: int) -> None:
    words = ["run", policy, "--rig", "cartpole", "--port", "virtual", "--yes"]
    poise([*words, "--seconds", str(RECORDING_S * times), "--log", str(home / f"{times}.csv")])


def fit(policy: str, home: Path, times: int) -> None:
    identify(rig_folder(home / f"fitted{times}"), [home / f"{times}.csv"])


def report(policy: str, home: Path, times: int) -> None:
    poise(["report", policy, str(home / f"{times}.csv"), "--out", str(home / f"{times}.html")])


def relive(policy: str, home: Path, times: int) -> None:
    spec = metadata_of(Policy(policy)).spec
    for lived in episodes_in(Recording(home / f"{times}.csv"), load_rig("cartpole"), "swingup"):
        lived.rollout(spec)


JOBS = {
    f"Training on {ENVS} environments": practise,
    f"Evaluating episodes of {EPISODE_S} s": evaluate,
    f"Running and recording for {RECORDING_S} s": record,
    "Identifying from that recording": fit,
    "Its report": report,
    "Its transitions, for fine-tuning": relive,
}


def measured(job: Callable[..., None], *given: object) -> tuple[float, float]:
    """Seconds and MiB."""
    started_s, imported_kib = time.process_time(), _peak_kib()
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        job(*given)
    return time.process_time() - started_s, (_peak_kib() - imported_kib) / 1024


def _peak_kib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(policy: str) -> None:
    print_heading("Job", "Seconds", "At ten times", "Ratio", "MiB", "At ten times", "Ratio")
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as home, context.Pool(1, maxtasksperchild=1) as pool:
        for name, job in JOBS.items():
            sizes = [pool.apply(measured, (job, policy, Path(home), times)) for times in (1, 10)]
            (s, large_s), (mib, large_mib) = zip(*sizes, strict=True)
            memory = f"{mib:.0f}", f"{large_mib:.0f}", f"{large_mib / max(mib, 1):.1f}"
            print_row(name, f"{s:.2f}", f"{large_s:.2f}", f"{large_s / s:.1f}", *memory)


if __name__ == "__main__":
    main(*sys.argv[1:])
