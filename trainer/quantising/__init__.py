"""From a policy in floating point to integers that fit a board."""
