"""Rigs in MuJoCo, from PWM duty to encoder counts."""

from typing import TYPE_CHECKING

from runtime.util.lazy import lazy_names

if TYPE_CHECKING:
    from sim.envs.gym import make, make_vec
    from sim.envs.real import make_real
    from sim.physics.linearisation import linearise

__all__ = ["linearise", "make", "make_real", "make_vec"]
__getattr__ = lazy_names(
    __name__,
    linearise="sim.physics.linearisation",
    make="sim.envs.gym",
    make_real="sim.envs.real",
    make_vec="sim.envs.gym",
)
