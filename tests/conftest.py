import os

# The workers fill the cores, and threads that spin for their turn slow everything many times over.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from filelock import FileLock

from runtime import Policy, load_rig


@pytest.fixture(scope="session")
def cartpole():
    return load_rig("cartpole")


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Makes a policy in a folder that every worker shares, unless one of them has done so."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def made(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (done := base / f"{name}.done").exists():
                assert make(base / name)
                done.touch()
        return base / name / "policy.onnx"

    return made


@pytest.fixture(scope="session")
def trained_policy(once):
    """The path of a swing-up policy for the cartpole template."""
    return once("swingup", _trained)


@pytest.fixture(scope="session")
def balance_policy(once):
    return once("balance", _trained)


def _trained(folder):
    from trainer import train

    return train("cartpole", folder, task=folder.name, progress=False).solved


@pytest.fixture(scope="session")
def quantised_policy(once, trained_policy, cartpole):
    from trainer.quantising.quantise import quantise

    original = Policy(trained_policy)
    return once("quantised", lambda f: quantise(original, cartpole, f / "policy.onnx").passed)


@pytest.fixture(scope="session")
def law_policies(tmp_path_factory):
    """Policy files for the templates with goals, from control laws, which need no training."""
    from tests.laws import GRIPPER, SERVO, write_linear_policy

    folder = tmp_path_factory.mktemp("laws")
    laws = {"servo": SERVO, "gripper": GRIPPER}
    return {n: write_linear_policy(folder / f"{n}.onnx", load_rig(n), *laws[n]) for n in laws}
