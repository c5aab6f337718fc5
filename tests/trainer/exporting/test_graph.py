import numpy as np
import onnx
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from runtime import BadInput
from runtime.policy.network import Network
from trainer.envs.space_adapter import SpaceAdapter
from trainer.networks.actors import SquashedActor, new_actor

VECTOR, CHOICE = Box(-3, 3, (4,)), Discrete(3, start=-1)
LOPSIDED = Box(np.float32([[0, -0.1]]), np.float32([[5, 0.3]]))


def image(*shape):
    return Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize(
    ("observed", "acted", "kind"),
    [
        (VECTOR, LOPSIDED, None),
        (VECTOR, LOPSIDED, "squashed"),
        (VECTOR, LOPSIDED, "gru"),
        (Box(-3, 3, (2, 3), np.float64), MultiDiscrete([4, 4], start=[0, 7]), "lstm"),
        (Discrete(5, start=2), CHOICE, None),
        (image(9, 7), LOPSIDED, "gru"),
        (image(20, 24, 3), LOPSIDED, "squashed"),
        (image(4, 84, 84), LOPSIDED, None),
        (image(2, 16, 17, 3), LOPSIDED, None),
        (image(128), CHOICE, None),
        (Box(0, 2, (6, 6), np.uint8), Box(-0.1, 3.1, (8,), np.float64), None),
    ],
)
def test_the_graph_acts_as_training_did(observed, acted, kind):
    adapter, rng = SpaceAdapter(observed, acted), np.random.default_rng(0)
    if kind == "squashed":
        actor = SquashedActor(adapter.spaces, (16,), rng)
    else:
        actor = new_actor(adapter.spaces, (16,), rng, kind and (kind, 8))
    observed.seed(0)
    if not actor.cnn:  # or bytes would all be clipped to one number
        actor.normaliser.update(
            adapter.observations(np.array([observed.sample() for _ in range(50)]))
        )
    for name, array in actor.arrays().items():
        if not name.endswith(("variance", "count")):
            array += (0.01 if actor.cnn else 0.2) * rng.standard_normal(array.shape)
    graph = adapter.graph(actor)
    onnx.checker.check_model(graph, full_check=True)
    network, seen = Network(graph.SerializeToString()), []
    state = np.zeros((16, actor.rnn.state_size if actor.rnn else 0), np.float32)
    for _ in range(4):
        batch = np.array([observed.sample() for _ in range(16)])
        encoded = actor.encode(adapter.observations(batch)[None], state, np.zeros((1, 16), bool))
        state = encoded.rnn_states[0] if actor.rnn else state
        expected = adapter.actions(actor.best(actor.body(encoded.features[0])))
        seen.append(actions := network(batch))
        assert actions == pytest.approx(expected, abs=1e-4)
        assert all(action in acted for action in actions)
    assert np.ptp(seen, axis=(0, 1)).max() > 0.01


def test_a_saturated_action_stays_within_bounds_of_float64():
    adapter = SpaceAdapter(VECTOR, Box(-0.1, 0.1, (2,), np.float64))
    actor = new_actor(adapter.spaces, (), np.random.default_rng(0))
    actor.body.layers.matrices()[0][-1] = -9, 9
    actions = Network(adapter.graph(actor).SerializeToString())(np.zeros((1, 4)))
    assert 0.0999999 < np.abs(actions.astype(float)).max() <= 0.1


def test_a_grid_of_small_codes_is_scaled_by_its_own_bound():
    assert SpaceAdapter(Box(0, 2, (6, 6), np.uint8), CHOICE).spaces.brightest == 2


@pytest.mark.parametrize(
    ("shape", "found"), [((4, 84, 84), (84, 84, 4)), ((96, 64, 3), (96, 64, 3)), ((3, 3), (9,))]
)
def test_channels_are_told_from_sides(shape, found):
    assert SpaceAdapter(image(*shape), CHOICE).spaces.observation_shape == found


@pytest.mark.parametrize(
    ("observed", "acted", "message"),
    [
        (Dict(a=VECTOR), CHOICE, "as a Box or a Discrete"),
        (VECTOR, Box(-np.inf, np.inf, (1,)), "finite bounds"),
        (Discrete(10**9), CHOICE, "the limit is 65,536"),
        (VECTOR, Discrete(10**9), "over 4,096"),
    ],
)
def test_other_spaces_are_refused(observed, acted, message):
    with pytest.raises(BadInput, match=message):
        SpaceAdapter(observed, acted)
