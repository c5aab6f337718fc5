import time
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import runtime
import sim
from benchmarks.harness.rigs import rig_folder, virtual_port
from firmware_protocol.protocol.messages import Status
from runtime import BadInput, RigFault
from runtime.motion import homing
from sim.envs import real
from tests.laws import SERVO, law_of

AT_ONCE = {'home = "switch"': 'home = "here"', "10\nstart_upright": "1\nstart_upright"}


@pytest.fixture
def made(tmp_path, monkeypatch):
    """Gives an environment on a rig that is quick to home, and its port."""
    envs = []

    def make(task="balance", options="", template="cartpole", edits=AT_ONCE):
        folder = rig_folder(tmp_path / "rig", edits, template=template)
        port = virtual_port(runtime.load_rig(folder), options)
        monkeypatch.setattr(real, "open_port", lambda name, rig: port)
        envs.append(sim.make_real(folder, "virtual", task))
        return envs[-1], port

    yield make
    for env in envs:
        env.close()


def play(env, act, **reset):
    observation, _ = env.reset(**reset)
    rewards, ended = [], False
    while not ended:
        observation, reward, terminated, truncated, info = env.step(act(observation))
        rewards.append(reward)
        ended = terminated or truncated
    return rewards, terminated, info


def test_gymnasiums_checker_accepts_it(made):
    env, _ = made()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)


def test_it_has_the_spaces_and_rewards_of_the_simulation_and_homes_once(
    made, balance_policy, tmp_path, monkeypatch
):
    (env, port), policy, homings, home = made(), runtime.Policy(balance_policy), [], homing.home
    monkeypatch.setattr(homing, "home", lambda *args: homings.append(home(*args)))
    twin = sim.make(tmp_path / "rig", "balance", nominal=True)
    assert (env.observation_space, env.action_space) == (twin.observation_space, twin.action_space)
    assert env.feature_names == twin.feature_names

    rewards, terminated, info = play(env, lambda observation: [0.5])
    assert (terminated, rewards[-1], info["is_success"]) == (True, -50, False)
    assert port.rig.duties == [0]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0.0])
    assert abs(env.reset()[0][0]) < 0.03  # the cart is back in the middle

    rewards, terminated, info = play(env, policy.act)
    assert (terminated, len(rewards), info) == (False, 50, {"is_success": True, "fault": None})
    assert sum(rewards) == pytest.approx(sum(play(twin, policy.act, seed=0)[0]), rel=0.05)
    assert len(homings) == 1


def test_a_pause_between_episodes_is_free_and_one_within_stops_the_motor_and_truncates(made):
    env, port = made()
    env.reset()
    for _ in range(2000):
        port.rig.step()
    assert port.rig.state.status == Status.DISARMED
    for _ in range(3):
        before, _, *ended, _ = env.step([0.2])
        assert ended == [False, False]

    robot, paused_ms, give_up_s = env._session.robot, port.rig.now_ms, time.monotonic() + 60
    robot.paced = True  # only now, or a busy machine would pause it earlier
    while port.rig.now_ms < paused_ms + 300 and time.monotonic() < give_up_s:
        time.sleep(0.01)
    robot.paced = False
    after, reward, terminated, truncated, info = env.step([0.2])
    assert (reward, terminated, truncated, info["fault"]) == (0, False, True, "command_timeout")
    assert (after == before).all()
    assert any(port.rig.duty_log[paused_ms:])
    assert not any(port.rig.duty_log[paused_ms + 100 :])
    env.reset()
    assert not env.step([0.0])[3]


def test_a_fault_or_a_bad_action_closes_it_with_the_motor_off(made):
    env, port = made(options="estop@0.3")
    env.reset()
    env.step([0.3])
    with pytest.raises(BadInput, match="not a finite number"):
        env.step([np.nan])
    assert port.rig.duties == [0]
    with pytest.raises(RigFault, match="estop"):
        play(env, lambda observation: [0.0])


def test_goals_move_or_stand_as_asked_and_an_action_repeats(made, tmp_path):
    edits = {'home = "stop"': 'home = "here"', "episode_s = 10": "episode_s = 1\naction_repeat = 2"}
    env, _ = made("track", template="servo", edits=edits)
    law, seen = law_of(runtime.load_rig(tmp_path / "rig"), SERVO[0]), []

    def act(observation):
        seen.append(dict(zip(env.feature_names, observation, strict=True)))
        return [observation @ law]

    assert len(play(env, act, options={"goals": {"angle": 0.4}})[0]) == 25
    assert (seen[-1]["angle.goal"], seen[-1]["arm"]) == pytest.approx((0.4, 0.4), abs=0.07)
    with pytest.raises(BadInput, match="no option 'state'"):
        env.reset(options={"state": {}})


def test_an_uncalibrated_rig_and_a_task_that_no_sensor_can_judge_are_refused(tmp_path):
    with pytest.raises(BadInput, match="poise calibrate"):
        sim.make_real("cartpole", "COM3")
    edits = {"rewards = [": 'rewards = [{ function = "task.py:up", weight = 1 },'}
    folder = rig_folder(tmp_path, edits, template="gripper")
    (folder / "task.py").write_text("def up(state):\n    return state.positions['block_up']")
    with pytest.raises(BadInput, match="block_up, which no sensor gives"):
        sim.make_real(folder, "virtual")
