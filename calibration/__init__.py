"""Measuring a rig: calibration, the monitor, excitation and identification."""

from typing import TYPE_CHECKING

from runtime.util.lazy import lazy_names

if TYPE_CHECKING:
    from calibration.api import calibrate, identify, record

__all__ = ["calibrate", "identify", "record"]
__getattr__ = lazy_names(__name__, **dict.fromkeys(__all__, "calibration.api"))
