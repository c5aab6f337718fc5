from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime import BadInput
from runtime.cli import main
from tests.trainer.toys import BROKEN, CORRIDOR, GLIDE
from trainer.training.checkpoint import Checkpoint
from trainer.training.job import new_job
from trainer.training.options import assigned


def test_flags_win_over_assignments_and_those_over_the_file(tmp_path):
    text = 'Algo = "A2C"\nseed = 1\nenvs = 3\nclip = 0.5\nsteps = 9\n[arguments]\nprize = 2.0\n'
    (tmp_path / "s.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    flags = (
        "--set seed=2 --set envs=2 --set memory=lstm --set arguments.max_episode_steps=2 --seed 3"
    )
    command = ["train", CORRIDOR, "--out", str(tmp_path), "--settings", str(tmp_path / "s.toml")]
    assert main([*command, *flags.split()]) == 0
    job = Checkpoint(tmp_path / "checkpoint.pt").job
    assert (job.options.algo, job.options.seed) == ("a2c", 3)
    assert (job.learning.envs, job.learning.clip, job.learning.memory) == (2, 0.5, "lstm")
    assert job.environment.arguments == {"prize": 2.0, "max_episode_steps": 2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cartpol", "neither a folder"),
        ("CartPol-v1", "Did you mean"),
        ("nowhere:Thing-v0", "No module named 'nowhere'"),
        ("cartpole CartPole-v1", "train them apart"),
        ("cartpole furuta", "would not fit furuta"),
        ("CartPole-v1 Acrobot-v1", "different spaces"),
        ("CartPole-v1 --algo sac", "real numbers"),
        ("Pendulum-v1 --algo dqn", "DiscretizeAction"),
        ("cartpole --algo sac --memory gru", "it is for ppo and a2c"),
        ("cartpole --wrapper TimeLimit(5)", "only for Gymnasium"),
        ("CartPole-v1 --task balance", "only for rigs"),
        ("CartPole-v1 --variant target", "no variants"),
        ("CartPole-v1 --wrapper NormalizeReward", "distort"),
        ("CartPole-v1 --adaptive", "hold_return"),
        ("CartPole-v1 --set randomise.mass.pole=[1,2]", "no MuJoCo environment"),
        ("cartpole --set learning_rat=0.1", "did you mean 'learning_rate'"),
        ("cartpole --set learning_rate=0,1", "write it as in TOML"),
        ("cartpole --set learning_rate=-1", "learning_rate: -1 does not fit"),
        ("cartpole --set format=2", "upgrade Poise"),
        ("cartpole --set envs=65536 --set rollout_steps=65536", "the limit is 16"),
        ("cartpole --stop-at nan", "not a finite number"),
        ("cartpole --settings missing.toml", "Cannot read"),
        ("cartpole --device cuda:99", "cannot use the device"),
        (f"{BROKEN} --set arguments.how=raises", "KeyError: 'sensor'"),
        (f"{BROKEN} --set arguments.how=nan", "not finite"),
    ],
)
def test_bad_input_is_named(tmp_path, capsys, arguments, message):
    assert main(["train", *arguments.split(), "--out", str(tmp_path)]) == 2
    error = capsys.readouterr().err
    assert message in error, error
    assert len(error.splitlines()) <= 2, error
    assert not (tmp_path / "checkpoint.pt").exists()


def test_words_need_no_quotes_and_numbers_stay_numbers():
    found = assigned(["a=8x8", "b=1e3", "c=1_000", "d=True", "e=gru"])
    assert found == {"a": "8x8", "b": 1000.0, "c": 1000, "d": True, "e": "gru"}


KEYS = [
    "algo",
    "envs",
    "actor_hidden",
    "memory",
    "wrappers",
    "source.mass",
    "randomise",
    "seed",
    "",
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(KEYS), st.text('[]{}=,."019-enaif \n', max_size=8))))
def test_any_assignments_give_a_job_or_a_refusal(pairs):
    with suppress(BadInput):
        assert new_job([GLIDE], assigned(map("=".join, pairs)))[0].learning.envs >= 1


def test_sac_has_narrower_networks_only_where_there_is_little_to_observe_and_to_do():
    jobs = (new_job([name], {"algo": "sac"})[0] for name in ("Pendulum-v1", "Hopper-v5"))
    assert [job.learning.critic_hidden for job in jobs] == [(64, 64), (128, 128)]
