import gymnasium
import numpy as np
import pytest

from runtime import BadInput
from trainer.envs.gym import GymVecEnv
from trainer.training.job import new_job

LIGHTER = {"mass": {"torso": {"add": -1}}}
LIMBS = {"mass": {"Thigh": [0.5, 1.5]}, "gear": {"*_joint": [0.9, 1.1]}}


def hoppers(adr_steps=None, hold_return=1.0, **keys):
    environment = new_job(["Hopper-v5"], keys)[0].environment
    return GymVecEnv(environment, 2, np.random.default_rng(0), adr_steps, hold_return)


@pytest.fixture(scope="module")
def nominal():
    return gymnasium.make("Hopper-v5").unwrapped.model


def test_each_episode_draws_from_the_variant_and_nothing_else_moves(nominal):
    env = hoppers(source=LIGHTER, randomise=LIMBS)
    model, masses, gears = env.local.envs[0].unwrapped.model, [], []
    for _ in range(200):
        env.reset(np.array([True, False]))
        masses.append(model.body_mass[1:] / nominal.body_mass[1:])
        gears.append(model.actuator_gear[:, 0] / 200)
    torso, thigh, *rest = np.transpose(masses)
    assert torso == pytest.approx(1 - 1 / nominal.body_mass[1])
    assert (thigh.min(), thigh.max()) == pytest.approx((0.5, 1.5), abs=0.03)
    assert np.all(np.array(rest) == 1)
    assert np.ptp(gears, axis=0) == pytest.approx([0.2] * 3, abs=0.01)
    assert model.body_inertia[2] == pytest.approx(nominal.body_inertia[2] * thigh[-1])
    assert model.body_subtreemass[0] == pytest.approx(model.body_mass.sum())


def test_the_target_has_its_own_changes(nominal):
    target = {"gravity": {"z": {"value": -1.62}}, "damping": {"leg_joint": {"scale": 3}}}
    model = hoppers(source=LIGHTER, target=target, variant="target").local.envs[0].unwrapped.model
    assert model.body_mass == pytest.approx(nominal.body_mass)
    assert (model.opt.gravity[2], model.dof_damping.tolist()) == (-1.62, [0, 0, 0, 1, 3, 1])


def test_an_end_widens_only_while_its_return_holds(nominal):
    env = hoppers({}, -100.0, randomise={"mass": LIMBS["mass"]})
    model = env.local.envs[0].unwrapped.model
    for _ in range(600):
        env.totals[0] = -90 if model.body_mass[2] < 1.9 * nominal.body_mass[2] else -130
        env.reset(np.array([True, False]))
    low, high = env.adr.ranges["mass.thigh"]
    assert low < 0.1
    assert 1.7 < high < 2.1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"randomise": {"mass": {"torsoo": [1, 2]}}}, "did you mean 'torso'"),
        ({"randomise": {"weight": {"torso": [1, 2]}}}, "choose from mass"),
        ({"randomise": {"mass": {"torso": [2, 1]}}}, r"\[lowest, highest\]"),
        ({"randomise": {"mass": {"torso": [0, 1]}}}, "above zero"),
        ({"randomise": {"stiffness": {"leg_joint": [1, 2]}}}, "is zero"),
        ({"source": {"mass": {"torso": {"add": -9}}}}, "would be -5.3"),
        ({"target": {"mass": {"trunk": {"add": 1}}}}, "no such body"),
        ({"source": {"mass": {"torso": {}}}}, "one of scale, add and value"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(BadInput, match=message):
        hoppers(**keys)
