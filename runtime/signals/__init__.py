"""From counts to observation, and from action to duty: defined once, for training and the rig.

Each rule is a plain function of one rig's numbers, which reads no clock. The classes here hold one
rig's state for the control loop. Training compiles the same functions over a batch of rigs.
"""
