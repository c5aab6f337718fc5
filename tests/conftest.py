import pytest

from runtime import load_rig


@pytest.fixture(scope="session")
def cartpole():
    return load_rig("cartpole")


@pytest.fixture(scope="session")
def trained_policy(tmp_path_factory):
    """The path of a swing-up policy for the cartpole template."""
    return _trained(tmp_path_factory, "swingup")


@pytest.fixture(scope="session")
def balance_policy(tmp_path_factory):
    return _trained(tmp_path_factory, "balance")


def _trained(tmp_path_factory, task):
    from trainer import train

    result = train("cartpole", tmp_path_factory.mktemp(task), task=task, progress=False)
    assert result.solved
    return result.policy


@pytest.fixture(scope="session")
def law_policies(tmp_path_factory):
    """Policy files for the templates with goals, from control laws, which need no training."""
    from tests.laws import GRIPPER, SERVO, write_linear_policy

    folder = tmp_path_factory.mktemp("laws")
    laws = {"servo": SERVO, "gripper": GRIPPER}
    return {n: write_linear_policy(folder / f"{n}.onnx", load_rig(n), *laws[n]) for n in laws}


@pytest.fixture(scope="session")
def quantised_policy(tmp_path_factory, trained_policy, cartpole):
    from runtime import Policy
    from trainer.quantising.quantise import quantise

    result = quantise(Policy(trained_policy), cartpole, tmp_path_factory.mktemp("q") / "q.onnx")
    assert result.passed
    return result.policy
