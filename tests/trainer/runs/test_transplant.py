import torch

from tests.runtime.rig.test_identified import identified
from trainer import train
from trainer.runs.checkpoint import Checkpoint
from trainer.runs.job import new_job
from trainer.runs.transplant import transplant


def test_on_an_identified_rig_it_keeps_its_networks_and_the_users_settings_but_turns_gentle(
    tmp_path, cartpole
):
    chosen, paths = {"actor_hidden": (8,), "epochs": 2}, []
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        paths.append(tmp_path / name / "checkpoint.pt")
    train(cartpole, tmp_path / "old", steps=1, settings=chosen, progress=False)
    transplant(paths[0], rig := identified(tmp_path / "rig"), {}, tmp_path / "new")
    old, new = (Checkpoint(path).job.learning for path in paths)
    assert (old.whiten, new.whiten) == (True, False)
    assert new == new_job([rig], chosen)[0].learning
    torch.testing.assert_close(*(torch.load(path)["weights"] for path in paths))
