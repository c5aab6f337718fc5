"""The manual's Python examples and its notebook, with the long computations cut short."""

import inspect
import re
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from stable_baselines3 import SAC

import calibration
import trainer
from benchmarks.harness.rigs import rig_folder
from runtime.cli import main
from tests.docs.pages import ROOT, commands_in, write_files
from tests.trainer.brief import BRIEF

# Run before the examples, here and in the notebook's kernel.
SHORTCUTS = {
    "trainer.evaluation.episodes.FINAL_EPISODES": 4,
    "trainer.evaluation.drift_model.RIGS": 4,
    "trainer.evaluation.drift_model.EPISODE_S": 0.5,
    "trainer.evaluation.manoeuvres.SHOVES": (0.1,),
    "trainer.evaluation.manoeuvres.STEP_S": 1.0,
}
MORE_SHORTCUTS = {
    "trainer.training.train.RIG_STEPS": 1,
    "trainer.quantising.quantise.TEST_EPISODES": 4,
    "trainer.quantising.quantise.FINAL_EPISODES": 4,
    "trainer.quantising.quantise.ENOUGH_LOSS": 1.0,
    "trainer.quantising.quantise.ROUGHER": 100.0,
    "trainer.quantising.quantise.FIRST_TEST": 1,
    "trainer.quantising.quantise.TEST_EVERY": 1,
    "trainer.quantising.distil.RIGS": 8,
    "trainer.quantising.distil.UPDATES": 20,
    "trainer.reporting.writing.FINAL_EPISODES": 4,
    "trainer.evaluation.video.Film._drawn": lambda film, shots: b"",
}
PATIENCE_S = 300


def page_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def run_examples(page, capsys):
    """In order. A `print` that ends in a comment must print that, if it is no prose."""
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(block, names)
        printed = capsys.readouterr().out
        for promised in re.findall(r"^print\(.*\)  # (.+)", block, re.M):
            assert promised in printed or promised == "True"  # which needs a trained policy
    return names


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    # These folders hide the templates of their names, which take longer to home and to judge.
    quick = {'home = "switch"': 'home = "here"', "10\nstart_upright": "3\nstart_upright"}
    rig_folder(tmp_path / "cartpole", quick | BRIEF)
    quick = {'home = "stop"': 'home = "here"', "episode_s = 10": "episode_s = 1"}
    rig_folder(tmp_path / "servo", quick, template="servo")


def test_the_examples_of_the_reference_run(capsys, monkeypatch):
    for name, value in (SHORTCUTS | MORE_SHORTCUTS).items():
        monkeypatch.setattr(name, value)
    rig_folder(Path("my_rig"))
    page = page_of("reference/python.md").replace("seconds=10", "seconds=0.2")
    # These two take minutes, and tests/trainer runs them whole, through their commands.
    page = page.replace('first", "virtual"', 'first", "virtual:estop"')
    page = page.replace('tuned", "virtual"', 'tuned", "virtual:estop"').replace("first.passed", "1")
    names = run_examples(page.replace("finetune(first.policy", "finetune('runs/python'"), capsys)
    assert (names["first"].fault, names["tuned"].fault) == ("estop", "estop")
    for name in ("result", "evaluation", "exported", "first", "tuned", "log"):
        assert names[name]._repr_html_().startswith("<")


def test_the_reference_gives_the_true_signatures():
    page = " ".join(page_of("reference/python.md").split()).replace('"', "'")
    for package in (calibration, trainer):
        for name in package.__all__:
            signature = inspect.signature(getattr(package, name))
            bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
            assert f"{package.__name__}.{name}{inspect.Signature(bare)}" in page


def test_the_guide_to_control_functions_can_be_followed(capsys):
    write_files(page := page_of("how-to/own-controller.md"), Path())
    evaluating, running = (command[1:] for command in commands_in(page))
    assert main([*evaluating, "--episodes", "2"]) == 0
    assert "100.0% success on 2 unseen" in capsys.readouterr().out
    assert main(running) == 0
    assert capsys.readouterr().out in page
    run_examples(page, capsys)


def test_stable_baselines_learns_between_the_episodes_of_the_guide(capsys, monkeypatch):
    page = page_of("how-to/learn-on-the-rig.md").replace("learn(10_000)", "learn(50)")
    page = page.replace("starts=200", "starts=10").replace("steps=300", "steps=2")
    model = run_examples(page, capsys)["model"]
    assert isinstance(model, SAC)
    assert model._n_updates >= 2
    assert model.replay_buffer.size() == model.num_timesteps >= 50


class Kernel:
    def __init__(self, manager, client):
        self.manager, self._client = manager, client

    def run(self, code, **hooks):
        """Gives what the cell showed, as HTML or else as text, and the name of any error."""
        shown = []

        def note(message):
            data = message["content"].get("data", {})
            shown.append(data.get("text/html") or data.get("text/plain") or "")
            shown.append(message["content"].get("text", ""))
            hooks.get("on_output", len)(shown[-1])

        reply = self._client.execute_interactive(
            code, timeout=PATIENCE_S, output_hook=note, allow_stdin=True, stop_on_error=False,
            stdin_hook=lambda message: self._client.input(hooks["answer"](message["content"])),
        )  # fmt: skip
        return "".join(shown), reply["content"].get("ename")


@pytest.fixture
def kernel(tmp_path):
    manager, client = start_new_kernel(PATIENCE_S, "python3", cwd=tmp_path)
    yield Kernel(manager, client)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


IN_PERSON = """
from unittest.mock import patch
import runtime
from benchmarks.harness.rigs import rig_folder, virtual_port
from pathlib import Path
from types import SimpleNamespace

folder = rig_folder(Path("rig"), {'home = "stop"': 'home = "here"'}, template="servo")
port = virtual_port(runtime.load_rig(folder))
real = SimpleNamespace(read=port.read, write=port.write, now_s=port.now_s, close=port.close)

def controller(reading):
    if reading.time_s == 0.1:
        print("Interrupt me")
    return 0.15 - 2 * reading.positions["arm"]

with patch("runtime.api.connection.open_port", lambda *_: real), runtime.connect(folder) as rig:
    rig.run(controller)
"""


def test_the_notebook_runs_and_a_notebook_can_answer_and_interrupt(kernel):
    patches = "".join(f"patch({name!r}, {value!r}).start()\n" for name, value in SHORTCUTS.items())
    setup = (
        f"import sys\nsys.path.append({str(ROOT)!r})\nfrom unittest.mock import patch\n{patches}"
    )
    assert kernel.run(setup)[1] is None
    notebook = nbformat.read(ROOT / "docs/examples/identify-to-compare.ipynb", 4)
    nbformat.validate(notebook)
    shown = ""
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        output, error = kernel.run(cell.source.replace("episodes=10", "episodes=2"))
        assert error is None, cell.source
        shown += output
    for words in ("<td>arm_rad</td>", "Good fit", "kp of arm", "<td>Policy</td>", "Largest shove"):
        assert words in shown

    prompts = []
    _, error = kernel.run(
        IN_PERSON,
        answer=lambda request: prompts.append(request["prompt"]) or "",
        on_output=lambda text: "Interrupt me" in text and kernel.manager.interrupt_kernel(),
    )
    assert (error, prompts[0][:21]) == ("KeyboardInterrupt", "Slide the arm by hand")
    assert kernel.run("print(any(port.rig.duty_log), port.rig.duties)")[0] == "True [0]\n"
