"""A policy on the board itself: its integers, their arithmetic, and what they cost the chip."""
