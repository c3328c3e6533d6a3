"""Trainers and the trial that drives them. Imports no Ray, Optuna or W&B."""
