"""ACKTR beside A2C, each with its defaults, until it surely reaches a return.

Run from the repository's root: python -m benchmarks.training.acktr
"""

import tempfile

import gymnasium

from benchmarks.harness.scoring import SEEDS, mean_return, print_heading, print_row, timed_training

EPISODES, GOALS = 100, {"CartPole-v1": 475, "Pendulum-v1": -200}


def main() -> None:
    print_heading("Environment", "Algorithm", "Return, by seed", "Steps, thousands", "Seconds")
    for name, goal in GOALS.items():
        for algo in ("acktr", "a2c"):
            found, settings = [], {"algo": algo, "stop_at_return": goal}
            for seed in SEEDS:
                with tempfile.TemporaryDirectory() as out:
                    result, seconds = timed_training(name, out, seed=seed, settings=settings)
                    score = mean_return(result.policy, gymnasium.make(name), EPISODES)
                found.append((score, result.steps / 1000, seconds))
            cells = (", ".join(f"{x:.0f}" for x in column) for column in zip(*found, strict=True))
            print_row(name, algo.upper(), *cells)


if __name__ == "__main__":
    main()
