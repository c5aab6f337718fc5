"""The learning algorithms. Each is the `ALGORITHM` of the file of its name, imported when used."""

from importlib import import_module
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    from trainer.algorithms.learner import Algorithm

AlgorithmName = Literal["ppo", "a2c", "sac", "dqn", "acktr", "options"]
ALGORITHM_NAMES: tuple[str, ...] = get_args(AlgorithmName)


def algorithm_of(name: str) -> "Algorithm":
    return import_module(f"{__name__}.{name}").ALGORITHM
