"""The trial, and the worker that runs it for any task. Imports no Ray, Optuna or W&B."""
