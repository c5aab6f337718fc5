"""Steps that were lost too briefly for a run to notice, as its recording of the pole shows them."""

import numpy as np

from runtime.control.lost_steps import LETTING_GO_S
from runtime.devices.absolute import Potentiometer
from runtime.motion.pole_response import pole_of, pole_terms, span_ticks
from runtime.recording.reader import Recording
from runtime.rig import Settings
from runtime.util.arrays import Integers

# Of the stepper's hardest push. A sound swing-up leaves up to a fifth of that unexplained, and one
# that slips leaves nearly all of it.
SLIP_SHARE = 0.5


def has_slipped(settings: Settings, recording: Recording) -> bool:
    """False unless the rig is a pole on a stepper that has no sensor."""
    pole, joints = pole_of(settings), list(settings.joints.items())
    if pole is None or len(joints) != 2 or not joints[1 - pole][1].steps:
        return False
    if isinstance(joints[pole][1].sensor, Potentiometer):  # the angle in its gap is a guess
        return False
    paths = [recording[recording.layout.positions[joints[j][0]]] for j in (1 - pole, pole)]
    motions = [
        pole_terms(paths[0][rows], np.unwrap(paths[1][rows]), settings)
        for rows in _unbroken(recording)
        if len(rows) >= span_ticks(settings)
    ]
    if not motions:
        return False
    accelerations, terms = map(np.concatenate, zip(*motions, strict=True))
    weights = np.linalg.lstsq(terms, accelerations)[0]
    hardest = settings.steppers[0].max_acceleration * np.abs(weights[1:3]).sum()
    return bool(np.abs(accelerations - terms @ weights).max() > SLIP_SHARE * hardest)


def _unbroken(recording: Recording) -> list[Integers]:
    """The rows of each stretch of driving in which no tick was lost."""
    rows = np.flatnonzero(recording.is_driven())[round(LETTING_GO_S / recording.period_s) :]
    return np.split(rows, 1 + np.flatnonzero(np.diff(recording.ticks[rows]) != 1))
