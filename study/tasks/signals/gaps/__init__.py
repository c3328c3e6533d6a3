"""Filling gaps and finding faults: the masked Graph-CAE's task."""
