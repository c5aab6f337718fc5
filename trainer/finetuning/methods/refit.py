"""The default method: fit the simulator to the recordings, and go on training in it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibration.identification.identify import identify_logs
from calibration.identification.logs.log import Log, Segment
from calibration.identification.logs.recording import log_of
from runtime.policy.compatibility import mismatches
from runtime.policy.file import metadata_of
from runtime.recording.reader import Recording
from runtime.rig import Rig
from runtime.rig.loader import with_identified
from runtime.sinks import Sink
from runtime.util import Failure
from trainer.evaluation.episodes import FINAL_EPISODES, evaluate_policy
from trainer.finetuning.folder import FinetuneFolder
from trainer.training.train import train_for_trial
from trainer.training.warm_start import warm_start

BLOCK_S, LEAST_S = 1.0, 8.0
MOVING_SHARE = 0.1  # of the motion of the tenth of the blocks that move most
STEPS = 500_000  # fewer than a first training takes, as it goes on from one
CLEAR_LEAD = 0.03  # in success rate


def refit(folder: FinetuneFolder, rig: Rig, seed: int, out: Path, sink: Sink) -> bool:
    """Writes a candidate to `out`. Returns whether it clearly beats the best in simulation."""
    journal = folder.journal
    assert journal.best is not None
    rig = _corrected(rig, [file.recorded for file in folder.recordings if file.recorded], out, sink)
    keys = {"task": journal.task, "seed": (seed + journal.rounds) % 2**32}
    warm_start(folder.round(journal.best) / "checkpoint.pt", rig, keys, out)
    after = train_for_trial(rig, out, sink, keys, budgets=[STEPS, 2 * STEPS]).success_rate or 0.0
    best = folder.policy(journal.best)
    if any(mismatches(metadata_of(best).rig.settings, journal.task, rig.settings)):
        return True
    return after >= evaluate_policy(best, rig, FINAL_EPISODES).success_rate + CLEAR_LEAD


def _corrected(rig: Rig, recordings: Sequence[Recording], out: Path, sink: Sink) -> Rig:
    """The rig's own estimates are the prior, so what the recordings do not show stays."""
    logs = _informative([log_of(each, rig) for each in recordings if each.is_driven().sum() > 1])
    if sum(segment.seconds for log in logs for segment in log.segments) < LEAST_S / 2:
        raise Failure("The recordings hold too little motion; add one from `poise record`.")
    found = identify_logs(rig, logs, out, sink=sink)
    if not found.identified:
        raise Failure(
            f"The simulator cannot be fitted to the recordings. {found.problems[0]}\n"
            f"See {found.report}. If the rig has an effect that no model holds, use --algo sac."
        )
    return with_identified(rig, found.identified)


def _informative(logs: Sequence[Log]) -> list[Log]:
    """Without the balancing, if there is enough else: it shows little, and would drown the rest."""
    blocks = [[_blocks(segment) for segment in log.segments] for log in logs]
    spans = [span for log in blocks for _, spans in log for span in spans]
    if not spans:
        return []
    usual = np.quantile(spans, 0.9, axis=0) + 1e-9
    ranked = np.sort((spans / usual).max(axis=1))[::-1]
    least = min(MOVING_SHARE, ranked[: round(LEAST_S / BLOCK_S)][-1])
    cut = []
    for log, its_blocks in zip(logs, blocks, strict=True):
        segments = []
        for segment, (edges_s, its_spans) in zip(log.segments, its_blocks, strict=True):
            changes = np.diff((its_spans / usual).max(axis=1) >= least, prepend=False, append=False)
            segments += [segment.between(*pair) for pair in edges_s[changes].reshape(-1, 2)]
        cut += [replace(log, segments=segments)] if segments else []
    return cut


def _blocks(segment: Segment) -> tuple[np.ndarray, np.ndarray]:
    """Their edges in time, and how far each joint ranges in each."""
    count = max(1, min(round(segment.seconds / BLOCK_S), len(segment.time_s) // 2))
    edges = np.linspace(0, len(segment.time_s) - 1, count + 1).astype(int)
    spans = [np.ptp(part, axis=0) for part in np.split(segment.positions, edges[1:-1])]
    return segment.time_s[edges], np.array(spans)
