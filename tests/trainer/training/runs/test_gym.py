import json

import pytest

from benchmarks.harness.rigs import last_json
from runtime import BadInput, Policy
from runtime.cli import main
from tests.trainer.toys import CORRIDOR, GLIDE, RICHER
from trainer import train
from trainer.training.checkpoint import Checkpoint
from trainer.training.runs.gym import GymRun

QUICK = {"envs": 16, "rollout_steps": 16, "epochs": 3, "batches": 2, "learning_rate": 3e-3}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("corridors")
    result = train(
        [CORRIDOR, RICHER], out, settings=QUICK | {"stop_at_return": 1.5}, progress=False
    )
    assert result.solved is True
    assert result.mean_return == pytest.approx((0.92 + 2.92) / 2)
    return out


def test_its_policy_takes_the_environments_own_observations(run):
    policy = Policy(run)
    assert (policy.act(10), policy.act([11, 12]).tolist()) == (1, [2, 1])


@pytest.mark.parametrize(
    "command",
    [
        "run --port virtual",
        "run --port loop:// --dry-run",
        "eval",
        "embed --hex x",
        "quantise --out x",
    ],
)
def test_no_rig_takes_it(run, capsys, command):
    assert main([*command.split(), str(run), "--rig", "cartpole"]) == 2
    assert "no board could give" in capsys.readouterr().err


def test_a_file_alone_imports_nothing(run, capsys):
    for command in (["eval"], ["export", "--out", str(run / "p.onnx")]):
        assert main([*command, str(run)]) == 2
        assert f"--env {CORRIDOR} --env {RICHER}" in capsys.readouterr().err
    assert main([*command, str(run), "--env", CORRIDOR, "--env", RICHER]) == 0
    assert (run / "p.onnx").read_bytes() == (run / "policy.onnx").read_bytes()


def test_it_is_evaluated_on_an_environment_of_the_same_spaces(run, capsys):
    assert main(["eval", str(run), "--env", RICHER, "--episodes", "13", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["mean_return"], len(result["per_episode"])) == (pytest.approx(2.92), 13)
    assert result["success_rate"] is None
    assert result["baseline"]["mean_return"] < 2
    assert main(["eval", str(run), "--env", GLIDE]) == 2
    assert "other spaces" in capsys.readouterr().err


def test_it_is_reported(run):
    assert main(["report", str(run)]) == 0
    page = (run / "report.html").read_text()
    assert all(text in page for text in ("Learning curves", "1.9 +/- 1.0", RICHER))


def test_a_goal_that_the_user_set_and_missed_is_status_1_and_can_be_lowered(tmp_path, capsys):
    command = ["train", GLIDE, "--out", str(tmp_path), "--set", "envs=2", "--json"]
    assert main([*command, "--steps", "1", "--stop-at", "0"]) == 1
    assert main([*command, "--resume", "--stop-at", "-99", "--steps", "300"]) == 0
    assert last_json(capsys.readouterr().out)["solved"]
    for keys, what in [({"algo": "sac"}, "algorithm"), ({"clip": 0.3}, "clip")]:
        with pytest.raises(BadInput, match=f"another {what}"):
            train(GLIDE, tmp_path, resume=True, settings=keys)
    with pytest.raises(BadInput, match="another environment"):
        train(CORRIDOR, tmp_path, resume=True)


def test_a_run_cut_short_exports_what_it_learned_since_its_last_test(tmp_path, monkeypatch):
    def review(run, row, max_steps):
        if not run.progress.history:
            row["test_return"] = run._test_latest().mean_return

    monkeypatch.setattr(GymRun, "review", review)
    result = train(GLIDE, tmp_path, settings=QUICK, steps=12_000, progress=False)
    assert Checkpoint(tmp_path / "checkpoint.pt").progress.best_return < -4.5 < result.mean_return


def test_one_seed_gives_one_file(tmp_path):
    options = {"steps": 300, "algo": "sac", "settings": {"warm_up_steps": 250}, "progress": False}
    files = [
        train(GLIDE, tmp_path / str(n), seed=seed, **options).policy.read_bytes()
        for n, seed in enumerate([1, 1, 2])
    ]
    assert files[0] == files[1] != files[2]
