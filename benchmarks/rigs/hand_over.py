"""Whether handing over to an LQG costs a learned policy any of its success or margins.

Run from the repository's root: python -m benchmarks.rigs.hand_over RUN...

Each RUN holds a learned policy, which is tried with and without its LQG on the same rigs.
"""

import sys
from pathlib import Path

import numpy as np
import onnx

from benchmarks.harness.scoring import print_heading, print_row
from runtime import Policy
from trainer.designing.hand_over import without_hand_over
from trainer.evaluation.episodes import Stream, evaluator_of
from trainer.evaluation.margins.search import find_margins
from trainer.evaluation.scores import Scores
from trainer.evaluation.stillness import stillness_of

EPISODES, MARGIN_EPISODES, SEED = 512, 48, 100


def main(*runs: str) -> None:
    margins = "Least margin, usual errors", "Median margin"
    print_heading("Run", "Policy", f"Success on {EPISODES} rigs", *margins, "At rest")
    for run in runs:
        policy, both = Policy(Path(run)), onnx.load(Path(run, "policy.onnx"))
        units = {
            name: joint.unit for name, joint in evaluator_of(policy).rig.settings.joints.items()
        }
        for name, graph in (("alone", without_hand_over(both)), ("with the LQG", both)):
            evaluator = evaluator_of(policy, graph=graph)
            rate = Scores(evaluator.play(EPISODES, [Stream.EVALUATION, SEED])).success_rate
            found = find_margins(evaluator, 1 - rate + 0.5 / EPISODES, MARGIN_EPISODES, SEED)
            errors = [edge.usual_errors for each in found for edge in (each.down, each.up)]
            still = stillness_of(evaluator, SEED)
            cells = f"{rate:.1%}", f"{found[0].room:.1f}", f"{np.median(errors):.1f}"
            print_row(run, name, *cells, still.summary(units) if still else "-")


if __name__ == "__main__":
    main(*sys.argv[1:])
