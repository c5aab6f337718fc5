"""`poise export`: a policy file from a run's checkpoint, or from Stable-Baselines3's zip."""

from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from runtime.errors import BadInput
from runtime.files import write_atomically
from runtime.policy.interface import interface_of
from runtime.policy.network import Network
from runtime.rig import Rig, load_rig
from trainer.evaluation import GOOD_RATE, Player, final_evaluation
from trainer.networks import one_thread
from trainer.policy_files import policy_file
from trainer.runs.checkpoint import Checkpoint
from trainer.runs.job import resumed_job
from trainer.spaces import spaces_of
from trainer.stable_baselines import SavedModel
from trainer.training import new_run
from trainer.usual_motion import usual_motion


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
    with one_thread(), closing(new_run(job, rigs, folder, checkpoint)) as run:
        result = run.finish(out, interrupted=False)
    return {"policy": out, "success_rate": result.success_rate, "mean_return": result.mean_return}


def export_saved(
    path: Path, out: Path, rig: str | Rig, task: str | None, statistics: Path | None
) -> dict[str, Any]:
    model, rig = SavedModel(path), load_rig(rig)
    task = rig.task_name(task)
    graph = model.graph(spaces_of(interface_of(rig.settings, rig.task(task))), statistics)
    players = [Player(Network(graph.SerializeToString()), rig, task)]
    final, motion = final_evaluation(players), usual_motion(players)
    evaluation = asdict(final) | {"solved": final.success_rate >= GOOD_RATE}
    provenance = {"algorithm": f"Stable-Baselines3 {model.algorithm}", "steps": model.steps}
    write_atomically(out, policy_file(graph, rig, task, evaluation, provenance, motion=motion))
    return {"policy": out, "success_rate": final.success_rate, "mean_return": final.mean_return}
