"""From a file to segments of motion, in the numbers that the file holds."""
