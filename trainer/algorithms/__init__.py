"""The learning algorithms, one to a file, and the collector and buffers that they share."""
