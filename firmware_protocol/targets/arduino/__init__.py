"""Any board that has an Arduino core."""
