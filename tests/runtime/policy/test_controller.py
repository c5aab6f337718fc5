import numpy as np
import pytest

from benchmarks.harness.rigs import graph_from_text, random_actor
from runtime.policy.controller import Controller
from runtime.policy.network import BoundNetwork, Network
from runtime.signals.spec import spec_of
from trainer.exporting.graph import actor_graph


def test_bound_buffers_give_what_a_plain_run_gives(cartpole):
    network = Network(actor_graph(random_actor(cartpole)).SerializeToString())
    bound = BoundNetwork(network, 7, 1)
    for observation in np.random.default_rng(0).normal(0, 0.1, (20, 7)):
        assert bound(observation.tolist()) == network(observation[None])[0].tolist()


@pytest.mark.parametrize(
    ("width", "explore"), [(7, None), (1, lambda actions: actions * 2), (1, lambda _: [np.nan])]
)
def test_anything_but_one_action_for_each_motor_is_refused(cartpole, width, explore):
    graph = graph_from_text(
        f"(float[n, 7] obs) => (float[n, {width}] action)",
        "action = Identity(obs)" if width == 7 else "action = ReduceMax <axes = [1]> (obs)",
    )
    network, settings = Network(graph.SerializeToString()), cartpole.settings
    controller = Controller(network, spec_of(settings, cartpole.task(None)), settings, explore)
    with pytest.raises(ValueError, match=r"action|reshape"):
        controller(0, [0, 0])
