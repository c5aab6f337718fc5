"""Whole fits of simulated rigs, whose true values are known."""

import json
import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.harness.rigs import TWO_MOTORS_XML, last_json, rig_folder, two_motor_rig
from calibration.identification.fit import ranges
from calibration.identification.identify import identify
from calibration.identification.logs.conventions import plausible_axes
from calibration.identification.logs.reader import read_log
from runtime import BadInput, load_rig
from runtime.cli import main
from runtime.rig.schema.randomise import Randomise
from runtime.rig.templates import TEMPLATES, copy_template
from sim.physics.plant import Plant
from tests.calibration.identification.recordings import rewritten, simulated, write_log


@pytest.fixture(scope="module")
def identified(tmp_path_factory, truth, recording):
    """From a log with a glitch, a knock, and a name that is markup."""
    folder = rig_folder(tmp_path_factory.mktemp("rig"), truth.known)

    def spoil(rows):
        rows[50]["pole_rad"] = "0.0"
        for row in rows[230:]:
            row["cart_m"] = float(row["cart_m"]) + 0.03

    log = rewritten(recording, folder / "R&D.csv", spoil)
    return folder, identify(folder, [log])


def response(rig):
    """Of the nominal rig, simulated as in training, to a push one way and then the other."""
    plant = Plant(replace(rig, settings=replace(rig.settings, randomise=Randomise())), 1)
    plant.place(np.array([True]), np.array([[0.0, 2.5]]), np.zeros((1, 2)))
    for duty in (600, -600, 0):
        plant.advance(plant.controls(np.full((1, 200, 1), duty)))
        yield plant.positions[0]


def test_the_identified_rig_moves_like_the_true_one(tmp_path, identified, truth, cartpole):
    folder, result = identified
    assert result.good
    assert result.test_rms["cart"] < 0.003
    assert result.test_rms["pole"] < 0.02
    assert result.delay_s == pytest.approx(truth.delay_ms / 1000, abs=0.002)
    true, tolerance = np.array(list(response(truth.rig(tmp_path)))), np.array([0.005, 0.06])
    assert (np.abs(list(response(load_rig(folder))) - true) < tolerance).all()
    assert (np.abs(list(response(cartpole)) - true).max(axis=0) > 4 * tolerance).all()


def test_what_motion_determines_is_found_despite_outliers(identified, truth):
    folder, result = identified
    rig = load_rig(folder)
    pole = rig.physics.bodies["pole"]
    centre_m = pole.centre_of_mass_m[2]
    swing_m = centre_m + max(pole.inertia_kg_m2) / pole.mass_kg / centre_m
    assert swing_m == pytest.approx(2 / 3 * truth.pole_m, rel=0.01)
    assert rig.settings.motors["drive"].dead_bands == pytest.approx((0.03, 0.03), abs=0.012)
    assert result.notes == ["Left out 1 of the samples, which leap away and back."]


def test_the_ranges_narrow_but_keep_their_floors(identified, truth, cartpole):
    before, after = cartpole.settings.randomise, load_rig(identified[0]).settings.randomise
    assert 1.04 <= after.length_scale[1] < before.length_scale[1]
    assert 1.1 <= after.mass_scale[1] < before.mass_scale[1]
    assert after.delay_s[0] < truth.delay_ms / 1000 <= after.delay_s[1] - 0.008
    assert after.other_bridge_share == 0
    for key in ("lost_tick_share", "pushes_per_s", "zero_offset_m"):
        assert getattr(after, key) == getattr(before, key)
    assert 0 <= after.zero_offset_rad[1] - before.zero_offset_rad[1] < 0.002


def test_a_zero_s_range_widens_by_the_angle_at_which_a_bearing_holds_its_pole(identified):
    rig = load_rig(identified[0])
    pole, joints = rig.physics.bodies["pole"], rig.physics.joints
    holding_n_m = np.sin(0.01) * 9.81 * pole.mass_kg * pole.centre_of_mass_m[2]
    stiff = joints | {"pole": replace(joints["pole"], frictionloss=holding_n_m)}
    low, high = ranges._zero_offsets_rad(replace(rig, physics=replace(rig.physics, joints=stiff)))
    assert (-low, high) == pytest.approx(
        [rig.settings.randomise.zero_offset_rad[1] + 0.01] * 2, 0.01
    )


def test_the_report_stands_alone_and_keeps_text_as_text(identified):
    page = identified[1].report.read_text(encoding="utf-8")
    assert "a good fit" in page
    assert "R&amp;D.csv" in page
    assert 'src="data:image/png;base64,' in page


def test_the_rebuilt_duty_is_the_duty_that_the_board_reported(recording, cartpole):
    (segment,) = read_log(recording, cartpole).segments
    rows = np.genfromtxt(recording, delimiter=",", names=True, dtype=None, encoding="utf-8")
    rows = rows[rows["phase"] == "excite"]
    assert (np.diff(rows["tick"]) > 1).any()  # states were lost
    rebuilt = segment.commands[segment.command_indices(segment.time_s[1:]) - 1, 0]
    assert np.mean(np.abs(rebuilt - rows["drive_duty"][1:]) < 0.0005) > 0.995


def scale(column, factor):
    def edit(rows):
        for row in rows:
            row[column] = row[column] and factor * float(row[column])

    return edit


def noise(rows):
    for row, values in zip(rows, np.random.default_rng(0).normal(size=(len(rows), 2)), strict=True):
        row["cart_m"], row["pole_rad"] = 0.1 * values[0], values[1]


def undriven(rows):
    for row in rows:
        row.update(cart_m=0, pole_rad=3.14, drive_duty=0, drive_command=0)


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (scale("pole_rad", -1), "pole reversed"),
        (scale("cart_m", 2), "The model misses"),
        (noise, "The model misses"),
        (undriven, "never driven"),
    ],
    ids=["sign", "scale", "noise", "undriven"],
)
def test_a_poor_fit_says_why_and_replaces_nothing(
    tmp_path, identified, recording, capsys, edit, problem
):
    folder = shutil.copytree(identified[0], tmp_path / "rig")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    log = rewritten(recording, tmp_path / "log.csv", edit)
    assert main(["identify", str(folder), str(log), "--to", "14", "--json"]) == 1
    result = last_json(capsys.readouterr().out)
    assert not result["good"]
    assert problem in " ".join(result["problems"])
    assert result["report"] == str(folder / "identification-poor.html")
    assert {path: path.read_bytes() for path in before} == before


def test_a_log_in_other_units_and_signs_fits_a_template(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    time_s, positions, duties = simulated(load_rig("pendulum"), 12)
    degrees = (np.degrees(positions[:, 0]) + 180) % 360  # from hanging, and wrapped
    for name, rows in (("a.csv", slice(800)), ("b.csv", slice(800, None))):
        columns = {"ms": 1000 * time_s + 5000, "angle": degrees, "pwm": -255 * duties[:, 0]}
        write_log(tmp_path / name, **{key: values[rows] for key, values in columns.items()})
    shipped = sorted(TEMPLATES.rglob("*"))
    command = "identify pendulum a.csv --test b.csv --columns time=ms,pole=angle,drive=pwm --json"
    assert main([*command.split(), "--horizon", "0.5"]) == 0
    result = last_json(capsys.readouterr().out)
    assert result["test_rms"]["pole"] < 0.02
    assert result["delay_s"] == pytest.approx(0.008, abs=0.002)
    assert result["notes"][0].startswith("Read pole in deg, with its 0 at the model's")
    assert result["notes"][1] == "Read drive with -255 as full duty forwards."
    assert result["guessed_units"] == {"pole": "deg", "drive": "255"}
    assert load_rig(tmp_path / "runs" / "identify-pendulum").identified
    assert sorted(TEMPLATES.rglob("*")) == shipped


def test_a_guessed_scale_is_called_so_until_it_is_stated(tmp_path):
    copy_template("pendulum", tmp_path)
    time_s, positions, duties = simulated(load_rig("pendulum"), 3)
    pwm = np.rint(128 + 127 * duties[:, 0])
    log = write_log(tmp_path / "a.csv", t_s=time_s, pole_rad=positions[:, 0], drive=pwm)
    guessed = identify(tmp_path, [log])
    assert "Read drive with 128 as off and 255 as full duty forwards." in guessed.notes
    assert "--units drive=255,drive.zero=128" in guessed.summary()
    assert not {"Good", "`poise"} & set(guessed.summary().split())
    stated = identify(tmp_path, [log], units=guessed.guessed_units | {"drive": "192"})
    assert "Read drive with 128 as off and 192 as full duty forwards." in stated.notes
    assert "Good fit." in stated.summary()
    assert not stated.guessed_units


@pytest.mark.parametrize(("unit", "turn"), [("rad", 2 * np.pi), ("deg", 360)])
def test_an_angle_that_wraps_at_rest_shows_its_unit(cartpole, unit, turn):
    logged = np.round(0.03 * turn * np.sin(np.arange(300) / 10) % turn, 3)
    axes = plausible_axes(cartpole.settings.joints["pole"], [logged], "", zero_matters=False)
    assert {axis.unit for axis in axes} == {unit}


def test_a_log_of_one_joint_is_fitted_and_says_what_it_lacks(tmp_path, cartpole):
    time_s, positions, duties = simulated(cartpole, 3)
    log = write_log(
        tmp_path / "a.csv", t_s=time_s, pole_rad=positions[:, 1], drive_duty=duties[:, 0]
    )
    result = identify(rig_folder(tmp_path), [log])
    assert result.good
    assert list(result.test_rms) == ["pole"]
    assert "so its motion is simulated and not tested" in result.summary()


def test_a_wrong_rate_does_not_pass_for_an_odd_unit(tmp_path, cartpole):
    _, positions, duties = simulated(cartpole, 3)
    columns = {"cart": positions[:, 0], "pole_rad": positions[:, 1], "drive": duties[:, 0]}
    log = write_log(tmp_path / "a.csv", **columns)
    result = identify(rig_folder(tmp_path), [log], rate_hz=50)
    assert not result.good
    assert "odd unit" in result.summary()
    assert not (tmp_path / "identified.json").exists()


def test_the_test_log_has_no_say_in_the_estimates(tmp_path):
    copy_template("pendulum", tmp_path)
    time_s, positions, duties = simulated(load_rig("pendulum"), 3)
    log = write_log(tmp_path / "a.csv", t=time_s, pole_rad=positions[:, 0], drive=duties[:, 0])
    physics, errors = [], []
    for factor in (1.0, 1.1):
        columns = {"t": time_s, "pole_rad": positions[:, 0], "drive": factor * duties[:, 0]}
        test = write_log(tmp_path / "b.csv", **columns)
        errors.append(identify(tmp_path, [log], test).test_rms["pole"])
        physics.append(load_rig(tmp_path).physics)
    assert physics[0] == physics[1]
    assert errors[1] > errors[0]


def test_a_free_swing_leaves_the_motor_as_it_was(tmp_path):
    copy_template("furuta", tmp_path)
    before = load_rig(tmp_path)
    time_s, positions, _ = simulated(before, 3, strength=0)
    counts = np.rint(positions * 2048 / (2 * np.pi))
    log = write_log(
        tmp_path / "a.csv", t=time_s, arm_rad=positions[:, 0], pole=-counts[:, 1] % 2048
    )
    result, after = identify(tmp_path, [log]), load_rig(tmp_path)
    assert result.good
    assert "pole in counts, 2048 a turn, reversed" in result.summary()
    assert after.identified
    assert after.settings.motors == before.settings.motors
    assert after.settings.randomise.delay_s == before.settings.randomise.delay_s


def test_a_rig_of_two_motors_and_nameless_bodies_is_fitted(tmp_path):
    time_s, positions, duties = simulated(two_motor_rig(tmp_path), 4)
    coarse = TWO_MOTORS_XML.replace("<mujoco>", '<mujoco><option timestep="0.01"/>')
    (tmp_path / "model.xml").write_text(coarse)
    columns = dict(zip(["arm_rad", "wheel_rad"], positions.T, strict=True))
    columns |= {"spin_duty": duties[:, 0], "swing_duty": -duties[:, 1]}
    result = identify(tmp_path, [write_log(tmp_path / "a.csv", t=time_s, **columns)])
    assert result.good
    assert "Read swing with -1 as full duty forwards." in result.notes
    assert max(result.unexplained.values()) < 0.1
    Plant(load_rig(tmp_path), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon_s": 0}, "--horizon must be"),
        ({"horizon_s": 100}, "too little to hold out"),
        ({"to_s": 0.5}, "leave nothing"),
    ],
)
def test_what_cannot_be_fitted_is_refused(tmp_path, recording, options, message):
    with pytest.raises(BadInput, match=message):
        identify(rig_folder(tmp_path), [recording], **options)


def test_a_fitted_log_is_no_test(tmp_path, recording):
    with pytest.raises(BadInput, match="among the logs to fit"):
        identify(rig_folder(tmp_path), [recording], recording)


def test_a_recording_from_before_a_new_scale_is_refused(tmp_path, recording):
    joints = {
        "cart": {"encoder": {"counts_per_m": 10000, "reversed": False}},
        "pole": {"encoder": {"counts_per_turn": 1200, "reversed": False}},
    }
    calibration = {"format": 1, "joints": joints, "motors": {"drive": {"reversed": False}}}
    (rig_folder(tmp_path) / "calibration.json").write_text(json.dumps(calibration))
    with pytest.raises(BadInput, match="another scale for cart"):
        identify(tmp_path, [recording])
