"""Linear control laws as policy files."""

import numpy as np

from runtime.policy.interface import interface_of
from tests.rigs import graph_from_text, write_policy

# Each is the gains by kind of feature, and a constant action for each motor.
SERVO = {"goal_error": 2.5, "goal_speed": 0.13, "speed": -0.03}, [0.0]
GRIPPER = {"goal_error": 25.0, "goal_speed": 2.4}, [0.26, -0.26]


def write_linear_policy(path, rig, gains, constants):
    features = interface_of(rig.settings, rig.task(None)).features
    column = [0.0 if feature.ticks_ago else gains.get(feature.kind, 0.0) for feature in features]
    weights, inputs, motors = np.repeat(column, len(constants)), len(features), len(constants)
    graph = graph_from_text(
        f"(float[N, {inputs}] obs) => (float[N, {motors}] action)",
        f"w = Constant <value = float[{inputs}, {motors}] {{{', '.join(map(str, weights))}}}> ()"
        f"b = Constant <value = float[{motors}] {{{', '.join(map(str, constants))}}}> ()"
        "action = Gemm(obs, w, b)",
    )
    return write_policy(path, rig, graph)
