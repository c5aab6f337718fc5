"""The page of `--live`. A process of its own serves it, so that no browser can delay a reply."""
