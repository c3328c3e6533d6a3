"""The rate that follows how far a model has overfitted."""

LOWEST_RATE, HIGHEST_RATE = 0.03, 0.45
