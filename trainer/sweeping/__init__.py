"""Many training runs on Ray Tune, ranked on the same unseen episodes."""
