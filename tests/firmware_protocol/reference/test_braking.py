import pytest

from firmware_protocol.protocol.messages import ConfigureGuards
from firmware_protocol.reference.braking import ReverseBraking


@pytest.mark.parametrize("sign", [1, -1])
def test_shaking_a_load_with_no_friction_shows_its_true_sign(sign):
    """Such a load absorbs no work, and with its speed measured late it would seem to give some."""
    bands = {"backwards_band": 0, "forwards_band": 0}
    config = ConfigureGuards(index=0, dithers=0, brake_counts=100, jolt_speed=0, **bands)
    braking, speeds = ReverseBraking([config]), [0] * 5
    for ms in range(2000):
        duty = 400 if (ms + 20) % 80 < 40 else -400
        speeds.append(speeds[-1] + sign * duty // 10)
        braking.weigh(0, duty, speeds[-6], crossed=False)
    assert braking.trusts(0, crossed=False) == (sign > 0)
