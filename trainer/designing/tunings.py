from trainer.designing import tuning
from trainer.designing.plant import DesignPlant

ROLLING = dict(
    speed=3.0,
    lean=1.5,
    change=0.03,
    force_noise=0.25,
    pole_noise=0.012,
    force_drift=0.005,
    zero_drift=0.002,
    play=0.012,
    band_share=1.0,
    onset=0.12,
    wasted_share=1.0,
    least_step=1.0,
)
BARE = dict(
    speed=2.2, lean=0.8, force_noise=0.15, pole_noise=0.02, force_drift=0.012, zero_drift=0.0005
)
STEPPING = dict(force_noise=1.0, speed=2.0)
BALL = dict(place=5.0, lean=250.0, speed=0.02, change=0.0, force_noise=0.14, pole_noise=0.018, force_drift=1e-4, zero_drift=0.003, play=0.005, least_step=1.0)


def tuning_for(plant: DesignPlant) -> tuning.Tuning:
    usual = tuning.tuning_for(plant)
    if plant.balls:
        return usual._replace(**BALL)
    if plant.settings.imu:
        bare = len(plant.sensed) < len(plant.settings.joints)
        return usual._replace(
            **ROLLING | (STEPPING if plant.settings.steppers else BARE if bare else {})
        )
    return usual
