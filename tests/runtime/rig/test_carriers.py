"""What rig.toml may say of wheels, an IMU, a servo and a distance sensor."""

import pytest

from benchmarks.harness.rigs import edited_rig
from runtime import BadInput

LEFT_ENCODER = "encoder = { a = 2, b = 4, counts_per_turn = 1320 }"
RIGHT_ENCODER = "encoder = { a = 3, b = 5, counts_per_turn = 1320 }"
MISTAKES = [
    ("balancer", {LEFT_ENCODER: ""}, "encoders or none"),
    ("balancer", {f"{RIGHT_ENCODER}\nwheel_diameter_m = 0.065": RIGHT_ENCODER}, "wheel_diameter_m"),
    ("balancer", {'"pitch" }': '"pitch", forward = [0, 0, 1] }'}, "right angles"),
    ("balancer", {'"pitch" }': '"roll" }'}, "roll"),
    ("balancer", {"within_m_s = 0.3": "within_m = 0.3"}, "use within_m_s"),
    ("balancer", {"range_m_s = [-0.3": "range_m_s = [0.1"}, "standing still"),
    ("balancer", {"max_acceleration_m_s2": "max_speed_m_s"}, "use max_acceleration_m_s2"),
    ("balancer", {"in2 = 8": 'in2 = "A4"'}, "A4"),
    ("ball_beam", {"min_us = 1000": "min_us = 2100"}, "must rise"),
    ("ball_beam", {"max_us = 2000": "max_us = 20000"}, "max_us"),
    ("ball_beam", {'pin = "A1"': "pin = 4"}, "D4"),
    ("ball_beam", {'pin = "A1"': 'pin = "A1", readings = [900, 1800, 500]'}, "between"),
    ("ball_beam", {"servo = {": "dead_band_duty = 0.1\nservo = {"}, "no dead band"),
]


@pytest.mark.parametrize(("template", "edits", "words"), MISTAKES)
def test_a_mistake_is_named(tmp_path, template, edits, words):
    with pytest.raises(BadInput, match=words):
        edited_rig(tmp_path, edits, template=template)


def test_wheels_without_encoders_are_reckoned_from_their_duties(tmp_path):
    rig = edited_rig(tmp_path, {LEFT_ENCODER: "", RIGHT_ENCODER: ""}, template="balancer")
    assert [bool(joint.duty) for joint in rig.settings.joints.values()] == [0, 0, 1, 1]
