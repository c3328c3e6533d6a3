"""Proposing trials with Optuna, and running them on Ray Tune or in this process."""
