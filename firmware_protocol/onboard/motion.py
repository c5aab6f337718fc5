"""The constants of homing, jogging and braking. The host uses them, and the C is given them.

A name's ending is its unit, which `codegen.policy_headers` turns into one of the chip's.
"""

import math

# Homing between two ends
TRAVEL_TOLERANCE_SHARE = 0.1
# The host calls this long at jog speed, the wrong way and under power, a reversed encoder. It
# excuses a joint that is slowing down. The board does not, so it allows the travel's tolerance.
BACKWARDS_S = 0.1
JOG_RAMP_DUTY_PER_S = 1.0  # how fast the duty rises while the joint stands still
# A swinging pole adds to the speed at which a joint meets its stop, so the jog is slower by this
# much. The host sees the pole swing. The board supposes so after a run.
SWINGING_SHARE = 1 / 3
STOPPING_SHARE = 0.6  # of the stop time: a move ends this early, and brakes the rest of the way

# Homing by gravity
REST_S = 1.5  # longer than half the period of any pole that fits in a room
# Half the period of a pole of 1 cm. What is quicker is a shake, as when a stepper is switched on.
QUICKEST_SWING_S = 0.08
SETTLE_TIMEOUT_S = 60.0
AGREEMENT_RAD = 0.004  # between two estimates of a swing's centre
# The low-pass filter that finds a link's centre. It leaves 1/2,500 of a swing at 3.8 rad/s, as slow
# as links of a metre in all. Until it has filled, its output is level only as it has yet to move.
LINK_STAGES, LINK_STAGE_S, LINK_FILLING_S = 10, 0.512, 6.5
MAX_DRIFT_RAD = math.radians(3)
LIFT_DUTY_PER_S, LIFT_RAD = 0.4, 0.5  # so slowly that it hardly swings
STEADY_S = 0.3  # a pole passing through upright is not being held there
# Links have been let go once one has moved so far. Their bearings may hold them up, so it is also
# supposed after a while.
LET_GO_RAD, LET_GO_S = 0.008, 2.0

OPERATOR_TIMEOUT_S = 600.0
BRAKING_S = 0.6  # after a run, for a shorted motor to stop its joint
