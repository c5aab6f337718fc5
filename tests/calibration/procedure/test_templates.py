"""Every template is calibrated, recorded and identified, on a rig that is wired otherwise."""

import re

import pytest

from benchmarks.harness.plants.rig import directions_agree, reversals_of, rewired
from benchmarks.harness.rigs import last_json, rig_folder
from runtime import load_rig
from runtime.cli import main
from runtime.rig.templates import template_names
from sim.physics.model import build_model, objects_of
from tests.released.interface import assert_released_keys


@pytest.mark.parametrize("template", template_names())
def test_a_miswired_template_is_measured_and_fitted(tmp_path, capsys, template):
    folder, log = rig_folder(tmp_path / "rig", template=template), tmp_path / "log.csv"
    truth = rewired(rig_folder(tmp_path / "truth", template=template), [True, False, True, True])
    toml = truth / "rig.toml"
    toml.write_text(
        re.sub(r"(counts_per_\w+ = )(\d+)", lambda m: f"{m[1]}{2 * int(m[2])}", toml.read_text())
    )
    port = ["--port", f"virtual:seed=1,rig={truth}", "--yes"]

    assert main(["calibrate", str(folder), *port]) == 0
    assert directions_agree(folder, reversals_of(truth))
    stated, true = load_rig(template).settings.joints, load_rig(truth).settings.joints
    for name, joint in load_rig(folder).settings.joints.items():
        if not joint.duty:  # or it has no sensor
            assert joint.sensor.scale == pytest.approx(true[name].sensor.scale, rel=0.006)
        assert (joint.stop_time_s or 0) < (stated[name].stop_time_s or 0.08) + 0.1

    assert main(["record", str(folder), "--out", str(log), "--seconds", "7", *port]) == 0
    capsys.readouterr()
    assert main(["identify", str(folder), str(log), "--json"]) == 0
    result = last_json(capsys.readouterr().out)
    assert max(result["unexplained"].values()) < 0.15
    if template == "cartpole":
        assert_released_keys("identify", result)
    rig = load_rig(folder)
    assert not objects_of(rig) & rig.physics.bodies.keys()
    nominal = build_model(load_rig(template))
    for name in rig.settings.randomise.payload_kg.keys() - objects_of(rig):
        assert rig.physics.bodies[name].mass_kg < 2 * nominal.body(name).mass[0]  # without its load


def test_a_load_that_pulls_a_joint_off_its_stop_does_not_shorten_its_travel(tmp_path):
    folder = rig_folder(tmp_path, template="servo")
    args = ["calibrate", str(folder), "--port", "virtual:seed=4", "--yes", "--only", "ends"]
    assert main(args) == 0
    assert load_rig(folder).settings.joints["arm"].sensor.scale == 3200
