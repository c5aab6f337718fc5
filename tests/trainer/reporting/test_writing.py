import re
import shutil
from pathlib import Path

import pytest

from benchmarks.harness.rigs import last_json, rig_folder, run_policy, virtual_port
from runtime import Policy, load_rig
from runtime.cli import main
from tests.graphics import remove_graphics
from tests.trainer.brief import brief_run

STORED = Path(__file__).parents[2] / "stored/1"


def report(capsys, *args):
    assert main(["report", *map(str, args), "--json"]) == 0
    result = last_json(capsys.readouterr().out)
    return result, Path(result["report"]).read_text(encoding="utf-8")


def test_runs_are_compared_on_one_page_that_stands_alone(tmp_path, monkeypatch, capsys):
    remove_graphics(monkeypatch)
    monkeypatch.chdir(tmp_path)
    odd = brief_run(Path("a&b $x$"), {"supply_v = 12": "supply_v = 11"})
    shutil.copy(STORED / "run/progress.csv", odd)
    result, page = report(capsys, odd, brief_run(Path("plain")))

    assert (result["report"], [run["steps"] for run in result["runs"]]) == (
        "report.html",
        [327_680, None],
    )
    assert len(result["runs"][1]["evaluation"]["per_episode"]) == 256
    assert set(re.findall(r'(?:src|href)="(.{10})', page)) == {"data:image"}
    assert "a&amp;b $x$" in page
    assert "a&b" not in page
    assert "<script" not in page
    differences = page.partition("The runs differ in 2 of")[2].partition("<details>")[0]
    assert "<td>motors.drive.supply_v</td><td>11</td><td>12</td>" in differences
    assert "79 ms (watchdog)" in page
    assert "No GIF. OpenGL does not start" in page


def test_a_recording_shows_its_faults_and_timing(trained_policy, cartpole, tmp_path, capsys):
    log, port = tmp_path / "run.csv", virtual_port(cartpole, "lose=0.03@1,shove@2,estop@4")
    outcome = run_policy(Policy(trained_policy), cartpole, port, seconds=5, log=log)
    result, page = report(capsys, log)

    (found,) = result["recordings"]
    assert [(e["fault"], e["reset"]) for e in found["events"]] == [
        ("travel", True),
        ("estop", False),
    ]
    assert found["missed_ticks"] == outcome.missed_ticks > 0
    assert found["reply_ms"]["median"] == pytest.approx(port.rig.plant.domain.delay_ms[0], abs=1)
    assert (found["rate_hz"], found["prediction_rms"]) == (50, None)
    assert "the emergency stop is open" in page
    assert "name it with --rig" in page


def test_the_prediction_is_of_the_policy_beside_it_or_the_rig_named(tmp_path, capsys):
    log = shutil.copytree(STORED / "run", tmp_path / "run") / "excitation.csv"
    wrong = rig_folder(tmp_path / "wrong", xml={'0 0 0.40"': '0 0 0.25"'})
    identified, page = report(capsys, log)
    mistaken, _ = report(capsys, log, "--rig", wrong)
    good, poor = (r["recordings"][0]["prediction_rms"]["pole"] for r in (identified, mistaken))
    assert 0 < good < 0.02 < poor / 4
    assert "which is identified" in page
    assert not re.search(r"<script[^>]* src=", page)
    shown = re.search(r'"recording-0",\s*\[\{"x":\[(.*?),', page)
    assert float(shown[1]) == 0  # the plot begins at the first tick, without the homing


def test_a_recording_with_no_driving_lacks_only_the_prediction(tmp_path, capsys):
    log, rig = tmp_path / "dry.csv", load_rig(brief_run(tmp_path))
    run_policy(Policy(tmp_path), rig, virtual_port(rig), seconds=0.5, log=log, dry_run=True)
    result, page = report(capsys, log)
    assert result["recordings"][0]["prediction_rms"] is None
    assert "no rows in which the rig was driven" in page


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["nowhere"], "There is no nowhere"),
        (["."], "no policy.onnx or progress.csv"),
        (["a.csv", "--out", "a.csv"], "ends in .html"),
        (["a.csv", "--rig", "servo"], "not of the rig servo"),
        ([STORED / "run/checkpoint.pt", "--out", "r.html"], "not a text file"),
        ([STORED / "run", "--rig", "servo", "--out", "r.html"], "does not fit"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(tmp_path, monkeypatch, capsys, args, message):
    monkeypatch.chdir(tmp_path)
    shutil.copy(STORED / "run/excitation.csv", "a.csv")
    assert main(["report", *map(str, args)]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
