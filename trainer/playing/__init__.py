"""`poise play`: a Gymnasium environment, played from the keyboard or at random."""
