import numpy as np
import onnx
import onnxruntime
import pytest

from runtime import Policy, load_rig
from runtime.policy.file import metadata_of
from runtime.rig import with_ranges
from runtime.signals.spec import spec_of
from trainer.designing.hand_over import hand_over_for, without_hand_over
from trainer.evaluation.episodes import evaluator_for
from trainer.evaluation.stillness import stillness_of
from trainer.quantising.dense import dense_of


@pytest.fixture(scope="module")
def graphs(cartpole, trained_policy):
    learned, spec = onnx.load(trained_policy), metadata_of(Policy(trained_policy)).spec
    return learned, hand_over_for(cartpole, "swingup", spec).added_to(learned)


def test_a_wrong_zero_no_longer_parks_the_cart_aside(cartpole, graphs):
    rig, offsets_m = with_ranges(cartpole, zero_offset_rad=(0.009, 0.009), pushes_per_s=0.0), []
    for graph in graphs:
        evaluator = evaluator_for(graph, rig, "swingup")
        evaluator.results(batch := evaluator.episodes(16, np.random.default_rng(0)))
        offsets_m.append(np.median(np.abs(batch.plant.positions[:, 0])))
    alone_m, handing_m = offsets_m
    assert handing_m < min(0.015, alone_m / 2)
    still = stillness_of(evaluator)
    assert still.spread["cart"] < 0.008
    assert still.duty_change < 0.04


def test_without_its_state_the_graph_is_the_learned_policy(graphs):
    """So a program that feeds only `obs` works as it always did."""
    observations = np.random.default_rng(0).normal(0, 0.01, (50, 7)).astype(np.float32)
    observations[:, 3] = 1
    answers = []
    for graph in (*graphs, without_hand_over(graphs[1])):
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        assert [node.name for node in session.get_inputs()] == ["obs"]
        answers.append(session.run(None, {"obs": observations})[0].tolist())
    assert answers[0] == answers[1] == answers[2]
    assert dense_of(without_hand_over(graphs[1])).hidden == [32, 32]


@pytest.mark.parametrize("template", ["servo", "gripper"])
def test_only_a_pole_is_handed_over(template):
    rig = load_rig(template)
    assert hand_over_for(rig, rig.task_name(None), spec_of(rig.settings, rig.task(None))) is None
