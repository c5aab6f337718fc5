"""Whole commands, start-up included, beside the same commands of the last release.

Run from the repository's root: python -m benchmarks.training.release FOLDER COMMAND TEMPLATE...

COMMAND is train, or else quantise, report or run, which use the runs that train left in FOLDER.
The two sides take turns. Each has run once before, so that no compiling is timed; `compiling` as
COMMAND times that apart. It needs git, and Linux or macOS.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.harness.scoring import print_heading, print_row

RELEASE, SEEDS, EPISODES = "4d3332f", range(100, 105), 1024
POISE = [sys.executable, "-P", "-c", "import sys, runtime.cli; sys.exit(runtime.cli.main())"]
# A child begins with its parent's peak of memory, so a small process stands between.
MEASURED = (
    "import os, subprocess, sys; usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2]; "
    "print(usage.ru_maxrss / 2 ** (20 if sys.platform == 'darwin' else 10))"
)


class Outcome(NamedTuple):
    seconds: float
    memory_mib: float  # of its largest process
    result: dict


def poise(source: Path, *arguments: object, **variables: str) -> Outcome:
    environment = os.environ | {"PYTHONPATH": str(source)} | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-S", "-c", MEASURED, *POISE, *map(str, arguments), "--json"]
    started_s = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    *_, result, memory_mib = done.stdout.splitlines()
    return Outcome(time.perf_counter() - started_s, float(memory_mib), json.loads(result))


def installed_release(folder: Path) -> Path:
    """With its own list of commands, and this environment's libraries."""
    if not (target := folder / "release").exists():
        with TemporaryDirectory() as scratch:
            archive = Path(scratch, "poise.tar")
            subprocess.run(
                ["git", "archive", "--prefix=poise/", "-o", archive, RELEASE], check=True
            )
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            subprocess.run([*pip, "--target", target, archive], check=True)
    return target


def arguments_of(command: str, template: str, seed: int, run: Path) -> list[object]:
    return {
        "train": [template, "--seed", seed, "--out", run],
        "quantise": [run, "--rig", template, "--seed", seed, "--out", run / "small.onnx"],
        "report": [run],
        "run": [run, "--rig", template, "--port", "virtual", "--seconds", 10, "--yes"],
    }[command]


def success_rate(command: str, template: str, run: Path, result: dict) -> float | None:
    """Today's simulator judges the trained policies of both, on rigs that neither has drawn."""
    if command == "train":
        flags = "--rig", template, "--episodes", EPISODES, "--seed", 1, "--no-margins"
        result = poise(Path.cwd(), "eval", run, *flags).result
    return result.get("success_rate")


def compare(folder: Path, command: str, template: str) -> None:
    sides = {"released": installed_release(folder), "now": Path.cwd()}
    outcomes, rates = {side: [] for side in sides}, {side: [] for side in sides}
    for seed in SEEDS:
        for side, source in sides.items():
            run = folder / f"{side}-{template}-{seed}"
            outcome = poise(source, command, *arguments_of(command, template, seed, run))
            if error := outcome.result.get("error"):
                raise SystemExit(error)
            outcomes[side].append(outcome)
            rates[side].append(success_rate(command, template, run, outcome.result))
    medians_s = {side: statistics.median(o.seconds for o in outcomes[side]) for side in sides}
    for side, its in outcomes.items():
        print_row(
            template,
            side,
            ", ".join(f"{outcome.seconds:.1f}" for outcome in its),
            f"{medians_s[side]:.1f}",
            f"{medians_s['released'] / medians_s[side]:.2f}",
            ", ".join(f"{o.result['steps'] / 1000:.0f}" for o in its if "steps" in o.result),
            ", ".join(f"{rate:.1%}" for rate in rates[side] if rate is not None),
            f"{max(outcome.memory_mib for outcome in its):.0f}",
        )


def compiling(template: str) -> None:
    with TemporaryDirectory() as scratch:
        first, again = (
            poise(
                Path.cwd(), "train", template, "--out", Path(scratch, out), NUMBA_CACHE_DIR=scratch
            )
            for out in ("first", "again")
        )
    print(
        f"The first run takes {first.seconds - again.seconds:.0f} s more than the same one again,"
    )
    print(f"and {first.memory_mib:.0f} MiB where that takes {again.memory_mib:.0f}.")


def main(folder: str, command: str, *templates: str) -> None:
    (kept := Path(folder).resolve()).mkdir(parents=True, exist_ok=True)
    if command == "compiling":
        return compiling(templates[0])
    for source in (installed_release(kept), Path.cwd()):
        with TemporaryDirectory() as run:
            poise(source, "train", "pendulum", "--steps", 1, "--out", run)
    columns = "Seconds, by seed", "Median", "Times as fast", "Steps, thousands", "Success", "MiB"
    print_heading("Template", "Code", *columns)
    for template in templates:
        compare(kept, command, template)
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
