"""The public functions, which the commands call too. Each imports what it needs when called."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runtime.rig import Rig, load_rig
from runtime.rig.loader import folder_of
from runtime.sinks import LOG
from runtime.ui.user import current_user
from runtime.util.arguments import AnyPath, as_paths, one_of, whole
from trainer.designing import CONTROLLER_NAMES
from trainer.progress import TrainingBar

if TYPE_CHECKING:
    from runtime.policy.opening import Source as Controller
    from trainer.designing.design import DesignResult
    from trainer.evaluation.result import Evaluation
    from trainer.finetuning.result import FinetuneResult
    from trainer.quantising.quantise import QuantiseResult
    from trainer.reporting.writing import ReportResult
    from trainer.training.export import ExportResult
    from trainer.training.job import Source
    from trainer.training.runs.run import TrainingResult
    from trainer.workflows.bringup import BringupResult
    from trainer.workflows.compare import CompareResult


def train(
    rig: "Source | Sequence[Source]",
    out: AnyPath,
    *,
    task: str | None = None,
    seed: int | None = None,
    steps: int | None = None,
    adaptive: bool = False,
    resume: bool = False,
    progress: bool = True,
    algo: str | None = None,
    settings: AnyPath | Mapping[str, Any] | None = None,
    device: str = "cpu",
    start_from: AnyPath | None = None,
) -> "TrainingResult":
    """Trains until the task is solved on unseen episodes, or `steps` are used up, or Ctrl-C.

    `rig` may also be a Gymnasium id, or a list of either. `settings` is a TOML file or its keys,
    and the other arguments win over it.
    `steps` counts from the run's beginning. A resumed run keeps its task, seed and settings.
    An `adaptive` run also goes on until its ranges have stopped widening.
    `progress` shows a bar, and ends with a GIF of a rig's episode in TensorBoard.
    `start_from` is a policy, or a run's folder, that the new run begins as.
    """
    from trainer.training.train import train

    keys = {"task": task, "seed": seed, "steps": steps, "adaptive": bool(adaptive), "algo": algo}
    sink = current_user(TrainingBar)["sink"] if progress else LOG
    return train(rig, out, resume, progress, settings, device, sink, _path(start_from), **keys)


def design(
    rig: AnyPath | Rig,
    out: AnyPath,
    *,
    controller: str = "lqg",
    task: str | None = None,
    q: Sequence[float] | None = None,
    r: Sequence[float] | None = None,
    poles: Sequence[complex] | None = None,
    gains: Sequence[float] | None = None,
    seed: int = 0,
) -> "DesignResult":
    """Designs an LQR, LQG or PID on a rig's linearised model, and writes it as a policy."""
    from trainer.designing.design import design
    from trainer.designing.wishes import Wishes

    controller, wishes = (
        one_of("controller", controller, CONTROLLER_NAMES),
        Wishes(q, r, poles, gains),
    )
    return design(
        load_rig(rig), Path(out), controller, task, wishes, _seed(seed), current_user()["sink"]
    )


def evaluate(
    controller: "Controller",
    rig: AnyPath | Rig | None = None,
    *,
    task: str | None = None,
    episodes: int | None = None,
    seed: int = 0,
    margins: bool = True,
    gif: AnyPath | None = None,
    env: str | Sequence[str] = (),
    variant: str | None = None,
) -> "Evaluation":
    """Judges a policy, or a function of a reading, on randomised rigs that it has never met."""
    from trainer.evaluation.evaluate import evaluate
    from trainer.evaluation.result import Evaluation

    episodes = None if episodes is None else whole("episodes", episodes, 1, 1_000_000)
    assessment = evaluate(
        controller, load_rig(rig) if rig else None, task, _names(env), variant, episodes,
        _seed(seed), margins, _path(gif), current_user()["sink"],
    )  # fmt: skip
    return Evaluation(assessment)


def compare(
    policies: Sequence[AnyPath],
    rig: AnyPath | Rig,
    out: AnyPath = "runs/compare",
    port: str | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    uncalibrated: bool = False,
) -> "CompareResult":
    """Gives policies the same starts, steps and shoves: in simulation, unless there is a `port`."""
    from trainer.workflows.compare import compare

    episodes = None if episodes is None else whole("episodes", episodes, 1, 100)
    return compare(
        as_paths(policies), rig, out=Path(out), episodes=episodes, seed=_seed(seed), port=port,
        uncalibrated=uncalibrated, **current_user(),
    )  # fmt: skip


def export(
    source: AnyPath,
    out: AnyPath,
    rig: AnyPath | Rig | Sequence[AnyPath | Rig] = (),
    *,
    task: str | None = None,
    normaliser: AnyPath | None = None,
    env: str | Sequence[str] = (),
) -> "ExportResult":
    """Writes a policy file from a run, a Stable-Baselines3 zip or a plain ONNX file."""
    from trainer.training.export import ExportResult, export

    rigs = list(map(folder_of, rig if isinstance(rig, list | tuple) else [rig]))  # type: ignore[arg-type]
    found = export(Path(source), Path(out), rigs, _names(env), task, _path(normaliser))
    return ExportResult(**found)


def quantise(
    policy: AnyPath, rig: AnyPath | Rig, out: AnyPath, *, seed: int = 0
) -> "QuantiseResult":
    """Puts a policy into integers that fit a rig's board, and judges them."""
    from trainer.quantising.quantise import quantise

    return quantise(Path(policy), load_rig(rig), Path(out), _seed(seed), current_user()["sink"])


def report(
    paths: AnyPath | Sequence[AnyPath],
    out: AnyPath | None = None,
    *,
    rig: AnyPath | Rig | None = None,
    margins: bool = True,
) -> "ReportResult":
    """Shows training runs and recordings on one HTML page."""
    from trainer.reporting.writing import write_report

    return write_report(as_paths(paths), _path(out), rig, margins, current_user()["sink"])


def bringup(
    rig: AnyPath | Rig, out: AnyPath, port: str | None = None, *, controller: str | None = None
) -> "BringupResult":
    """Calibrates, records, identifies, trains and tries a new rig. This moves the motors."""
    from trainer.workflows.bringup import Bringup

    controller = controller and one_of("controller", controller, CONTROLLER_NAMES)
    user = current_user(TrainingBar)
    return Bringup(folder_of(rig), port, Path(out), controller=controller, **user).run()


def finetune(
    policy: AnyPath | None,
    rig: AnyPath | Rig,
    out: AnyPath,
    port: str | None = None,
    *,
    recordings: AnyPath | Sequence[AnyPath] = (),
    algo: str | None = None,
    task: str | None = None,
    minutes: float | None = None,
    seed: int = 0,
    uncalibrated: bool = False,
) -> "FinetuneResult":
    """Improves a policy from the rig's own episodes. This moves the motors, unless it is given
    `recordings` and no `port`."""
    from trainer.finetuning.finetune import finetune

    return finetune(
        run=_path(policy), rig=folder_of(rig), out=Path(out), port=port, task=task, minutes=minutes,
        recordings=tuple(as_paths(recordings)), algo=algo and one_of("algo", algo, ("sac", "ppo")),
        seed=_seed(seed), uncalibrated=uncalibrated, **current_user(TrainingBar),
    )  # fmt: skip


def _path(given: AnyPath | None) -> Path | None:
    return None if given is None else Path(given)


def _names(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _seed(seed: int) -> int:
    return whole("seed", seed, 0, 2**32 - 1)
