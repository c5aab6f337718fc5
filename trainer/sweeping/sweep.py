"""A sweep from its plan to its result."""

import io
import threading
from contextlib import AbstractContextManager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from filelock import FileLock, Timeout

from runtime.commands.common import warn
from runtime.errors import BadInput
from runtime.files import cannot_write
from runtime.stopping import on_stop_signal
from trainer.assessment import columns
from trainer.sweeping.cargo import Cargo, packed
from trainer.sweeping.cluster import check_address, ray_session
from trainer.sweeping.ledger import Ledger
from trainer.sweeping.plan import Plan
from trainer.sweeping.trial import Outcome, Score

SHOWN_TRIALS = 10


@dataclass(frozen=True)
class SweepResult:
    """Its figures are the best trial's, on episodes that played no part in choosing it."""

    table: Path
    trials: list[dict[str, Any]]  # the table's rows
    interrupted: bool
    policy: Path | None = None
    success_rate: float | None = None
    mean_return: float | None = None
    missed: bool = True
    trial: int | None = None
    settings: dict[str, Any] | None = None  # as they were given


def run_sweep(
    plan: Plan, out: Path, address: str | None = None, jobs: int | None = None
) -> tuple[SweepResult, str]:
    """Runs the trials that `out` lacks. Also returns a summary."""
    cargo = Cargo(plan.source, str(Path.cwd()))
    if address is not None:
        cargo = packed(plan.source, plan.modules)
        check_address(address)
    stop = threading.Event()
    with _locked(out), on_stop_signal(stop.set):
        ledger = Ledger(out, plan)
        if ledger.pending:
            # Tune prints a banner however quiet it is told to be.
            with suppress(KeyboardInterrupt), redirect_stdout(io.StringIO()):
                _tune(cargo, ledger, address, jobs, stop)
        ledger.publish()
    result = _result(ledger, out, stop.is_set() and bool(ledger.pending))
    return result, _summary(result, ledger.varied)


def _locked(out: Path) -> AbstractContextManager[object]:
    try:
        out.mkdir(parents=True, exist_ok=True)
        return FileLock(out / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise BadInput(f"Another sweep is using {out}; wait, or choose another folder.") from error
    except OSError as error:
        raise cannot_write(out, error) from error


def _tune(
    cargo: Cargo, ledger: Ledger, address: str | None, jobs: int | None, stop: threading.Event
) -> None:
    trials = ledger.pending
    left = set(trials)

    def ended(digest: str, outcome: Outcome) -> None:
        record = ledger.add(digest, outcome)
        left.discard(digest)
        keys = ", ".join(f"{k}={record.keys[k]}" for k in ledger.varied if k in record.keys)
        how = f"{_worded(record.trained.ranking)}." if record.trained else f"failed. {record.error}"
        _say(f"Trial {record.number} ({keys}): {how} {len(left)} to go.")

    def retried(digest: str) -> None:
        warn(f"Trial {ledger.number_of(digest)} lost its worker, and starts again.")

    # Ray takes SIGTERM for itself as it starts, so this takes it back.
    with ray_session(address, jobs) as scratch, on_stop_signal(stop.set):
        from trainer.sweeping import tuning

        _say(f"Trials to run: {len(trials)}. Cores: {tuning.cores() or 'none yet, so they wait'}.")
        tuning.run_trials(cargo, trials, scratch, jobs, ended, retried, stop.is_set)


def _result(ledger: Ledger, out: Path, interrupted: bool) -> SweepResult:
    for best in ledger.ranked:
        if run := best.trained:
            figures = run.fresh.success_rate, run.fresh.mean_return, run.missed
            winner = out / "policy.onnx", *figures, best.number, best.keys
            return SweepResult(ledger.table, ledger.rows(), interrupted, *winner)
    return SweepResult(ledger.table, ledger.rows(), interrupted)


def _summary(result: SweepResult, varied: list[str]) -> str:
    lines, ranked = [], [row for row in result.trials if row["rank"]]
    if result.mean_return is not None:
        cells = [
            (
                *(str(row[name]) for name in ("trial", *varied)),
                "-" if row["success_rate"] is None else f"{row['success_rate']:.1%}",
                f"{row['mean_return']:.2f}",
                f"{row['steps_taken']:,}",
            )
            for row in ranked[:SHOWN_TRIALS]
        ]
        score = _worded(Score(result.success_rate, result.mean_return))
        lines += [
            columns([("Trial", *varied, "Success", "Return", "Steps"), *cells]),
            f"\nTrial {result.trial} is the best of {len(ranked)}: {score} on fresh simulated "
            f"episodes. Wrote {result.policy} and {result.table}.",
        ]
        if result.missed:
            lines.append(
                "It is not yet solved; go on with `poise train --resume` and more --steps."
            )
    if failed := [row for row in result.trials if row["error"]]:
        lines.append(f"{len(failed)} of {len(result.trials)} failed. {failed[0]['error']}")
    if result.interrupted:
        lines.append("Interrupted; the same command goes on with the trials that are left.")
    return "\n".join(lines)


def _worded(score: Score) -> str:
    success = "" if score.success_rate is None else f"{score.success_rate:.1%} success and "
    return f"{success}a mean return of {score.mean_return:.2f}"


def _say(progress: str) -> None:
    click.echo(progress, err=True)
