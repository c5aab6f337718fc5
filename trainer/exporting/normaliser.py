"""The statistics by which another library scaled a policy's observations."""

from pathlib import Path

import numpy as np

from runtime.config import Config, checked, read_json
from runtime.config.values import NonNegative, Positive
from runtime.util import BadInput
from trainer.exporting.graph import Graph

CHECK_RIG = "check --rig and --task, and train on `sim.make(rig)` with no wrapper that alters it"


class Statistics(Config, frozen=True):
    """Those of VecNormalize, whose own file is a pickle. With none, only rewards were scaled."""

    mean: tuple[float, ...] = ()
    var: tuple[NonNegative, ...] = ()
    clip_obs: Positive = 10.0
    epsilon: Positive = 1e-8
    format: int = 1


def normalise(graph: Graph, statistics: Path, features: int) -> None:
    found = checked(statistics, read_json(statistics), Statistics, 1)
    if not (found.mean or found.var):
        return
    if not len(found.mean) == len(found.var) == features:
        raise BadInput(f"{statistics} needs {features} numbers in mean and in var.")
    scale = (np.array(found.var) + found.epsilon) ** -0.5
    graph.normalise(np.array(found.mean), scale, found.clip_obs)
