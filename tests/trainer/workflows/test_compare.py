import re
import shutil
from pathlib import Path

import numpy as np

from benchmarks.harness.rigs import last_json
from runtime.cli import main
from runtime.recording.reader import Recording
from trainer.evaluation import manoeuvres


def test_two_policies_meet_the_same_manoeuvres(
    trained_policy, designed_policy, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(manoeuvres, "SHOVES", (0.1, 1.0))
    monkeypatch.chdir(tmp_path)
    odd = shutil.copy(designed_policy, "<b>a&b.onnx")
    args = [str(trained_policy), odd, "--rig", "cartpole", "--port", "virtual:seed=2", "--json"]
    assert main(["compare", *args]) == 0
    result = last_json(capsys.readouterr().out)

    learned, designed = (entry["episodes"][0] for entry in result["policies"])
    assert learned["success"]
    assert designed["success"]
    assert 0.5 < learned["swing_up_s"] < 5
    assert 0.3 < designed["settling_s"] < 4
    assert designed["overshoot"] < 0.4
    assert designed["rms_error"]["cart"] < 0.015
    assert [entry["largest_shoves"] for entry in result["policies"]] == [[0.1], [0.1]]
    first, second = (Recording(Path(entry["logs"][0])) for entry in result["policies"])
    setpoints = [each["goal_cart_m"][each.is_driven()][:900] for each in (first, second)]
    assert np.array_equal(*setpoints)
    assert np.ptp(setpoints[0]) > 0.05

    page = Path(result["report"]).read_text(encoding="utf-8")
    assert "<b>a" not in page
    assert "&lt;b&gt;a&amp;b.onnx" in page
    assert page.count("Plotly.newPlot(") >= 1
    assert not re.search(r"<script[^>]* src=", page)


def test_a_fault_ends_it_and_policies_of_two_tasks_are_refused(
    trained_policy, balance_policy, tmp_path, capsys
):
    args = ["compare", str(trained_policy), "--rig", "cartpole", "--out", str(tmp_path)]
    assert main([*args, "--port", "virtual:estop", "--json"]) == 1
    assert last_json(capsys.readouterr().out)["fault"] == "estop"
    assert main([*args, str(balance_policy)]) == 2
    assert "compare policies of one task" in capsys.readouterr().err
