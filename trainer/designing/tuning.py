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
# Factors on the blend, for several free poles. They leave a loop half the margins of one, so these
# come from a search for how seldom it drops them. It lets the cart stray further.
FOR_LINKS = Tuning(
    place=0.18, lean=5.1, speed=0.35, change=1.2,
    force_noise=0.86, pole_noise=2.1, force_drift=0.18, zero_drift=1.7, play=1.3,
    band_share=1.2, onset=0.29, wasted_share=0.67, least_step=0.37, step_per_input=1.6,
)
# In the blend's place on two wheels: with encoders, with none, behind an L298N, and on steppers.
ROLLING = {
    "speed": 3.0, "lean": 1.5, "change": 0.03, "force_noise": 0.25, "pole_noise": 0.012,
    "force_drift": 0.005, "zero_drift": 0.002, "play": 0.012, "band_share": 1.0, "onset": 0.12,
    "wasted_share": 1.0, "least_step": 1.0,
}
RECKONED = ROLLING | {
    "speed": 2.2, "lean": 0.8, "force_noise": 0.15, "pole_noise": 0.02, "force_drift": 0.012,
    "zero_drift": 0.0005,
}
COASTING = ROLLING | {"speed": 30.0, "force_noise": 0.6, "force_drift": 0.3}
STEPPING = ROLLING | {"speed": 2.0, "force_noise": 1.0}
FOR_A_BALL = {
    "place": 5.0, "lean": 250.0, "speed": 0.02, "change": 0.0, "force_noise": 0.14,
    "pole_noise": 0.018, "force_drift": 1e-4, "zero_drift": 0.003, "play": 0.005, "least_step": 1.0,
}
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
    if plant.settings.links:
        return Tuning(*np.multiply(blend, FOR_LINKS).tolist())
    if not plant.passive:
        blend = blend._replace(**(WITHOUT_FREE_POLE if plant.falls else TRACKING))
    blend = blend._replace(
        place=blend.place * (1 + plant.sticking_rad / STIFF_BEARING_RAD),
        pole_noise=math.hypot(blend.pole_noise, plant.sticking_rad),
    )
    if plant.settings.imu:
        return blend._replace(**_for_wheels(plant))
    return blend._replace(**FOR_A_BALL) if plant.balls else blend


def _for_wheels(plant: DesignPlant) -> dict[str, float]:
    settings = plant.settings
    if settings.steppers:
        return STEPPING
    if len(plant.sensed) < len(settings.joints):
        return RECKONED
    return COASTING if any(m.coasts_between_pulses for m in settings.motors.values()) else ROLLING
