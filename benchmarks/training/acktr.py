"""ACKTR beside A2C, each with its defaults, until it surely reaches a return.

Run from the repository's root: python -m benchmarks.training.acktr
"""

from benchmarks.training.classic_control import compare

CASES = [
    (name, algo, {"settings": {"stop_at_return": goal}})
    for name, goal in {"CartPole-v1": 475, "Pendulum-v1": -200}.items()
    for algo in ("acktr", "a2c")
]

if __name__ == "__main__":
    compare(CASES)
