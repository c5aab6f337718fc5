"""How much margin PPO's quick settings leave, beside its gentle ones.

Run from the repository's root: python -m benchmarks.boldness RIG...

Each rig is trained with both, and its place in the list is the seed.
"""

import statistics
import sys
import tempfile

from benchmarks.adaptive import doubled
from benchmarks.scoring import print_heading, print_row
from runtime import Policy, load_rig
from trainer import train
from trainer.algorithms.presets import ALGORITHMS
from trainer.evaluation import evaluate_policy
from trainer.runs.job import Job
from trainer.runs.options import Options

PPO, EPISODES = ALGORITHMS["ppo"], 256
# In full, or what they leave out would follow the rig's own defaults.
GENTLE = Job(Options(), PPO.rig).learning_keys


def main(*names: str) -> None:
    print_heading("Settings", "Success on doubled ranges, by rig", "Mean", "Travel trips")
    for label, settings in (("Quick", GENTLE | PPO.quick), ("Gentle", GENTLE)):
        found = []
        for seed, rig in enumerate(map(load_rig, names)):
            with tempfile.TemporaryDirectory() as out:
                trained = train(rig, out, seed=seed, settings=settings, progress=False)
                found.append(evaluate_policy(Policy(trained.policy), doubled(rig), EPISODES))
        rates = [each.success_rate for each in found]
        trips = sum(each.failures.get("travel", 0) for each in found) / (EPISODES * len(found))
        by_rig = ", ".join(f"{rate:.0%}" for rate in rates)
        print_row(label, by_rig, f"{statistics.mean(rates):.0%}", f"{trips:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
