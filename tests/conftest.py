import os

# The workers fill the cores, and threads that spin for their turn slow everything many times over.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import gc
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from runtime import load_rig


def pytest_collection_finish():
    """The collector need not look at torch and the tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="session")
def prepare_video():
    """Training draws no GIF, which takes seconds. This gives the method that would."""
    from trainer.training.runs.rigs import RigRun

    with pytest.MonkeyPatch.context() as patch:
        method = RigRun.prepare_video
        patch.setattr(RigRun, "prepare_video", lambda run: None)
        yield method


@pytest.fixture(scope="session")
def cartpole():
    return load_rig("cartpole")


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Fills a folder that every worker shares, unless one of them has done so, and gives it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def made(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (done := base / f"{name}.done").exists():
                (base / name).mkdir(exist_ok=True)
                make(base / name)
                done.touch()
        return base / name

    return made


@pytest.fixture(scope="session")
def policies(tmp_path_factory):
    """A copy, so that no test can change the originals."""
    original = Path(__file__).with_name("policies")
    return shutil.copytree(original, tmp_path_factory.mktemp("policies"), dirs_exist_ok=True)


@pytest.fixture(scope="session")
def trained_policy(policies):
    """The path of a swing-up policy for the cartpole template."""
    return policies / "swingup/policy.onnx"


@pytest.fixture(scope="session")
def balance_policy(policies):
    return policies / "balance/policy.onnx"


@pytest.fixture(scope="session")
def designed_policy(policies):
    """An LQG with a swing-up, for the cartpole template."""
    return policies / "designed/policy.onnx"


@pytest.fixture(scope="session")
def quantised_policy(policies):
    return policies / "quantised/policy.onnx"


@pytest.fixture(scope="session")
def law_policies(tmp_path_factory):
    """Policy files for the templates with goals, from control laws, which need no training."""
    from tests.laws import GRIPPER, SERVO, write_linear_policy

    folder = tmp_path_factory.mktemp("laws")
    laws = {"servo": SERVO, "gripper": GRIPPER}
    return {n: write_linear_policy(folder / f"{n}.onnx", load_rig(n), *laws[n]) for n in laws}
