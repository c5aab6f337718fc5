import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.harness.rigs import edited_rig, rig_folder
from runtime import BadInput, load_rig
from runtime.rig.templates import TEMPLATES, copy_template

TOML = (TEMPLATES / "cartpole" / "rig.toml").read_text()


def test_a_copy_of_a_template_loads_like_the_template(tmp_path, cartpole):
    rig = edited_rig(tmp_path / "mine")
    assert rig.name == "mine"
    assert rig.settings == cartpole.settings
    assert rig.calibrated is False
    assert [rig.task_name(None), rig.task_name("balance")] == ["swingup", "balance"]


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "rig.toml").write_text("mine")
    with pytest.raises(BadInput, match="exists already"):
        copy_template("cartpole", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_read_alike_however_they_were_saved(tmp_path, cartpole, encoding, newline):
    rig_folder(tmp_path, {"# A cart": "# 15\N{DEGREE SIGN} A cart"}, {"<!-- G": "<!-- -- G"})
    for path in tmp_path.iterdir():
        path.write_bytes(("\n" + path.read_text()).replace("\n", newline).encode(encoding))
    assert load_rig(tmp_path).settings == cartpole.settings


def test_letter_case_of_keys_and_choices_is_free(tmp_path, cartpole):
    edits = {'"tb6612"': '"TB6612"', "rate_hz": "Rate_Hz", "[safety]": "[SAFETY]", '"uno"': '"Uno"'}
    assert edited_rig(tmp_path, edits).settings == cartpole.settings


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("travel_m", "travle_m", "joints.cart: unknown key 'travle_m'; did you mean 'travel_m'"),
        ("0.77", "0,77", "line 14.*decimals with a point"),
        ("0.77", "nan", "travel_m: nan is not a finite"),
        ("0.77", "77", "travel_m: 77 does not fit"),
        ("0.77", '"0.77"', "travel_m: '0.77' does not fit"),
        ("travel_m = 0.77", "", "missing travel_m"),
        ("travel_m", "travel_rad", "disagrees with the sensor's unit"),
        ("format = 1", "format = 2", "upgrade Poise"),
        ("format = 1", "", "missing format"),
        ('"tb6612"', '"tb6621"', "did you mean 'tb6612'"),
        ('"uno"', "\N{LEFT DOUBLE QUOTATION MARK}uno", "straight quotes"),
        ("pwm = 9, ", "", "pins of a tb6612 bridge are pwm, in1, in2"),
        ("a = 3", "a = 2", "D2"),
        ("rate_hz = 50", "rate_hz = 60", "cannot tick at rate_hz = 60"),
        ("rate_hz = 50", "rate_hz = 500", "baud"),
        ('joint = "cart"\nbridge', 'joint = "kart"\nbridge', "did you mean 'cart'"),
        ("max_duty = 1.0", "max_duty = 1.5", "max_duty"),
        ("max_resets = 5", "command_timeout_s = 0.5", "command_timeout_s"),
        ("dead_band_duty = 0.03", "dead_band_duty = [0.1, 0.2, 0.3]", "dead_band_duty"),
        ("[0.8, 1.25]", "[1.25, 0.8]", "mass_scale is .lowest, highest."),
        ("[0.002, 0.025]", "[0.002, 0.09]", "would outlast"),
        ("limit_switches =", "# limit_switches =", "needs limit_switches"),
        ("[joints.pole]", '[joints."=cmd()"]', "does not fit"),
        ('default_task = "swingup"', 'default_task = "swing"', "did you mean 'swingup'"),
        ('"model.xml"', '"other.xml"', "Cannot read .*other.xml"),
        ('"model.xml"', '"a\\u0000b"', "Cannot read"),
        ("format = 1", "x = " + "[" * 5000, "nested too deeply"),
        ("format = 1", "a." * 5000 + "a = 1", "1,000 dots"),
        ("0.77", "0x" + "f" * 50_000, "limit of 1,000 digits"),
        ("0.77", "9" * 50_000, "limit of 1,000 digits"),
        ("format = 1", "#" * (1 << 20), "limit of 1 MiB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_broken_rig_toml_gets_its_cause(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=message):
        edited_rig(tmp_path, {old: new})


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"</worldbody>": ""}, "not well-formed XML.*line"),
        ({'joint name="pole"': 'joint name="pol"'}, "no joint 'pole'.*did you mean 'pol'"),
        ({"<mujoco": "<sdf", "</mujoco": "</sdf"}, "neither MJCF nor URDF"),
        ({"<mujoco": '<robot a="${b}"', "</mujoco": "</robot"}, "xacro"),
        ({"</body>": "<body>" * 300 + "</body>" * 301}, "200 levels"),
        ({"</body>": "<body>" * 200_000 + "</body>" * 200_001}, "20,000 elements"),
        ({"</body>": '<replicate count="50">' * 2 + "</replicate>" * 2 + "</body>"}, "2,000 elem"),
        ({"</body>": '<flexcomp count="99 99 99"/></body>'}, "2,000 elements"),
        ({"</body>": '<include file="model.xml"/></body>'}, "200 levels"),
        ({"</mujoco>": '<texture width="99999" height="9999"/></mujoco>'}, "values in textures"),
        ({"<mujoco": '<!DOCTYPE a [<!ENTITY b "c">]><mujoco'}, "entities"),
    ],
)
def test_a_broken_model_gets_its_cause_without_mujoco(tmp_path, edits, message):
    with pytest.raises(BadInput, match=message):
        edited_rig(tmp_path, xml=edits)


def test_an_unknown_rig_lists_the_templates():
    with pytest.raises(BadInput, match=r"cartpole.*poise init"):
        load_rig("cartpol")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_is_refused_rather_than_waited_on(tmp_path):
    os.mkfifo(tmp_path / "rig.toml")
    with pytest.raises(BadInput, match="not a file"):
        load_rig(tmp_path)


def calibrated(folder, **tables):
    (rig_folder(folder) / "calibration.json").write_text(json.dumps({"format": 1, **tables}))
    return load_rig(folder)


def test_a_calibration_replaces_only_what_it_measured(tmp_path):
    rig = calibrated(
        tmp_path,
        joints={"cart": {"encoder": {"counts_per_m": 19000, "reversed": True}}},
        motors={"drive": {"dead_band_duty": [0.1, 0.2]}},
    )
    encoder, motor = rig.settings.joints["cart"].encoder, rig.settings.motors["drive"]
    assert not rig.calibrated  # the pole and the motor's direction are still unmeasured
    assert encoder.counts_per_m == 19000
    assert encoder.reversed is True
    assert encoder.a == 2
    assert motor.dead_bands == (0.1, 0.2)
    assert motor.reversed is False


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"motors": {"drive": {"max_duty": 1.0}}}, "unknown key 'max_duty'"),
        ({"joints": {"arm": {}}}, "names 'arm'"),
        ({"format": 3}, "upgrade Poise"),
        ({"joints": {"pole": {"encoder": {"counts_per_m": 500}}}}, "or else counts_per_turn"),
    ],
)
def test_a_wrong_calibration_is_refused(tmp_path, tables, message):
    with pytest.raises(BadInput, match=f"calibration.json.*{message}"):
        calibrated(tmp_path, **tables)


ODD_VALUES = ["0", "-1", "1e300", "9" * 400, "true", '""', '"x"', "[]", "[1]", "[[1, 2], 3]", "{}"]
ODD_VALUES += ["{ a = 1 }", "[{}]", "1979-05-27", "inf", "0.5", "[0, 0]", '"A99"']
LINES = TOML.splitlines()


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(LINES) - 1), st.integers(0, 3), st.sampled_from(ODD_VALUES), st.text())
def test_any_edit_loads_or_is_refused_cleanly(tmp_path_factory, line, which, value, noise):
    parts = LINES[line].split("#")[0].split(" = ")
    if len(parts) > 1:
        which = 1 + which % (len(parts) - 1)
        rest = parts[which].partition(",")[1:] if len(parts) > 2 else ()
        parts[which] = value + ("".join(rest) or " }" * (len(parts) > 2))
    edited = " = ".join(parts) if len(parts) > 1 else noise
    folder = rig_folder(tmp_path_factory.mktemp("fuzz"))
    text = "\n".join([*LINES[:line], edited, *LINES[line + 1 :]])
    (folder / "rig.toml").write_text(text, encoding="utf-8")
    try:
        outcome = load_rig(folder).name
    except BadInput as error:
        outcome = str(error)
    assert folder.name in outcome
    assert outcome.count("\n") <= 1
