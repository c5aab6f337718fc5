"""Linear control laws as policy files."""

from unittest.mock import patch

import numpy as np

import trainer
from benchmarks.harness.rigs import graph_from_text, write_policy
from runtime.signals.spec import spec_of
from trainer.evaluation import drift_model, episodes
from trainer.exporting.graph import actor_graph
from trainer.networks.actors import new_actor
from trainer.networks.spaces import spaces_of

# Each is the gains by kind of feature, and a constant action for each motor.
SERVO = {"goal_error": 2.5, "goal_speed": 0.13, "speed": -0.03}, [0.0]
GRIPPER = {"goal_error": 25.0, "goal_speed": 2.4}, [0.26, -0.26]
# A servo's task that its law passes, and that is quick to judge.
BRIEF = {"episode_s = 10": "episode_s = 2", "within_deg = 5,": "within_deg = 9,"}


def write_linear_policy(path, rig, gains, constants):
    column = law_of(rig, gains)
    weights, inputs, motors = np.repeat(column, len(constants)), len(column), len(constants)
    graph = graph_from_text(
        f"(float[N, {inputs}] obs) => (float[N, {motors}] action)",
        f"w = Constant <value = float[{inputs}, {motors}] {{{', '.join(map(str, weights))}}}> ()"
        f"b = Constant <value = float[{motors}] {{{', '.join(map(str, constants))}}}> ()"
        "action = Gemm(obs, w, b)",
    )
    return write_policy(path, rig, graph)


def law_of(rig, gains=SERVO[0]):
    features = spec_of(rig.settings, rig.task(None)).features
    return [0.0 if feature.ticks_ago else gains.get(feature.kind, 0.0) for feature in features]


def small_policy(path, rig):
    """The servo's linear law, as the difference of two ReLUs."""
    spaces = spaces_of(spec_of(rig.settings, rig.task(None)))
    actor = new_actor(spaces, (2,), np.random.default_rng(0))
    first, last = actor.body.layers.matrices()
    first[:-1], last[:-1, 0] = np.outer(law_of(rig), [1, -1]), [1, -1]
    return write_policy(path, rig, actor_graph(actor))


def designed_servo(once):
    """The path of a PID for the servo template, which is hardly evaluated."""

    def design(folder):
        with (
            patch.object(episodes, "FINAL_EPISODES", 2),
            patch.multiple(drift_model, RIGS=4, EPISODE_S=0.5),
            patch("trainer.designing.design.stillness_of", lambda evaluator: None),
        ):
            trainer.design("servo", folder, controller="pid")

    return once("designed_servo", design) / "policy.onnx"
