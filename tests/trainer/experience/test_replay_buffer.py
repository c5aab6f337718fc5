import numpy as np
import pytest

from trainer.experience.replay_buffer import (
    PrioritisedReplayBuffer,
    ReplayBuffer,
    Transitions,
    transitions_of,
)
from trainer.experience.rollout import Rollout
from trainer.networks.spaces import Spaces

ONE = Spaces((1,), 1)


def numbered(first, count):
    numbers = np.arange(first, first + count, dtype=np.float32)
    return Transitions(numbers[:, None], numbers[:, None], numbers, numbers[:, None], numbers)


def test_n_step_returns_by_hand():
    """Three environments with the same rewards: no ending, a failure and a time limit."""
    rewards = np.float32([1, 2, 4, 8])[:, None].repeat(3, 1)
    terminated, ended = np.zeros((2, 4, 3), bool)
    terminated[1, 1] = ended[1, 1] = ended[1, 2] = True
    after = rewards[..., None]
    rollout = Rollout(after, ended, after, rewards, after, terminated, ended)
    found = Transitions(*(p.reshape(4, 3).T.tolist() for p in transitions_of(rollout, 0.5, 3)))
    assert found.rewards == [[3, 6, 8, 8], [2, 2, 8, 8], [2, 2, 8, 8]]
    assert found.next_states == [[4, 8, 8, 8], [2, 2, 8, 8], [2, 2, 8, 8]]
    assert found.discounts == [[0.125, 0.125, 0.25, 0.5], [0, 0, 0.25, 0.5], [0.25, 0.5, 0.25, 0.5]]


@pytest.mark.parametrize("kind", [ReplayBuffer, PrioritisedReplayBuffer])
def test_only_the_newest_are_kept_and_drawn(kind):
    replay = kind(ONE, 10, np.random.default_rng(0))
    for first, count, kept in [(0, 4, range(4)), (4, 9, range(3, 13)), (13, 25, range(28, 38))]:
        replay.add(numbered(first, count))
        assert replay.newest().rewards.tolist() == list(kept)
        assert set(replay[replay.draw(500)[0]].rewards.tolist()) == set(kept)


def test_priorities_set_the_chances_and_weights_lean_against_them():
    replay = PrioritisedReplayBuffer(ONE, 7, np.random.default_rng(0))
    errors = np.float32([1.0, -1, 0, 8, 2])
    replay.update_priorities(replay.add(numbered(0, 5)), errors)
    rows, weights = replay.draw(40_000)
    chances = (np.abs(errors) + 1e-3) ** 0.6
    assert np.bincount(rows) / len(rows) == pytest.approx(chances / chances.sum(), abs=0.01)
    assert weights[rows == 0][0] / weights[rows == 3][0] == pytest.approx(8**0.36, rel=0.01)


def test_frames_are_kept_as_bytes():
    replay = ReplayBuffer(Spaces((8, 8, 4), 1, 2), 3, np.random.default_rng(0))
    assert replay.newest().states.dtype == replay.newest().next_states.dtype == np.uint8
