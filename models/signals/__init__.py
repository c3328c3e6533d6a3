"""Signals on a graph: filters, coarsening, and the Graph-CAE."""
