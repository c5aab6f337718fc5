"""The rig's model, laid over a recording: does the simulator move as the rig did?"""

import numpy as np

from calibration.identification.fit.pipeline import USUAL_HORIZON
from calibration.identification.fit.validation import Validation, validate_as_is
from calibration.identification.logs.recording import log_of
from calibration.identification.report import error_table, prediction_chart
from runtime.recording.reader import Recording
from runtime.recording.schema import DRIVEN_PHASES
from runtime.rig import Rig
from runtime.ui.html import tag
from runtime.util import BadInput
from runtime.util.arrays import Flags
from sim.physics.mechanism import Mechanism
from sim.physics.model import objects_of

EXCERPTS, EXCERPT_S = 8, 20.0  # of a long recording


def prediction_parts(
    recorded: Recording, rig: Rig | None, rig_source: str
) -> tuple[list[str], dict[str, float] | None]:
    """The HTML, and the RMS error by joint. What stands in its way leaves only a note."""
    if rig is None:
        return [tag("mark", "Skipped, as the rig is unknown; name it with --rig.")], None
    if objects_of(rig) and recorded.in_phase("policy").any():
        why = "no encoder tells where the object was; it works on a recording of `poise record`."
        return [tag("mark", f"Skipped, as {why}")], None
    driven = recorded.in_phase(*DRIVEN_PHASES)
    rows = _excerpts(driven, round(EXCERPT_S / recorded.period_s))
    try:
        validation, horizon_s = _validated(recorded, rows, rig)
    except BadInput as error:
        return [tag("mark", f"Skipped: {error}")], None
    model = "identified" if rig.identified else "not identified"
    text = f"The model is that of {rig_source}, which is {model}."
    if (driven & ~rows).any():
        text += f" It was tried on {EXCERPTS} parts of {EXCERPT_S:g} s, from the start to the end."
    parts = [
        tag("p", f"{text} It knows nothing of a hand, a shove or a payload."),
        prediction_chart(validation, rig.settings, end_to_end=False),
        error_table(validation, validation, horizon_s, rig.settings),
        tag("small", "Motion missed: the error, as a share of that of a guess without a model."),
    ]
    return parts, dict(zip(rig.settings.joints, validation.rms.tolist(), strict=True))


def _excerpts(driven: Flags, length: int) -> Flags:
    rows, kept = np.flatnonzero(driven), np.zeros(len(driven), bool)
    for first in np.linspace(0, max(len(rows) - length, 0), EXCERPTS).astype(int):
        kept[rows[first : first + length]] = True
    return kept


def _validated(recorded: Recording, rows: Flags, rig: Rig) -> tuple[Validation, float]:
    segments, mechanism = log_of(recorded, rig, rows).segments, Mechanism(rig)
    horizon_s = round(max(USUAL_HORIZON * mechanism.time_scale_s, 5 * recorded.period_s), 2)
    if not any(segment.seconds > horizon_s for segment in segments):
        raise BadInput(f"the rig was never driven for {horizon_s:g} s on end; record for longer.")
    return validate_as_is(mechanism, segments, horizon_s), horizon_s
