"""The defaults of a design, which have no units and so suit a rig of any size.

A joint that turns freely wants a stiff loop that trusts its model and glides over the dead band.
One with much friction usually has play too. It wants the dead band made up in full, and a filter
that trusts the model and the joint's encoder less. A rig gets a blend of the two, by its friction.
The values come from a search for stillness on simulated rigs with stiction, play and cogging.
"""

import math
from typing import NamedTuple

import numpy as np

from trainer.designing.plant import DesignPlant


class Tuning(NamedTuple):
    # The regulator's weights, beside 1 for the duty.
    place: float  # of a driven joint
    lean: float  # of a pole
    speed: float  # of a driven joint
    change: float  # of the duty
    # The Kalman filter's standard deviations.
    force_noise: float  # in usual duties
    pole_noise: float  # in radians of lean
    force_drift: float  # in usual duties, in one time constant
    zero_drift: float  # in radians, in one time constant
    play: float  # of a driven joint, as the lean that goes with it
    # The dead band and dry friction.
    band_share: float  # that is added to the input
    onset: float  # the input at which all of that is added, as a share of it
    wasted_share: float  # of the dead band, which the filter takes to have no effect
    least_step: float  # that the duty may make in 20 ms
    step_per_input: float  # and as much more

    def softened(self, share: float) -> "Tuning":
        return self._replace(
            place=share * self.place, lean=share * self.lean, speed=share * self.speed
        )


# fmt: off
FREE = Tuning(
    place=5.4, lean=5.1, speed=5.9, change=0.17,
    force_noise=0.11, pole_noise=0.00084, force_drift=0.005, zero_drift=0.00022, play=0.0032,
    band_share=0.63, onset=0.23, wasted_share=1.3, least_step=0.032, step_per_input=3.8,
)
STICKY = Tuning(
    place=4.3, lean=2.7, speed=0.84, change=0.1,
    force_noise=0.98, pole_noise=0.008, force_drift=0.0079, zero_drift=0.00071, play=0.011,
    band_share=1.8, onset=0.025, wasted_share=1.8, least_step=0.018, step_per_input=1.7,
)
# fmt: on
# With no free pole, a force shows at once. A rig that cannot fall is there to follow setpoints.
WITHOUT_FREE_POLE = {"force_drift": 0.05}
TRACKING = {"place": 30.0, "speed": 8.0, "force_drift": 0.5, "force_noise": 3.0}
TRACKING |= {"play": 0.002, "least_step": 1.0}
STICKIEST, HALFWAY = 1.15, 0.45  # friction, in usual duties; the second shapes the blend
SOFTNESSES = (1.0, 0.3, 0.1, 0.03, 0.01)  # of the weights, for a controller that has no filter
FRICTION_SHARE = 0.84  # that is added to the input
STIFF_BEARING_RAD = 0.008  # the lean that such a bearing holds. It doubles the weight on the place


def tuning_for(plant: DesignPlant) -> Tuning:
    friction = min(float(plant.linear.friction_duty.max()) / plant.usual_duty, STICKIEST)
    sticky = friction / (friction + HALFWAY) * (STICKIEST + HALFWAY) / STICKIEST
    blend = Tuning(*(np.power(FREE, 1 - sticky) * np.power(STICKY, sticky)).tolist())
    if not plant.passive:
        blend = blend._replace(**(WITHOUT_FREE_POLE if plant.falls else TRACKING))
    return blend._replace(
        place=blend.place * (1 + plant.sticking_rad / STIFF_BEARING_RAD),
        pole_noise=math.hypot(blend.pole_noise, plant.sticking_rad),
    )
