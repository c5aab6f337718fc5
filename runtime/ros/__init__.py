"""`poise ros`: a rig as a ROS node."""
