"""`poise export`: a policy file from a run's checkpoint, or from another library's model."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runtime.policy.network import Network
from runtime.rig import Rig, load_rig
from runtime.signals.spec import spec_of
from runtime.ui.html import Shown
from runtime.util import BadInput
from runtime.util.files import check_output, write_atomically
from trainer.evaluation.drift_model import fit_drift_models
from trainer.evaluation.episodes import GOOD_RATE, RigEvaluator, final_scores
from trainer.exporting.plain_onnx import PlainModel
from trainer.exporting.policy_files import policy_file
from trainer.networks.spaces import spaces_of
from trainer.training.checkpoint import Checkpoint
from trainer.training.resume import resumed_job
from trainer.training.train import new_run

if TYPE_CHECKING:
    from trainer.exporting.stable_baselines import SavedModel


@dataclass(frozen=True)
class ExportResult(Shown):
    policy: Path
    success_rate: float | None
    mean_return: float
    solved: bool | None = None  # only of another library's model

    def summary(self) -> str:
        rate, mean = self.success_rate, self.mean_return
        score = f"a mean return of {mean:.2f}" if rate is None else f"{rate:.1%} success"
        summary = f"Wrote {self.policy}: {score} on unseen simulated episodes."
        if self.solved is False:
            summary += (
                "\nThat is too poor to run on a rig. If it did better in training, the file may "
                "lack the scaling of its observations; give that with --normaliser. Check --rig "
                "and --task."
            )
        return summary


def export(
    source: Path,
    out: Path,
    rigs: Sequence[str] = (),
    ids: Sequence[str] = (),
    task: str | None = None,
    normaliser: Path | None = None,
) -> dict[str, Any]:
    """Returns the fields of an `ExportResult`."""
    check_output(out, "--out", ".onnx")
    if source.is_dir():
        if task or normaliser:
            raise BadInput("A run knows its own task and normaliser; leave those flags out.")
        return export_run(source, out, [*rigs, *ids])
    if not source.exists():
        raise BadInput(f"There is no {source}; give a run's folder, a zip or an .onnx file.")
    if len(rigs) != 1 or ids:
        raise BadInput(f"{source} doesn't say what it was trained on; name that with one --rig.")
    if out.exists() and out.samefile(source):
        raise BadInput(f"--out would overwrite {source}; give another name.")
    return export_saved(source, out, load_rig(rigs[0]), task, normaliser)


def export_run(folder: Path, out: Path, sources: list[str]) -> dict[str, Any]:
    """`sources` are those that it was trained on. They are needed only if they hold Python."""
    if not (folder / "checkpoint.pt").exists():
        raise BadInput(f"{folder} has no checkpoint.pt; give the folder of a `poise train`.")
    checkpoint = Checkpoint(folder / "checkpoint.pt")
    job, rigs = checkpoint.job, list(checkpoint.job.rigs)
    if sources:
        job, rigs = resumed_job(job, sources, {}, folder)
    elif job.environment and job.environment.modules:
        raise job.environment.untrusted()
    with closing(new_run(job, rigs, folder, checkpoint)) as run:
        result = run.finish(out, interrupted=False)
    return {"policy": out, "success_rate": result.success_rate, "mean_return": result.mean_return}


def export_saved(
    path: Path, out: Path, rig: Rig, task: str | None, statistics: Path | None
) -> dict[str, Any]:
    if path.suffix.lower() == ".onnx":
        model: PlainModel | SavedModel = PlainModel(path)
    else:
        from trainer.exporting import stable_baselines  # torch, which the others do without

        model = stable_baselines.SavedModel(path)
    task = rig.task_name(task)
    graph = model.graph(spaces_of(spec_of(rig.settings, rig.task(task))), statistics)
    evaluators = [RigEvaluator(Network(graph.SerializeToString()), rig, task)]
    final, motion = final_scores(evaluators), fit_drift_models(evaluators)
    solved = bool(final.success_rate >= GOOD_RATE)
    evaluation, provenance = final.stored(solved=solved), model.provenance
    write_atomically(out, policy_file(graph, rig, task, evaluation, provenance, motion=motion))
    scores = {"success_rate": final.success_rate, "mean_return": final.mean_return}
    return {"policy": out, **scores, "solved": solved}
