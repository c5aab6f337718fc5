"""The linear-quadratic regulator: state feedback on the positions and speeds as they are read."""

import numpy as np

from runtime.util import BadInput
from sim.physics.linearisation import speed_name
from trainer.designing.compensator import Compensator, first_robust
from trainer.designing.plant import DesignPlant
from trainer.designing.state_feedback import feedback_gain, named_gains
from trainer.designing.tuning import SOFTNESSES, Tuning
from trainer.designing.wishes import Wishes


def design(plant: DesignPlant, wishes: Wishes, tuning: Tuning) -> Compensator:
    if unread := [
        name
        for name in plant.states
        if name not in plant.readings or name.removesuffix(speed_name("")) not in plant.sensed
    ]:
        raise BadInput(f"An LQR needs every state, and no sensor reads {unread[0]}; use lqg.")
    f, h = plant.discrete.a.copy(), plant.discrete.b.copy()
    f[: plant.size] = h[: plant.size] = 0  # so that it remembers only the inputs on their way
    gains = (feedback_gain(plant, wishes, tuning.softened(share)) for share in SOFTNESSES)
    g = np.eye(len(f), plant.size)
    tried = (Compensator(f, g, h, k, named_gains(plant, k), np.asarray) for k in gains)
    return first_robust(plant, tried)
