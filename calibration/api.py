"""The public functions, which the commands call too. Each imports what it needs when called."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runtime.rig import Rig
from runtime.rig.loader import folder_of
from runtime.ui.user import current_user
from runtime.util.arguments import AnyPath, as_paths, one_of
from runtime.util.extras import needing_extra

if TYPE_CHECKING:
    from calibration.excitation import RecordResult
    from calibration.identification.identify import Identification
    from calibration.procedure.calibrate import CalibrationResult


def calibrate(
    rig: AnyPath | Rig, port: str | None = None, *, only: str | None = None
) -> "CalibrationResult":
    """Measures a rig's scales, directions, dead bands and link. This moves the motors."""
    from calibration.procedure.calibrate import calibrate
    from calibration.procedure.steps import STEP_NAMES

    return calibrate(
        folder_of(rig), port, only and one_of("only", only, STEP_NAMES), **current_user()
    )


def record(
    rig: AnyPath | Rig,
    out: AnyPath,
    port: str | None = None,
    *,
    seconds: float | None = None,
    uncalibrated: bool = False,
) -> "RecordResult":
    """Drives a rig at random inside its limits, for `identify`. This moves the motors."""
    from calibration.excitation import record

    return record(
        folder_of(rig), port=port, out=Path(out), seconds=seconds, uncalibrated=uncalibrated,
        **current_user(),
    )  # fmt: skip


def identify(
    rig: AnyPath | Rig,
    logs: AnyPath | Sequence[AnyPath],
    *,
    test: AnyPath | None = None,
    horizon_s: float | None = None,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    rate_hz: float | None = None,
    from_s: float | None = None,
    to_s: float | None = None,
) -> "Identification":
    """Fits a rig's model to recordings of it. A good fit is written to its identified.json."""
    with needing_extra("Identification"):
        from calibration.identification.identify import identify

    return identify(
        folder_of(rig), as_paths(logs), test, horizon_s=horizon_s, columns=columns, rate_hz=rate_hz,
        from_s=from_s, to_s=to_s, units={key: str(unit) for key, unit in (units or {}).items()},
        sink=current_user()["sink"],
    )  # fmt: skip
