"""Each algorithm on Gymnasium's classic tasks, with its default settings.

Run from the repository's root: python -m benchmarks.training.classic_control
"""

import tempfile

import gymnasium

from benchmarks.harness.scoring import SEEDS, mean_return, print_heading, print_row, timed_training

EPISODES = 100
CASES = [
    ("CartPole-v1", "ppo", {}),
    ("CartPole-v1", "dqn", {}),
    ("Pendulum-v1", "sac", {"steps": 20_000}),
    ("Pendulum-v1", "ppo", {"steps": 400_000}),
]


def compare(cases: list[tuple[str, str, dict]]) -> None:
    """Each case is an environment, an algorithm, and more arguments for training."""
    print_heading("Environment", "Algorithm", "Return, by seed", "Steps, thousands", "Seconds")
    for name, algo, options in cases:
        found = []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as out:
                result, seconds = timed_training(name, out, algo=algo, seed=seed, **options)
                score = mean_return(result.policy, gymnasium.make(name), EPISODES)
            found.append((score, result.steps / 1000, seconds))
        cells = (", ".join(f"{x:.0f}" for x in column) for column in zip(*found, strict=True))
        print_row(name, algo.upper(), *cells)


if __name__ == "__main__":
    compare(CASES)
