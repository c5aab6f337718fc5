import numpy as np
import pytest

from runtime.policy.interface import Output, interface_of
from runtime.policy.signals import ActionMap, Observer


def test_features_by_hand_across_a_lost_tick(cartpole):
    observer = Observer(interface_of(cartpole.settings, cartpole.task(None)), cartpole.settings)
    observer.reset(np.array([[0, 600]]))
    assert observer.observe()[0] == pytest.approx([0, 0, 0, -1, 0, 0, 0], abs=1e-6)
    observer.update(np.array([[200, 600]]), np.array([1]), np.array([[0.25]]))
    observer.update(np.array([[1000, 900]]), np.array([2]), np.array([[7.0]]))
    expected = [0.05, 0.04 / 0.04, -1, 0, np.pi / 2 / 0.04, 1.0, 0.25]
    assert observer.observe()[0] == pytest.approx(expected, abs=1e-5)


def test_dead_band_is_compensated_once_and_zero_stays_zero():
    to_duty = ActionMap([Output("drive", 0.8, (0.1, 0.2))])
    actions = np.array([[-9.0], [-1.0], [-0.5], [0.0], [0.01], [0.5], [1.0], [9.0]])
    assert to_duty(actions)[:, 0].tolist() == [-800, -800, -450, 0, 106, 500, 800, 800]


@pytest.mark.parametrize("action", [np.nan, np.inf, -np.inf])
def test_a_non_finite_action_never_becomes_a_duty(action):
    with pytest.raises(ValueError, match="finite"):
        ActionMap([Output("drive", 1.0, (0.0, 0.0))])(np.array([[action]]))
