"""Improving a policy from the episodes of a real rig."""
