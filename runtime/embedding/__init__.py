"""From a quantised policy file and a rig to the integers that a board is flashed with."""
