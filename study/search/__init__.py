"""What to try next: a study's plan, Optuna's proposals, populations, and the planner."""
