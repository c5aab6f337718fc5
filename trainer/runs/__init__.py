"""A training run: what it trains, how it is judged, and what it stores."""
