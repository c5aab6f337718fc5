import numpy as np
import pytest

from tests.runtime.rig.test_identified import identified
from trainer import train
from trainer.training.checkpoint import Checkpoint
from trainer.training.job import new_job
from trainer.training.warm_start import warm_start


@pytest.mark.usefixtures("small_evaluation")
def test_on_an_identified_rig_it_keeps_its_networks_and_the_users_settings_but_becomes_gentle(
    tmp_path, cartpole
):
    chosen, paths = {"actor_hidden": (8,), "epochs": 2}, []
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        paths.append(tmp_path / name / "checkpoint.pt")
    train(cartpole, tmp_path / "old", steps=1, settings=chosen, progress=False)
    warm_start(paths[0], rig := identified(tmp_path / "rig"), {}, tmp_path / "new")
    old, new = (Checkpoint(path).job.learning for path in paths)
    assert old.whiten is True
    assert new.whiten is False
    assert new == new_job([rig], chosen)[0].learning
    np.testing.assert_equal(*(Checkpoint(path).weights for path in paths))
