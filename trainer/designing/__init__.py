"""Controllers that are designed on the linearised rig, and not learned."""

CONTROLLER_NAMES = ("lqr", "lqg", "pid")  # each is a module here, with a function `design`
