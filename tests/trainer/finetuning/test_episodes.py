import numpy as np
import pytest

from benchmarks.harness.rigs import WatchedRig, edited_rig, run_policy, virtual_port, write_policy
from runtime import Policy, load_rig
from runtime.policy.file import metadata_of
from runtime.recording.reader import Recording
from runtime.signals.actions import duty_of
from runtime.task.setpoints import Setpoints
from sim.virtual.port import VirtualPort
from tests.laws import SERVO, write_linear_policy
from trainer.finetuning.episodes import episodes_in

PLACED = {'home = "switch"': 'home = "here"'}  # which saves the sweep from end to end


@pytest.fixture
def cartpole(tmp_path):
    return edited_rig(tmp_path / "rig", PLACED)


def played(tmp_path, policy, rig, port, seconds, **options):
    run_policy(policy, rig, port, seconds=seconds, log=tmp_path / "log.csv", **options)
    return episodes_in(Recording(tmp_path / "log.csv"), rig, policy.task)


@pytest.mark.parametrize("repeat", [1, 3])
def test_observations_are_those_that_the_policy_acted_on(tmp_path, repeat):
    more = {"episode_s = 10": f"episode_s = 3\naction_repeat = {repeat}"}
    rig = edited_rig(tmp_path / "rig", more, template="servo")
    policy = Policy(write_linear_policy(tmp_path / "law.onnx", rig, *SERVO))
    (setpoints := Setpoints(rig.task(None), rig.task(None))).schedule(["0.5@0.5", "-0.3@2"])
    (episode,) = played(tmp_path, policy, rig, virtual_port(rig), 3, setpoints=setpoints)
    rollout = episode.rollout(metadata_of(policy).spec)
    assert len(rollout.actions) == 3 * rig.settings.board.rate_hz // repeat
    given = policy.act(rollout.states[:, 0]).clip(-1, 1)
    assert given == pytest.approx(rollout.actions[:, 0], abs=0.003)
    assert (rollout.next_states[:-1] == rollout.states[1:]).all()
    assert not rollout.terminated.any()
    assert episode.score.total_reward == pytest.approx(rollout.rewards.sum().item(), rel=0.02)
    assert episode.was_played_by(policy)
    assert not episode.was_played_by(Policy(write_policy(tmp_path / "other.onnx", rig)))


class Troubled(WatchedRig):
    """Once the policy runs, frames are lost both ways, and some answers come late."""

    def __init__(self, rig):
        super().__init__(rig)
        self.sampled_ms = {}

    def step(self):
        if self.armed_at_ms and self.now_ms % 20 == 10:
            self.to_board.lost_share = self.to_host.lost_share = 0.03
            self.to_board.delay_ms = 17 if self.now_ms % 500 < 20 else 3
        before = self.state
        super().step()
        if self.state is not before:
            self.sampled_ms.setdefault(tuple(self.state.counts), []).append(self.now_ms)


def test_lost_and_late_ticks_make_no_transitions(tmp_path, cartpole, trained_policy):
    policy, port = Policy(trained_policy), VirtualPort(Troubled(cartpole))
    episode, *_ = played(tmp_path, policy, cartpole, port, 10)
    spec = metadata_of(policy).spec
    rollout = episode.rollout(spec)
    assert 200 < len(rollout.actions) < 420

    # Each is looked up, by its counts, in what the rig really did.
    log, duties, found = Recording(tmp_path / "log.csv"), port.rig.duty_log, 0
    places = np.column_stack([log["cart_m"], np.sin(log["pole_rad"])])
    commands = np.array([duty_of(*spec.outputs, a) for a in rollout.actions[:, 0, 0].tolist()])
    steps = zip(rollout.states[:, 0], rollout.next_states[:, 0], commands, strict=True)
    for state, after, command in steps:
        rows = np.flatnonzero((np.abs(places - state[[0, 2]]) < 1e-5).all(axis=1))
        sampled = port.rig.sampled_ms.get(
            (log["cart_counts"][rows[0]], log["pole_counts"][rows[0]])
        )
        if len(sampled) == 1:
            (ms,), found = sampled, found + 1
            moved_m = port.rig.position_log[ms + 19] - port.rig.position_log[ms - 1]
            assert after[0] - state[0] == pytest.approx(moved_m, abs=1e-4)
            assert duties[ms + 15] == command or abs(command - duties[ms]) > 1100  # its slew
    assert found > 100


@pytest.mark.parametrize(
    ("fault", "verdict"), [("shove@1", False), ("estop@1", None), ("unplug@1", None)]
)
def test_only_the_policys_own_failures_count(tmp_path, cartpole, trained_policy, fault, verdict):
    policy = Policy(trained_policy)
    episode, *_ = played(tmp_path, policy, cartpole, virtual_port(cartpole, fault), 3)
    rollout = episode.rollout(metadata_of(policy).spec)
    assert (episode.score and episode.score.succeeded) is verdict
    assert rollout.terminated.sum() == (verdict is False)
    assert (rollout.rewards[-1] == -50) == (verdict is False)


def test_a_whole_episode_counts_however_the_run_ended(tmp_path, cartpole, trained_policy):
    port = virtual_port(cartpole, "estop@10.5")
    (episode,) = played(tmp_path, Policy(trained_policy), cartpole, port, 12)
    assert episode.score.succeeded


def test_a_termination_of_the_task_is_a_failure(tmp_path):
    rig = edited_rig(
        tmp_path / "rig", PLACED | {'default_task = "swingup"': 'default_task = "balance"'}
    )
    policy = Policy(write_policy(tmp_path / "random.onnx", rig))
    episode, *_ = played(tmp_path, policy, load_rig(rig), virtual_port(rig), 2)
    assert episode.score.succeeded is False
    assert episode.rollout(metadata_of(policy).spec).terminated[-1]
