"""A task's verdicts, which training reaches from true state and a run from measured state."""
